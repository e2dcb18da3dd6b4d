"""Rows in their three forms: Spark frames, Arrow tables and pandas frames."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from matchlake.lake.schema import Table

SmallRows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]]


def matching(equal: Mapping[str, Any]) -> Column:
    tests = [F.col(k).isin(list(v)) if isinstance(v, list | tuple) else F.col(k) == F.lit(v) for k, v in equal.items()]
    return reduce(operator.and_, tests, F.lit(True))


def conform(rows: DataFrame, table: Table) -> DataFrame:
    """The table's columns in its order and types; those that the rows lack are null."""
    have = set(rows.columns)
    casts = [
        f"CAST({field.name if field.name in have else 'NULL'} AS {field.dataType.simpleString()}) {field.name}"
        for field in table.spark
    ]
    return rows.selectExpr(*casts)


def arrow_rows(rows: SmallRows, table: Table) -> pa.Table:
    if not isinstance(rows, pd.DataFrame):
        return pa.Table.from_pylist(list(rows), table.arrow)
    columns = [pa.array(rows[f.name], from_pandas=True) if f.name in rows else pa.nulls(len(rows)) for f in table.arrow]
    return pa.table(columns, table.columns).cast(table.arrow)


def collect_arrow(rows: DataFrame) -> pa.Table:
    batches = rows._collect_as_arrow()
    return pa.Table.from_batches(batches) if batches else to_arrow_schema(rows.schema).empty_table()


def collect(rows: DataFrame) -> pd.DataFrame:
    """An aggregate or a bounded sample, on the driver."""
    return collect_arrow(rows).to_pandas()
