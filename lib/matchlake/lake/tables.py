"""Reading and writing a lake's Delta tables."""

import operator
import os
import uuid
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
import pyarrow as pa
from delta.tables import DeltaTable
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from matchlake.lake import cluster, parts, session
from matchlake.lake.errors import UsageError
from matchlake.lake.location import Location
from matchlake.lake.schema import Table, table_named
from matchlake.lake.store import Store

if TYPE_CHECKING:
    from matchlake.lake.runs import Run

SmallRows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]]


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
        """The rows whose columns have these values (or one of them, given a list)."""
        table = table_named(table) if isinstance(table, str) else table
        if table.view:
            sources: dict[str, Any] = {name.split(".")[1]: self.read(name) for name in table.definition["of"]}
            rows = self.spark.sql(table.view, **sources)
        elif self.version(table) < 0:
            rows = conform(self.spark.range(0).where("false").select(), table)
        else:
            rows = self.spark.read.format("delta").load(self.folder(table).uri)
        return rows.where(matching(equal)) if equal else rows

    def append(self, table: Table, rows: DataFrame | SmallRows) -> None:
        if isinstance(rows, DataFrame):
            self.create(table)
            self._writer(table, rows).mode("append").save(self.folder(table).uri)
        elif table.partition:
            self.append(table, self.frame(arrow_rows(rows, table)))
        else:
            self.commit(table, [parts.write_part(self.folder(table), arrow_rows(rows, table), [])] if len(rows) else [])

    def commit(self, table: Table, written: list[parts.Part], **partition: str) -> None:
        if written or self.version(table) < 0:
            parts.commit(self.spark, self.folder(table), table, written, partition, self.run.id)

    def create(self, table: Table) -> None:
        self.commit(table, [])

    def replace(self, table: Table, rows: DataFrame | SmallRows, **equal: str) -> None:
        """Swap the rows that have these values for new ones, in one commit."""
        if self.version(table) < 0:
            return self.append(table, rows)
        frame = rows if isinstance(rows, DataFrame) else self.frame(arrow_rows(rows, table))
        writer = self._writer(table, frame).mode("overwrite").option("partitionOverwriteMode", "static")
        if equal:
            writer = writer.option("replaceWhere", " AND ".join(f"{k} = {sql_text(v)}" for k, v in equal.items()))
        return writer.save(self.folder(table).uri)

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

    def upsert(self, table: Table, rows: SmallRows) -> None:
        """Add rows from the driver, in place of any with the same key."""
        if self.version(table) < 0 or not len(rows):
            return self.append(table, rows)
        new = self.frame(arrow_rows(rows, table))
        if self.read(table).join(new, table.key, "left_semi").isEmpty():  # A MERGE costs several times as much.
            return self.append(table, rows)
        return self.merge(table, new).whenMatchedUpdateAll().whenNotMatchedInsertAll().execute()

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
        counts = {row[0]: row[1] for row in self.read(table).groupBy("dataset").count().collect()}
        if missing := [dataset for dataset in datasets if dataset not in counts]:
            known = ", ".join(sorted(counts)) or "none"
            raise UsageError(f"{table.name} has no dataset {missing[0]!r} (it has: {known}); ingest it first")
        return {dataset: counts[dataset] for dataset in datasets}

    def frame(self, rows: pa.Table) -> DataFrame:
        """Rows on the driver as a DataFrame, by way of a file: no Python worker is needed to read it."""
        folder = self.scratch / uuid.uuid4().hex
        return self.read_parts(folder, [parts.write_part(folder, rows, [])], rows.schema)

    def read_parts(self, folder: Location, written: Sequence[parts.Part], schema: pa.Schema) -> DataFrame:
        files = [(folder / part.name).literal_uri for part in written]
        return self.spark.read.schema(from_arrow_schema(schema)).parquet(*files)

    def _writer(self, table: Table, rows: DataFrame) -> Any:
        return conform(rows, table).write.format("delta").option("userMetadata", self.run.id)


def matching(equal: Mapping[str, Any]) -> Column:
    tests = [F.col(k).isin(list(v)) if isinstance(v, list | tuple) else F.col(k) == F.lit(v) for k, v in equal.items()]
    return reduce(operator.and_, tests, F.lit(True))


def sql_text(text: str) -> str:
    """A string literal, for the few places where Spark takes no parameter."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"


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
