"""What intake needs to know of a game's files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from matchlake.intake.sources import FileSplit
from matchlake.intake.tally import Tally
from matchlake.lake.tables.schema import Table

# The columns that say where a record came from.
ORIGIN = ("source", "position")


@dataclass(frozen=True)
class Parsed:
    """Records as rows of their table, and the facts that the validity suite judges. Each has a row for each record."""

    rows: pa.Table
    # Includes `read_error`.
    facts: pd.DataFrame


@dataclass(frozen=True)
class Format:
    """How one game's files become rows."""

    game: str
    table: Table
    # The extensions of the files that are taken from a folder.
    kinds: tuple[str, ...]
    # Two rows with one key are the same record if these columns agree, and their labels do not disagree.
    content: tuple[str, ...]
    label: str
    # From a task's files to their records' texts, and from texts to rows.
    records: Callable[[list[FileSplit], Tally], Iterator[pa.Table]]
    parse: Callable[[pa.Array], Parsed]

    @property
    def id(self) -> str:
        """The column that identifies a record within its dataset."""
        return self.table.key[-1]

    @property
    def fillable(self) -> list[str]:
        """The columns that are not content: a value that arrives later fills the stored row."""
        return [name for name in self.table.columns if name not in (*self.table.key, *self.content, *ORIGIN)]
