"""Small operations on Spark DataFrames, and bringing one to the driver."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import deltalake
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from matchlake.lake.tables.conditions import Between, allowed_values


def spark_schema(schema: deltalake.Schema) -> StructType:
    """Delta writes its schemas in Spark's own JSON."""
    return StructType.fromJson(json.loads(schema.to_json()))


def matching(equal: Mapping[str, Any]) -> Column:
    """The condition that these columns have these values (or one of them, given a list)."""
    condition = F.lit(True)
    for name, value in equal.items():
        if isinstance(value, Between):
            condition &= F.col(name).between(value.low, value.high)
        else:
            condition &= F.col(name).isin(allowed_values(value))
    return condition


def one_partition_each(rows: DataFrame, column: str, count: int) -> DataFrame:
    """A partition for each of the column's values, from 0 up to `count`, in that order.

    Spark places a row by the hash of its key, and several values would share one. So each gets a key that lands right.
    """
    partitions = F.transform(F.sequence(F.lit(0), F.lit(40 * count)), lambda key: F.pmod(F.hash(key), F.lit(count)))
    (partition_of_key,) = rows.sparkSession.range(0, 1, 1, 1).select(partitions).collect()[0]
    keys = F.lit([partition_of_key.index(partition) for partition in range(count)])
    return rows.repartition(count, keys[F.col(column)])


def sql_text(text: str) -> str:
    """A Spark SQL string literal, for the few places where Spark takes no parameter."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"


def collect_arrow(rows: DataFrame) -> pa.Table:
    """An aggregate or a bounded sample, on the driver. It travels as Arrow, many times faster than as Row objects."""

    def serialise(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            buffer = io.BytesIO()
            with pa.ipc.new_stream(buffer, batch.schema) as stream:
                stream.write_batch(batch)
            yield pa.record_batch({"batch": [buffer.getvalue()]})

    serialised = rows.mapInArrow(serialise, "batch binary").collect()
    if not serialised:
        return _arrow_schema(rows).empty_table()
    return pa.concat_tables(pa.ipc.open_stream(row.batch).read_all() for row in serialised)


def collect(rows: DataFrame) -> pd.DataFrame:
    """`collect_arrow`, as a pandas frame."""
    return collect_arrow(rows).to_pandas()


def _arrow_schema(rows: DataFrame) -> pa.Schema:
    return pa.schema(deltalake.Schema.from_json(rows.schema.json()).to_arrow())
