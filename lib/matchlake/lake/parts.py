"""Parquet files written from Arrow, and committed to Delta as they are.

Rows that Python already holds would otherwise cross into the JVM one value at a time, which costs more than parsing
them. The commit still goes through Spark's Delta, with the user's connector and log store.
"""

import json
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from matchlake.lake.listing import DataFile, transaction
from matchlake.lake.location import Location
from matchlake.lake.schema import Table


@dataclass(frozen=True)
class Part:
    """A file that no reader sees until it is committed."""

    name: str
    size: int
    rows: int
    ranges: dict[str, tuple[int, int]]


def write_part(folder: Location, rows: pa.Table, key: list[str]) -> Part:
    file = folder / f"part-{uuid.uuid4()}.parquet"
    with file.create() as stream:
        pq.write_table(rows, stream, write_statistics=key, store_schema=False)
        size = stream.tell()
    numbered = [name for name in key if name in rows.column_names and pa.types.is_integer(rows[name].type)]
    ranges = {name: (pc.min(rows[name]).as_py(), pc.max(rows[name]).as_py()) for name in numbered}
    return Part(file.name, size, len(rows), ranges)


def commit(
    spark: SparkSession,
    folder: Location,
    table: Table,
    parts: Sequence[Part],
    removed: Sequence[DataFile],
    partition: dict[str, str],
    run_id: str,
) -> None:
    """Add and remove files in one commit, which also creates the table if it is new."""
    jvm: Any = spark._jvm
    delta, change = jvm.org.apache.spark.sql.delta, transaction(spark, folder)
    actions = _creation(table) if change.readVersion() < 0 else []
    actions += [*map(_remove, removed), *(_add(part, partition) for part in parts)]
    nothing = jvm.scala.Option.empty()
    mode = jvm.org.apache.spark.sql.SaveMode.valueOf("Overwrite" if removed else "Append")
    change.commit(
        jvm.PythonUtils.toSeq([delta.actions.Action.fromJson(json.dumps(action)) for action in actions]),
        getattr(delta, "DeltaOperations$Write")(mode, nothing, nothing, jvm.scala.Option.apply(run_id)),
    )


def _creation(table: Table) -> list[dict[str, Any]]:
    metadata = {
        "id": str(uuid.uuid4()),
        "description": table.definition["comment"],
        "format": {"provider": "parquet", "options": {}},
        "schemaString": table.spark.json(),
        "partitionColumns": table.partition,
        # A checkpoint is a Spark job of several seconds, and by default every tenth commit writes one.
        "configuration": {"delta.checkpointInterval": "50"},
        "createdTime": int(time.time() * 1000),
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def _remove(file: DataFile) -> dict[str, Any]:
    known = {name: file.action[name] for name in ("path", "partitionValues", "size")}
    when = {"deletionTimestamp": int(time.time() * 1000)}
    return {"remove": known | when | {"dataChange": True, "extendedFileMetadata": True}}


def _add(part: Part, partition: dict[str, str]) -> dict[str, Any]:
    statistics = {
        "numRecords": part.rows,
        "minValues": {name: low for name, (low, _) in part.ranges.items()},
        "maxValues": {name: high for name, (_, high) in part.ranges.items()},
    }
    return {
        "add": {
            "path": part.name,
            "partitionValues": partition,
            "size": part.size,
            "modificationTime": int(time.time() * 1000),
            "dataChange": True,
            "stats": json.dumps(statistics),
        }
    }
