"""Reads CSV files as spreadsheets save them: with any separator, title lines, empty rows and repeated headers."""

import io
import re

import pandas as pd

from matchlake.intake.records import head, read_all, reading
from matchlake.intake.sources import Source
from matchlake.lake.errors import DataRefused

SEPARATORS = ",;\t|"
# The header must be among a file's first lines.
MAX_HEADER_LINE = 20


def spreadsheet(source: Source, header_names: str) -> pd.DataFrame:
    """A CSV file as text cells, indexed by line number, with column names in snake case.

    The header is the first line with a cell that matches the regular expression `header_names`.
    """
    head(source, 16)  # Refuses a binary file.
    with reading(source):
        lines = io.StringIO(read_all(source).decode(), newline=None).readlines()
    header_index = _header_index(source, lines, header_names)
    cells = _cells(source, lines[header_index:])
    cells.index += header_index + 1

    cells.columns = cells.iloc[0].str.lower().str.replace(" ", "_")
    repeated = {name for name in cells.columns[cells.columns.duplicated()] if name}
    if repeated:
        raise DataRefused(f"{source.name} has two columns named {repeated.pop()}; keep one")
    is_empty = (cells == "").all(axis=1)
    is_header = (cells == cells.iloc[0]).all(axis=1)
    return cells.loc[~is_empty & ~is_header, cells.columns != ""]


def _header_index(source: Source, lines: list[str], header_names: str) -> int:
    header_cell = re.compile(rf'(^|[{SEPARATORS}])[ "]*({header_names})[ "]*([{SEPARATORS}]|$)', re.IGNORECASE)
    for index, line in enumerate(lines[:MAX_HEADER_LINE]):
        if header_cell.search(line):
            return index
    raise DataRefused(f"{source.name} has no header with {header_names.replace('|', ' or ')}")


def _cells(source: Source, lines: list[str]) -> pd.DataFrame:
    """Parse the lines, of which the first is the header, into stripped text. The header stays a row."""
    separator = max(SEPARATORS, key=lines[0].count)
    try:
        cells = pd.read_csv(
            io.StringIO("".join(lines)),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise DataRefused(f"{source.name} is not a valid CSV file: {str(error).strip()}") from error
    return cells.apply(lambda column: column.str.strip())
