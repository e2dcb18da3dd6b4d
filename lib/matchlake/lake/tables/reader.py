"""The one reader of tables into Spark.

Delta's own reader replays the log in a Spark job, and a session's first takes five seconds. So a plain table is read
as the Parquet files that delta-rs lists, and any other through Delta.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from matchlake.lake.location import Location
from matchlake.lake.spark.frames import matching, spark_schema
from matchlake.lake.tables.batches import address_columns
from matchlake.lake.tables.files import DataFile
from matchlake.lake.tables.version import TableVersion

# Each is planned as a scan of its own, so with more than these Delta's reader is the quicker.
MAX_DIRECT_PARTITIONS = 6


def read(spark: SparkSession, stored: TableVersion, equal: Mapping[str, Any]) -> DataFrame:
    """The rows that have these values, with every column, the user's included."""
    schema = spark_schema(stored.schema)
    gained = [field for field in spark_schema(stored.table.delta) if field.name not in schema.names]
    return _read(spark, stored, StructType([*schema, *gained]), equal)


def scan(spark: SparkSession, stored: TableVersion, equal: Mapping[str, Any], addresses: bool = False) -> DataFrame:
    """The rows that have these values, with exactly the columns of the table's definition.

    With `addresses`, a plain table's rows also say where they are stored, which `batches.map_batches` makes use of.
    """
    if addresses and stored.is_plain():
        return scan_files(spark, stored, stored.files_in(equal)).where(matching(equal))
    return _read(spark, stored, spark_schema(stored.table.delta), equal)


def scan_files(spark: SparkSession, stored: TableVersion, files: Sequence[DataFile]) -> DataFrame:
    """The rows of some files of a plain table, with their addresses."""
    schema = spark_schema(stored.table.delta)
    return read_files(spark, stored.folder, files, schema, address_columns(stored.table, stored.folder))


def read_files(
    spark: SparkSession, folder: Location, files: Sequence[DataFile], schema: StructType, extra: Sequence[Column] = ()
) -> DataFrame:
    """The rows of these Parquet files, with their partitions' values and any `extra` columns."""
    scans = []
    for partition, paths in (_paths_by_partition(files) or {(): []}).items():
        values = dict(partition)
        in_files = StructType([field for field in schema if field.name not in values])
        constants = [
            F.lit(value).cast("string").alias(name, metadata=schema[name].metadata) for name, value in values.items()
        ]
        parquet = spark.read.schema(in_files).parquet(*((folder / path).spark_glob for path in paths))
        scans.append(parquet.select("*", *constants, *extra))
    rows = reduce(DataFrame.unionByName, scans)
    names = [*schema.names, *rows.columns[len(schema) :]]
    return rows.selectExpr(*(f"`{name.replace('`', '``')}`" for name in names))


def _read(spark: SparkSession, stored: TableVersion, schema: StructType, equal: Mapping[str, Any]) -> DataFrame:
    files = stored.files_in(equal)
    if stored.is_plain() and len(_paths_by_partition(files)) <= MAX_DIRECT_PARTITIONS:
        return read_files(spark, stored.folder, files, schema).where(matching(equal))
    rows = spark.read.format("delta").option("versionAsOf", stored.number).load(stored.folder.spark_uri)
    return rows.to(schema).where(matching(equal))


def _paths_by_partition(files: Sequence[DataFile]) -> dict[tuple[tuple[str, str], ...], list[str]]:
    paths = defaultdict(list)
    for file in files:
        paths[tuple(file.partition.items())].append(file.path)
    return paths
