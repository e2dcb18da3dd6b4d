"""A query's rows as a table, CSV or JSON."""

import csv
from collections.abc import Iterator
from typing import Literal, TextIO

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BinaryType, DataType, MapType, NumericType, StringType, StructType
from tabulate import tabulate

from matchlake.lake.summary import CONTROL_CHARACTER

Output = Literal["table", "csv", "json"]
TABLE_ROWS = 1000


def write(rows: DataFrame, output: Output, stream: TextIO) -> None:
    # A query may repeat a name, or have a dot in one, so the columns go by number from here on.
    numbered = rows.toDF(*(f"c{number}" for number in range(len(rows.columns))))
    WRITERS[output](numbered, rows.columns, stream)


def _write_json(rows: DataFrame, names: list[str], stream: TextIO) -> None:
    record = F.struct(*(F.col(column).alias(name) for column, name in zip(rows.columns, names, strict=True)))
    stream.write("[")
    separator = "\n"
    for (line,) in rows.select(F.to_json(record, {"ignoreNullFields": "false"})).toLocalIterator(True):
        stream.write(separator + line)
        separator = ",\n"
    stream.write("\n]\n")


def _write_csv(rows: DataFrame, names: list[str], stream: TextIO) -> None:
    kinds = [field.dataType for field in rows.schema]
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, names))
    writer.writerows(_inert_cells(row, kinds) for row in _cells(rows).toLocalIterator(True))


def _write_table(rows: DataFrame, names: list[str], stream: TextIO) -> None:
    shown = [[CONTROL_CHARACTER.sub(" ", cell or "") for cell in row] for row in _cells(rows).take(TABLE_ROWS + 1)]
    alignment = ["right" if isinstance(field.dataType, NumericType) else "left" for field in rows.schema]
    print(
        tabulate(shown[:TABLE_ROWS], names, disable_numparse=True, colalign=alignment if shown else None), file=stream
    )
    if len(shown) > TABLE_ROWS:
        print(f"(the first {TABLE_ROWS:,} rows; --format csv or json gives all)", file=stream)


WRITERS = {"table": _write_table, "csv": _write_csv, "json": _write_json}


def _cells(rows: DataFrame) -> DataFrame:
    return rows.select(*(_as_text(F.col(field.name), field.dataType) for field in rows.schema))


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
