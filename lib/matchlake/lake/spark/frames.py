"""Small operations on Spark DataFrames, and bringing one to the driver."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import deltalake
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from matchlake.lake.tables.conditions import Between, allowed_values

SERIALISED = "batch binary"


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


def numbered(rows: DataFrame, name: str, order: Sequence[str]) -> DataFrame:
    """The rows with their place in this order, from 0. A window over them all would put them into one task."""
    # Within a partition these ids are consecutive, so each partition needs only an offset.
    placed = rows.orderBy(*order).withColumns({name: F.monotonically_increasing_id(), "_part": F.spark_partition_id()})
    placed = placed.localCheckpoint()
    offsets, rows_before = [], 0
    for part, first, count in sorted(placed.groupBy("_part").agg(F.min(name), F.count("*")).collect()):
        offsets += [F.lit(part), F.lit(rows_before - first).cast("long")]
        rows_before += count
    offset = F.create_map(*offsets)[F.col("_part")] if offsets else F.lit(0)
    return placed.withColumn(name, F.col(name) + offset).drop("_part")


def sql_text(text: str) -> str:
    """A Spark SQL string literal, for the few places where Spark takes no parameter."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"


def collect_arrow(rows: DataFrame) -> pa.Table:
    """An aggregate or a bounded sample, on the driver. It travels as Arrow, many times faster than as Row objects."""
    tables = collect_serialised(rows.mapInArrow(serialise, SERIALISED))
    return pa.concat_tables(tables) if tables else _arrow_schema(rows).empty_table()


def serialise(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each batch as one row of SERIALISED, which the JVM passes on without converting a value."""
    for batch in batches:
        buffer = io.BytesIO()
        with pa.ipc.new_stream(buffer, batch.schema) as stream:
            stream.write_batch(batch)
        yield pa.record_batch({"batch": [buffer.getvalue()]})


def collect_serialised(rows: DataFrame) -> list[pa.Table]:
    return [pa.ipc.open_stream(row.batch).read_all() for row in rows.collect()]


def collect(rows: DataFrame) -> pd.DataFrame:
    """`collect_arrow`, as a pandas frame."""
    return collect_arrow(rows).to_pandas()


def _arrow_schema(rows: DataFrame) -> pa.Schema:
    return pa.schema(deltalake.Schema.from_json(rows.schema.json()).to_arrow())
