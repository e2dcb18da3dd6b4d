"""Reads a CSV export into one record for each row."""

from collections.abc import Iterator, Set

import pandas as pd
import pyarrow as pa

from matchlake.intake.files.sources import FileSplit, Source
from matchlake.intake.readers.spreadsheets import spreadsheet
from matchlake.intake.records import CHUNK_RECORDS, json_line, records
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused

# As databases, R and pandas write a missing value.
NULLS = frozenset({"", "NULL", "null", "\\N", "NA", "NaN", "nan", "None"})


def read(split: FileSplit, header_names: Set[str], tally: Tally) -> Iterator[pa.Table]:
    """A record's position is its line, and an empty cell is null."""
    cells = spreadsheet(split.source, header_names)
    if cells is None:
        tally.left_out[split.source.name] = "it has no header with match_id"
        return
    if "match_id" in cells.columns:
        _refuse_rounded_ids(split.source, cells.match_id)
    for start in range(split.first * CHUNK_RECORDS, len(cells), split.step * CHUNK_RECORDS):
        chunk = cells.iloc[start : start + CHUNK_RECORDS]
        names, columns = chunk.columns.tolist(), [chunk[name].tolist() for name in chunk.columns]
        rows = (
            {name: None if cell in NULLS else cell for name, cell in zip(names, row, strict=True)}
            for row in zip(*columns, strict=True)
        )
        lines = chunk.index.to_numpy()
        yield records(split, [json_line(row) for row in rows], position=lines, line=lines)


def _refuse_rounded_ids(source: Source, ids: pd.Series) -> None:
    is_scientific = ids.str.contains(r"\d[eE]\+?\d")
    if is_scientific.any():
        line = is_scientific.idxmax()
        raise DataRefused(
            f"{source.name}, line {line}: a spreadsheet has rounded match_id to "
            f"{ids[line][:40]}; format that column as whole numbers and save again"
        )
