"""Which files a Delta table consists of.

Replaying a table's log is a Spark job, and a session's first takes five seconds. Delta also writes the outcome into
each version's checksum, as long as the table has few files; that takes no time to read.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import Location

# The files of each partition, by its values.
Partitions = dict[tuple[str, ...], list["DataFile"]]


@dataclass(frozen=True)
class DataFile:
    location: Location
    # Delta's `add` action.
    action: dict[str, Any]

    @property
    def partition(self) -> dict[str, str]:
        return self.action["partitionValues"]

    @property
    def rows(self) -> int:
        if statistics := self.action.get("stats"):  # A session can be told to keep none.
            return json.loads(statistics)["numRecords"]
        return pq.read_metadata(self.location.path, filesystem=self.location.filesystem).num_rows

    def read(self) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.location.read())).read()


@dataclass(frozen=True)
class Listing:
    files: list[DataFile]
    # Spark's JSON for the columns of this version.
    schema: str
    partition_columns: list[str]

    @classmethod
    def from_checksum(cls, folder: Location, version: int) -> "Listing | None":
        file = folder / "_delta_log" / f"{version:020}.crc"
        checksum = json.loads(file.read()) if file.exists() else {}
        if "allFiles" not in checksum or checksum["protocol"]["minReaderVersion"] > 1:
            return None
        return cls._of(folder, checksum["allFiles"], checksum["metadata"])

    @classmethod
    def from_log(cls, folder: Location, spark: SparkSession) -> "Listing":
        snapshot = transaction(spark, folder).snapshot()
        if snapshot.protocol().minReaderVersion() > 1:
            raise MatchlakeError(
                f"{folder} has been given deletion vectors or column mapping; matchlake needs Delta reader version 1"
            )
        actions = [json.loads(line) for line in snapshot.allFiles().toJSON().collectAsList()]
        return cls._of(folder, actions, json.loads(snapshot.metadata().json())["metaData"])

    def partitions(self, equal: Mapping[str, Any]) -> Partitions:
        """Those that have these values (or one of them, given a list)."""
        allowed = {name: value if isinstance(value, list | tuple) else [value] for name, value in equal.items()}
        found = defaultdict(list)
        for file in self.files:
            if all(value in allowed.get(name, [value]) for name, value in file.partition.items()):
                found[tuple(file.partition[name] for name in self.partition_columns)].append(file)
        return found

    def scan(self, spark: SparkSession, partitions: Partitions, *extra: Column) -> DataFrame:
        schema, names = StructType.fromJson(json.loads(self.schema)), self.partition_columns
        reader = spark.read.schema(StructType([field for field in schema if field.name not in names]))
        scans = []
        for values, files in (partitions or {("",) * len(names): []}).items():
            named = zip(names, values, strict=True)
            constants = [F.lit(value).alias(name, metadata=schema[name].metadata) for name, value in named]
            scans.append(reader.parquet(*(file.location.literal_uri for file in files)).select("*", *constants, *extra))
        rows = reduce(DataFrame.union, scans)
        return rows.selectExpr(*schema.names, *rows.columns[len(schema) :])

    @classmethod
    def _of(cls, folder: Location, actions: list[dict[str, Any]], metadata: dict[str, Any]) -> "Listing":
        in_order = sorted(actions, key=lambda action: action["path"])
        files = [DataFile(folder / unquote(action["path"]), action) for action in in_order]
        return cls(files, metadata["schemaString"], metadata["partitionColumns"])


def transaction(spark: SparkSession, folder: Location) -> Any:
    jvm: Any = spark._jvm
    return jvm.org.apache.spark.sql.delta.DeltaLog.forTable(spark._jsparkSession, folder.uri).startTransaction()
