"""What intake needs to know of a game's files."""

import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from matchlake.intake.files.sources import FileSplit, Source
from matchlake.intake.tally import Tally
from matchlake.lake.tables.schema import Table
from matchlake.quality.rules import Facts

if TYPE_CHECKING:
    from matchlake.intake.batch import Batch
    from matchlake.lake.lake import Lake

# The columns that say where a record came from.
ORIGIN = ("source", "position")


@dataclass(frozen=True)
class Parsed:
    """Records as rows of their table, and the facts that the validity suite judges. Each has a row for each record."""

    rows: pa.Table
    # Includes `read_error`.
    facts: Facts
    # The ids that the rows refer to, such as those of heroes.
    referenced_ids: Set[int] = frozenset()


Parser = Callable[[pa.Array], Parsed]


@dataclass(frozen=True)
class Format:
    """How one game's files become rows."""

    game: str
    table: Table
    # The extensions of the files that are taken from a folder or an archive.
    kinds: tuple[str, ...]
    # Two rows with one key are the same record if these columns agree, and their labels do not disagree.
    content: tuple[str, ...]
    label: str
    # From a file to its records' texts, and from texts to rows.
    read: Callable[[FileSplit, Tally], Iterator[pa.Table]]
    parse: Parser
    # A table of which `read` may give rows too, beside its records: what a file says of several of them together.
    side_table: Table | None = None
    # From the parts of records that `read` gave, to files of whole records.
    assemble: Callable[["Batch"], list[Source]] | None = None
    # A parser that rejects more, if the batch as a whole has shown the need. The files are then read again.
    stricter_parser: Callable[["Lake", Tally], Parser | None] | None = None
    # The columns of content that are lists whose order means nothing.
    unordered: tuple[str, ...] = ()
    # In a game with several formats, all but its main one mark their records in quarantine with this.
    meant_for: str | None = None

    @property
    def id(self) -> str:
        """The column that identifies a record within its dataset."""
        return self.table.key[-1]

    @property
    def id_pattern(self) -> re.Pattern[str]:
        """Finds the id even in a record that is not JSON."""
        return re.compile(rf'"{self.id}"\s*:\s*"?(\d{{1,18}}|[1-8]\d{{18}})(?:\.0*)?"?\s*[,}}]')

    def facts_of_empty_record(self) -> Facts:
        """They show which columns a validity suite may name."""
        return self.parse(pa.array([b"{}\n"], pa.large_binary())).facts

    @property
    def fillable(self) -> list[str]:
        """The columns that are not content: a value that arrives later fills the stored row."""
        return [name for name in self.table.columns if name not in (*self.table.key, *self.content, *ORIGIN)]
