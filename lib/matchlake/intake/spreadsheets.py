"""CSV files, as spreadsheets save them."""

import io
import re

import pandas as pd

from matchlake.intake.records import head, reading, whole
from matchlake.intake.sources import Source
from matchlake.lake.errors import DataRefused


def spreadsheet(source: Source, header_names: str) -> pd.DataFrame:
    """A CSV as text cells, indexed by line. The header is the first line that has a cell matching `header_names`."""
    head(source, 16)
    with reading(source):
        lines = io.StringIO(whole(source).decode(), newline=None).readlines()
    header = re.compile(rf'(^|[,;\t|])[ "]*({header_names})[ "]*([,;\t|]|$)', re.IGNORECASE)
    start = next((number for number, line in enumerate(lines[:20]) if header.search(line)), None)
    if start is None:
        raise DataRefused(f"{source.name} has no header with {header_names.replace('|', ' or ')}")
    separator = max(",;\t|", key=lines[start].count)
    try:
        cells = pd.read_csv(
            io.StringIO("".join(lines[start:])),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise DataRefused(f"{source.name} is not a valid CSV file: {str(error).strip()}") from error
    cells = cells.apply(lambda column: column.str.strip())
    cells.index += start + 1
    cells.columns = cells.iloc[0].str.lower().str.replace(" ", "_")
    repeated = {name for name in cells.columns[cells.columns.duplicated()] if name}
    if repeated:
        raise DataRefused(f"{source.name} has two columns named {repeated.pop()}; keep one")
    is_data = (cells != "").any(axis=1) & (cells != cells.iloc[0]).any(axis=1)
    return cells.loc[is_data, cells.columns != ""]
