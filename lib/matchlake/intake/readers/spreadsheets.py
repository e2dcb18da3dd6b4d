"""Reads CSV files as spreadsheets save them: with any separator, title lines, empty rows and repeated headers."""

import io
import re
from collections.abc import Collection

import pandas as pd

from matchlake.intake.files import streams
from matchlake.intake.files.sources import MIB, Source
from matchlake.lake.errors import DataRefused

SEPARATORS = ",;\t|"
# The header must be among a file's first lines.
MAX_HEADER_LINE = 20
MAX_CELLS = 100_000_000


def spreadsheet(source: Source, header_names: Collection[str], only_start: bool = False) -> pd.DataFrame | None:
    """A CSV file as text cells, indexed by line number, with column names in snake case.

    The header is the first line with one of these names. None if there is no such line. `only_start` is for a look at
    the first few rows.
    """
    first_lines = streams.head(source, MIB).splitlines(keepends=True)[:MAX_HEADER_LINE]
    for header_index, line in enumerate(first_lines):
        header = line.decode(errors="replace")
        if any(_column_name(cell.strip(' "\r\n')) in header_names for cell in re.split(f"[{SEPARATORS}]", header)):
            title_bytes = sum(map(len, first_lines[:header_index]))
            content = b"".join(first_lines) if only_start else streams.read_all(source)
            cells = _cells(source, content[title_bytes:], header, header_index)
            return _below_header(source, cells)
    return None


def _column_name(text: str) -> str:
    """`Match ID` and `matchId` are `match_id`."""
    return re.sub(r" |(?<=[a-z])(?=[A-Z])", "_", text).lower()


def _cells(source: Source, content: bytes, header: str, header_index: int) -> pd.DataFrame:
    """Parse the lines, of which the first is the header, into stripped text. The header stays a row."""
    separator = max(SEPARATORS, key=header.count)
    line_count = max(content.count(b"\n"), content.count(b"\r"))
    if line_count * (header.count(separator) + 1) > MAX_CELLS:
        raise DataRefused(f"{source.name} is over the limit of {MAX_CELLS:,} cells; split it, or convert it to Parquet")
    try:
        cells = pd.read_csv(
            io.BytesIO(content),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except UnicodeDecodeError as error:
        raise DataRefused(f"{source.name} is not UTF-8 text; save it as UTF-8") from error
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+)", str(error))
        cause = (
            f"line {int(line[1]) + header_index} has more cells than the header" if line else "a quote is not closed"
        )
        raise DataRefused(f"{source.name} is not a valid CSV file, since {cause}; export it again") from error
    cells.index += header_index + 1
    return cells.apply(lambda column: column.str.strip())


def _below_header(source: Source, cells: pd.DataFrame) -> pd.DataFrame:
    cells.columns = pd.Index([_column_name(name) for name in cells.iloc[0]])
    repeated = {name for name in cells.columns[cells.columns.duplicated()] if name}
    if repeated:
        raise DataRefused(f"{source.name} has two columns named {repeated.pop()}; keep one")
    named = cells.loc[:, cells.columns != ""]
    is_empty = (named == "").all(axis=1)
    is_header = (named == named.iloc[0]).all(axis=1)
    return named[~is_empty & ~is_header]
