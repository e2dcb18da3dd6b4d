"""A query's rows as a table, CSV or JSON."""

import csv
import re
from collections.abc import Iterator
from typing import Literal, TextIO

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BinaryType, DataType, MapType, NumericType, StringType, StructType
from tabulate import tabulate

Output = Literal["table", "csv", "json"]
TABLE_ROWS = 1000


def write(rows: DataFrame, output: Output, stream: TextIO) -> None:
    names, kinds = rows.columns, [field.dataType for field in rows.schema]
    # A query may repeat a name, or have a dot in one.
    rows = rows.toDF(*(f"c{number}" for number in range(len(names))))
    if output == "json":
        record = F.struct(*(F.col(column).alias(name) for column, name in zip(rows.columns, names, strict=True)))
        lines = rows.select(F.to_json(record, {"ignoreNullFields": "false"})).toLocalIterator(True)
        stream.write("[")
        stream.writelines(f"{',' * bool(number)}\n{line}" for number, (line,) in enumerate(lines))
        stream.write("\n]\n")
        return
    cells = rows.select(*(_as_text(F.col(column), kind) for column, kind in zip(rows.columns, kinds, strict=True)))
    if output == "csv":
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_inert, names))
        writer.writerows(_inert_cells(row, kinds) for row in cells.toLocalIterator(True))
        return
    shown = [[re.sub(r"[\x00-\x1f\x7f]", " ", cell or "") for cell in row] for row in cells.take(TABLE_ROWS + 1)]
    alignment = ["right" if isinstance(kind, NumericType) else "left" for kind in kinds] if shown else None
    print(tabulate(shown[:TABLE_ROWS], names, disable_numparse=True, colalign=alignment), file=stream)
    if len(shown) > TABLE_ROWS:
        print(f"(the first {TABLE_ROWS:,} rows; --format csv or json gives all)", file=stream)


def _as_text(column: Column, kind: DataType) -> Column:
    if isinstance(kind, ArrayType | MapType | StructType):
        return F.to_json(column)
    return F.hex(column) if isinstance(kind, BinaryType) else column.cast("string")


def _inert_cells(row: tuple[str, ...], kinds: list[DataType]) -> Iterator[str]:
    return (
        _inert(cell) if cell and isinstance(kind, StringType) else cell for cell, kind in zip(row, kinds, strict=True)
    )


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
