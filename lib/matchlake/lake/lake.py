"""Reading and writing a lake's Delta tables."""

import operator
import os
import uuid
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from delta.tables import DeltaTable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from matchlake.lake import parts, wide
from matchlake.lake.errors import UsageError
from matchlake.lake.listing import DataFile, Listing
from matchlake.lake.location import Location
from matchlake.lake.schema import Table, table_named
from matchlake.lake.spark import cluster, session
from matchlake.lake.spark.frames import SmallRows, arrow_rows, conform, matching
from matchlake.lake.store import Store

if TYPE_CHECKING:
    from matchlake.lake.runs import Run

# Each is planned as a scan of its own, so with more than these Delta's reader is the quicker.
MOST_LISTED_PARTITIONS = 6


class Lake(Store):
    """The tables under one URI. It uses the given Spark session, else the running one, else starts its own."""

    def __init__(self, uri: "str | os.PathLike[str] | None" = None, spark: SparkSession | None = None) -> None:
        super().__init__(uri)
        self._given_session = spark
        self.session_defaults: dict[str, str] = {}
        self.runs: list[Run] = []

    @cached_property
    def spark(self) -> SparkSession:
        spark = self._given_session or session.start(self.root.uri.startswith("s3"), self.session_defaults)
        session.check_spark(spark.version)
        if session.DELTA_EXTENSION not in str(spark.conf.get("spark.sql.extensions", "")):
            raise UsageError(f"this Spark session lacks Delta; set spark.sql.extensions={session.DELTA_EXTENSION}")
        cluster.require_reachable(spark, self.root)
        cluster.await_executors(spark)
        cluster.require_reachable(spark, self.root)  # Now with the executors' hosts known.
        return spark

    @property
    def run(self) -> "Run":
        """The run that holds the lock. Every write asks for it, so none can happen outside a run."""
        self.runs[-1].lock.verify()
        return self.runs[-1]

    @property
    def scratch(self) -> Location:
        """For files that only the current run needs."""
        return self.root / "_scratch" / self.run.id

    def read(self, table: Table | str, **equal: Any) -> DataFrame:
        """The rows, as they are now, whose columns have these values (or one of them, given a list)."""
        table = table_named(table) if isinstance(table, str) else table
        if table.view:
            sources: dict[str, Any] = {name.split(".")[1]: self.read(name) for name in table.definition["of"]}
            return self.spark.sql(table.view, **sources).where(matching(equal))
        listing = self._quick_listing(table)
        if listing and len(partitions := listing.partitions(equal)) <= MOST_LISTED_PARTITIONS:
            return listing.scan(self.spark, partitions).where(matching(equal))
        reader = self.spark.read.format("delta").option("versionAsOf", self.version(table))
        return reader.load(self.folder(table).uri).where(matching(equal))

    def locate(self, table: Table, **partition: Any) -> DataFrame:
        """These partitions' rows, each with its place in the files, for `wide.map_batches`."""
        listing = self._listing(table)
        return listing.scan(self.spark, listing.partitions(partition), *wide.place(table, self.folder(table)))

    def files(self, table: Table, **partition: Any) -> list[DataFile]:
        return [file for files in self._listing(table).partitions(partition).values() for file in files]

    def count(self, table: Table, **partition: Any) -> int:
        return sum(file.rows for file in self.files(table, **partition))

    def rows(self, table: Table) -> pa.Table:
        """A small table with no partitions, on the driver."""
        return pa.concat_tables(
            [table.arrow.empty_table(), *(file.read().cast(table.arrow) for file in self.files(table))]
        )

    def append(self, table: Table, rows: DataFrame | SmallRows) -> None:
        """Rows on the driver can go only to a table with no partitions."""
        if isinstance(rows, DataFrame):
            self.create(table)
            writer = conform(rows, table).write.format("delta").option("userMetadata", self.run.id)
            writer.mode("append").save(self.folder(table).uri)
        else:
            self._swap(table, arrow_rows(rows, table), pa.table({}))

    def commit(
        self, table: Table, written: list[parts.Part], removed: Sequence[DataFile] = (), **partition: str
    ) -> None:
        if written or removed or self.version(table) < 0:
            parts.commit(self.spark, self.folder(table), table, written, removed, partition, self.run.id)

    def create(self, table: Table) -> None:
        self.commit(table, [])

    def replace(self, table: Table, rows: SmallRows, **equal: str) -> None:
        """Swap the rows that have these values for new ones, in one commit."""
        self._swap(table, arrow_rows(rows, table), pa.Table.from_pylist([equal]))

    def upsert(self, table: Table, rows: SmallRows) -> None:
        """Add rows, in place of any with the same key."""
        new = arrow_rows(rows, table)
        self._swap(table, new, new.select(table.key))

    def rebuild(self, table: Table, rows: DataFrame) -> None:
        """Replace the whole table, its schema included."""
        commented = conform(rows, table).select(
            *(F.col(f.name).alias(f.name, metadata=f.metadata) for f in table.spark)
        )
        writer = commented.write.format("delta").mode("overwrite").option("overwriteSchema", True)
        writer.option("userMetadata", self.run.id).partitionBy(*table.partition).save(self.folder(table).uri)

    def delete(self, table: Table, **equal: Any) -> None:
        if self.version(table) >= 0:
            self.delta(table).delete(matching(equal))

    def fill(self, table: Table, rows: DataFrame, columns: Sequence[str], **partition: str) -> None:
        """Insert the rows that are new by key; in the others, give these columns a value where they have none."""
        self.create(table)
        empty = reduce(operator.or_, [F.col(f"old.{c}").isNull() & F.col(f"new.{c}").isNotNull() for c in columns])
        values: dict[str, Any] = {name: F.coalesce(f"old.{name}", f"new.{name}") for name in columns}
        merge = self.merge(table, conform(rows, table), **partition)
        merge.whenMatchedUpdate(empty, values).whenNotMatchedInsertAll().execute()

    def merge(self, table: Table, rows: DataFrame, **partition: str) -> Any:
        """Begin a MERGE by key of `new` rows into `old` ones."""
        same_key = reduce(operator.and_, [F.col(f"old.{name}") == F.col(f"new.{name}") for name in table.key])
        condition = same_key & matching({f"old.{name}": value for name, value in partition.items()})
        return self.delta(table).alias("old").merge(rows.alias("new"), condition)

    def delta(self, table: Table) -> DeltaTable:
        self.run.lock.verify()
        return DeltaTable.forPath(self.spark, self.folder(table).uri)

    def require(self, table: Table, datasets: Sequence[str]) -> dict[str, int]:
        """Each dataset's count of rows; a dataset that has none is an error."""
        counts: Counter[str] = Counter()
        for file in self.files(table):
            counts[file.partition["dataset"]] += file.rows
        if missing := [dataset for dataset in datasets if not counts[dataset]]:
            known = ", ".join(sorted(+counts)) or "none"
            raise UsageError(f"{table.name} has no dataset {missing[0]!r} (it has: {known}); ingest it first")
        return {dataset: counts[dataset] for dataset in datasets}

    def frame(self, rows: pa.Table) -> DataFrame:
        """Rows on the driver as a DataFrame, by way of a file: no Python worker is needed to read it."""
        folder = self.scratch / uuid.uuid4().hex
        return self.read_parts(folder, [parts.write_part(folder, rows, [])], rows.schema)

    def read_parts(self, folder: Location, written: Sequence[parts.Part], schema: pa.Schema) -> DataFrame:
        files = [(folder / part.name).literal_uri for part in written]
        return self.spark.read.schema(from_arrow_schema(schema)).parquet(*files)

    def _quick_listing(self, table: Table) -> Listing | None:
        if (version := self.version(table)) < 0:
            return Listing([], table.spark.json(), table.partition)
        return Listing.from_checksum(self.folder(table), version)

    def _listing(self, table: Table) -> Listing:
        return self._quick_listing(table) or Listing.from_log(self.folder(table), self.spark)

    def _swap(self, table: Table, new: pa.Table, outdated: pa.Table) -> None:
        """Add rows, and rewrite the files that hold any row with the values of an outdated one."""
        removed, kept = [], [new]
        for file in self.files(table) if len(outdated) else []:
            rows = file.read().cast(table.arrow)
            keys = rows.select(outdated.column_names).append_column("index", [range(len(rows))])
            others = keys.join(outdated, outdated.column_names, join_type="left anti")["index"]
            if len(others) < len(rows):
                removed.append(file)
                kept.append(rows.take(others.sort()))
        self.commit(table, [parts.write_part(self.folder(table), rows, []) for rows in kept if len(rows)], removed)
