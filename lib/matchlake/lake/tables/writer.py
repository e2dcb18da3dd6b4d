"""The one writer of tables.

A plain table is written without the JVM: Python writes the Parquet files, and delta-rs commits them. Any other table,
and any large MERGE, goes through Spark's Delta. Columns that the user has added keep their
values in the rows that stay.
"""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
from delta.tables import DeltaTable as SparkDeltaTable
from deltalake import CommitProperties, DeltaTable, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError
from deltalake.transaction import create_table_with_add_actions
from pyspark.sql import DataFrame, DataFrameWriter
from pyspark.sql.types import StructField, StructType

from matchlake.lake.errors import MatchlakeError, WriteForbidden, describe
from matchlake.lake.spark.frames import collect_arrow, matching, spark_schema, sql_text
from matchlake.lake.spark.guard import only_while
from matchlake.lake.spark.session import temporary_defaults
from matchlake.lake.tables import reader
from matchlake.lake.tables.batches import write_on_executors
from matchlake.lake.tables.conditions import as_sql
from matchlake.lake.tables.files import DataFile, FileWriter, by_partition, conform
from matchlake.lake.tables.merges import Merge, incoming, key_ranges, same, same_or_null
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.version import SMALL_FILE_BYTES, Access, TableVersion

if TYPE_CHECKING:
    from matchlake.lake.lake import Lake

log = logging.getLogger(__name__)

# Rows on the driver.
type SmallRows = pd.DataFrame | Sequence[Mapping[str, Any]]
ATTEMPTS = 3
TABLE_PROPERTIES = {"delta.checkpointInterval": "50"}
MAX_BYTES_MERGED_ON_DRIVER = 4 * SMALL_FILE_BYTES
MAX_ROWS_MERGED_ON_DRIVER = 20_000
SNAPPY = WriterProperties(compression="SNAPPY")
OPTIMIZE_SETTINGS = {
    # Delta's default would rewrite every file below 1 GB, each time.
    "spark.databricks.delta.optimize.minFileSize": str(SMALL_FILE_BYTES),
    "spark.databricks.delta.optimize.maxFileSize": str(64 * 2**20),
}
# Vacuum would list each table in 10,000 tasks.
VACUUM_SETTINGS = {"spark.sql.sources.parallelPartitionDiscovery.parallelism": "8"}
# Delta's error classes for a commit that lost a race, and for one that breaks a constraint.
CONFLICT = re.compile(r"DELTA_CONCURRENT_|DELTA_METADATA_CHANGED|DELTA_PROTOCOL_CHANGED")
FORBIDDEN = re.compile(r"\[(?:DELTA_VIOLATE_CONSTRAINT|DELTA_NOT_NULL_CONSTRAINT)\w*\] (.*)")


class TableWriter:
    """Writes to one table, within the lake's current run. Each method is one commit."""

    def __init__(self, lake: "Lake", table: Table, is_correction: bool = False) -> None:
        self._lake, self.table, self._folder = lake, table, lake.folder(table)
        self._run = lake.run
        # For the table's history.
        self._commit_note = f"{lake.run.id} (correction)" if is_correction else lake.run.id

    def create(self) -> None:
        """Make sure that the table exists, with every column of its definition."""
        self._prepare(self._open())

    def append(self, rows: DataFrame | SmallRows) -> None:
        """Add rows. The table's columns that they lack are null."""
        self.append_files(self._write_files(rows))

    def append_files(self, files: Sequence[DataFile]) -> None:
        """Add the rows of files that were written into the table's folder."""

        def directly(delta: DeltaTable) -> None:
            actions = [file.as_add_action() for file in files]
            delta.create_write_transaction(
                list(actions), "append", delta.schema(), self.table.partition, commit_properties=self._run_id()
            )

        def by_spark(stored: TableVersion) -> None:
            rows = reader.read_files(self._lake.spark, self._folder, files, spark_schema(self.table.delta))
            self._spark_writer(rows, stored).mode("append").save(self._folder.spark_uri)
            for file in files:
                (self._folder / file.path).delete()

        stored = self._open()
        if not stored.exists:
            self._create_with(files)
        elif files:
            self._commit(self._prepare(stored), by_spark, directly, "append")

    def replace(self, rows: SmallRows, **equal: str) -> None:
        """Swap the rows that have these values for new ones."""
        new = self._as_arrow(rows)

        def directly(delta: DeltaTable) -> None:
            padded = conform(new, pa.schema(delta.schema().to_arrow()))
            write_deltalake(delta, padded, mode="overwrite", predicate=as_sql(equal), commit_properties=self._run_id())

        def by_spark(stored: TableVersion) -> None:
            writer = self._spark_writer(self._lake.to_spark(new), stored).mode("overwrite")
            writer.option("replaceWhere", as_sql(equal, sql_text)).save(self._folder.spark_uri)

        self._commit(self._prepare(self._open()), by_spark, directly)

    def overwrite(self, rows: DataFrame, dataset: str) -> None:
        """Make these the rows of a dataset, which is the table's partition. Their keys may have nulls."""

        def directly(delta: DeltaTable) -> None:
            files = self._write_files(rows)
            self._run.lock.verify()
            delta.create_write_transaction(
                [file.as_add_action() for file in files],
                "overwrite",
                delta.schema(),
                self.table.partition,
                partition_filters=[("dataset", "=", dataset)],
                commit_properties=self._run_id(),
            )

        def by_spark(stored: TableVersion) -> None:
            values, differs = incoming(self.table.columns), f"NOT ({same_or_null(self.table.columns)})"
            merge = Merge(same_or_null(self.table.key), {"dataset": dataset}, values, differs, insert=values)
            merge.by_spark(self._spark_table(), self._in_stored_types(rows, stored), deletes_the_rest=True)

        stored = self._prepare(self._open())
        has_users_columns = len(stored.arrow_schema) > len(self.table.columns)
        self._commit(stored, by_spark, None if has_users_columns else directly)

    def upsert(self, rows: DataFrame | SmallRows, **partition: Any) -> None:
        """Add rows, or update those with the same key. `partition` tells where the stored ones can be."""
        values = incoming(self.table.columns)
        new = rows if isinstance(rows, DataFrame) else self._as_arrow(rows)
        self._merge(self._prepare(self._open()), new, Merge(same(self.table.key), partition, values, insert=values))

    def fill(self, rows: DataFrame, columns: Sequence[str], insert_new: bool = False, **partition: Any) -> None:
        """Give these columns a value in the stored rows that have none, from the rows with the same key."""
        has_gap = " OR ".join(f"(stored.`{name}` IS NULL AND incoming.`{name}` IS NOT NULL)" for name in columns)
        filled: dict[str, Any] = {f"`{name}`": f"coalesce(stored.`{name}`, incoming.`{name}`)" for name in columns}
        self._update(rows, filled, has_gap, insert_new, partition)

    def update(self, rows: DataFrame, columns: Sequence[str], insert_new: bool = False, **partition: Any) -> None:
        """Overwrite these columns in the stored rows, from the rows with the same key."""
        self._update(rows, incoming(columns), None, insert_new, partition)

    def correcting(self) -> "TableWriter":
        """A writer whose commits count as edits, as a user's do: what was derived from those rows is computed again."""
        return TableWriter(self._lake, self.table, is_correction=True)

    def delete(self, **equal: Any) -> None:
        """Delete the rows that have these values."""

        def directly(delta: DeltaTable) -> None:
            delta.delete(as_sql(equal), commit_properties=self._run_id())

        stored = self._open()
        # Delta refuses a DELETE on an append-only table even if it matches no row.
        has_rows = stored.count(equal) if stored.is_append_only else stored.files_in(equal)
        if has_rows:
            self._commit(stored, lambda _: self._spark_table().delete(matching(equal)), directly)

    def require_deletable(self, **equal: Any) -> None:
        """Refuse now what `delete` would. For a job that deletes from several tables, and must not stop half way."""
        stored = self._open()
        if stored.is_append_only and stored.count(equal):
            raise self._append_only_error()

    def delete_keys(self, keys: DataFrame, **partition: Any) -> None:
        """Delete the rows that have one of these keys."""
        self._merge(self._open(), keys.select(*self.table.key), Merge(same(self.table.key), partition))

    def delete_rows(self, rows: DataFrame, **partition: Any) -> None:
        """Delete the rows that equal one of these in every column, nulls included."""
        self._merge(self._open(), rows, Merge(same_or_null(self.table.columns), partition))

    def optimize(self) -> None:
        """Merge small files. Spark takes seconds for any table, so the driver does it where they hold little."""

        def directly(delta: DeltaTable) -> None:
            delta.optimize.compact(
                target_size=SMALL_FILE_BYTES, writer_properties=SNAPPY, commit_properties=self._run_id()
            )

        def by_spark(_: TableVersion) -> None:
            with temporary_defaults(self._lake.spark, OPTIMIZE_SETTINGS):
                self._spark_table().optimize().executeCompaction()

        stored = self._open()
        is_little = sum(file.size for file in stored.files_to_merge()) <= MAX_BYTES_MERGED_ON_DRIVER
        self._commit(stored, by_spark, directly if is_little else None)

    def vacuum(self, hours: int) -> None:
        with temporary_defaults(self._lake.spark, VACUUM_SETTINGS):
            self._commit(self._open(), lambda _: self._spark_table().vacuum(hours))

    def _write_files(self, rows: DataFrame | SmallRows) -> list[DataFile]:
        table, folder = self.table, self._folder

        def write(batches: Iterable[pa.RecordBatch | pa.Table]) -> list[DataFile]:
            files = FileWriter(folder, table.key, table.partition)
            for batch in batches:
                for partition, part in by_partition(conform(pa.table(batch), table.arrow), table.partition):
                    files.add(part, partition)
            return files.close()

        if isinstance(rows, DataFrame):
            return write_on_executors(rows.selectExpr(*self._own_columns(rows)), write)
        return write([self._as_arrow(rows)])

    def _update(
        self, rows: DataFrame, values: dict[str, Any], when: str | None, insert_new: bool, partition: Mapping[str, Any]
    ) -> None:
        insert = incoming(self.table.columns) if insert_new else {}
        self._merge(self._prepare(self._open()), rows, Merge(same(self.table.key), partition, values, when, insert))

    def _merge(self, stored: TableVersion, rows: DataFrame | pa.Table, merge: Merge) -> None:
        """The driver does it if the incoming rows are few, and the files that they may be in are small."""

        def by_spark(stored: TableVersion) -> None:
            frame = rows if isinstance(rows, DataFrame) else self._lake.to_spark(rows)
            merge.by_spark(self._spark_table(), self._in_stored_types(frame, stored))

        few = self._on_driver(rows, stored) if isinstance(rows, DataFrame) else rows
        if few is None:
            self._commit(stored, by_spark)
        elif len(few):
            narrow = replace(merge, within={**merge.within, **key_ranges(few, self.table.numeric_key)})
            is_little = sum(file.size for file in stored.files_in(narrow.within)) <= MAX_BYTES_MERGED_ON_DRIVER
            directly = partial(narrow.directly, rows=few, properties=self._run_id())
            self._commit(stored, by_spark, directly if is_little or few is rows else None)

    def _on_driver(self, rows: DataFrame, stored: TableVersion) -> pa.Table | None:
        """The rows in the stored table's types; None if they are many, or only Spark may write them."""
        if not stored.is_plain("rewrite"):
            return None
        few = collect_arrow(rows.selectExpr(*self._own_columns(rows)).limit(MAX_ROWS_MERGED_ON_DRIVER + 1))
        if len(few) > MAX_ROWS_MERGED_ON_DRIVER:
            return None
        return conform(few, pa.schema([stored.arrow_schema.field(name) for name in few.column_names]))

    def _open(self) -> TableVersion:
        return self._lake.open_to_write(self.table)

    def _prepare(self, stored: TableVersion) -> TableVersion:
        """Create the table, or add the columns that it lacks. Gives the version that has them all."""
        if not stored.exists:
            self._create_with([])
        elif stored.missing_columns:
            self._commit(stored, self._add_columns_by_spark, self._add_columns_directly, "append")
        else:
            return stored
        return self._open()

    def _create_with(self, files: Sequence[DataFile]) -> None:
        self._run.lock.verify()
        create_table_with_add_actions(
            self._folder.delta_uri,
            self.table.delta,
            [file.as_add_action() for file in files],
            partition_by=self.table.partition,
            description=self.table.comment,
            configuration=TABLE_PROPERTIES,
            storage_options=self._folder.store.storage_options(),
            commit_properties=self._run_id(),
        )

    def _commit(
        self,
        stored: TableVersion,
        by_spark: Callable[[TableVersion], Any],
        directly: Callable[[DeltaTable], None] | None = None,
        access: Access = "rewrite",
    ) -> None:
        """Choose the way, and commit against the very version that the choice was made on.

        Delta refuses the commit if someone else has since changed what it depends on; it is then made afresh.
        """
        for _ in range(ATTEMPTS):
            try:
                if directly and stored.delta and stored.is_plain(access):
                    self._run.lock.verify()
                    directly(stored.delta)
                else:
                    run_id = {"spark.databricks.delta.commitInfo.userMetadata": self._commit_note}
                    spark = self._lake.spark
                    with temporary_defaults(spark, run_id), only_while(spark, self._run.lock.verify):
                        by_spark(stored)
                return
            except Exception as error:
                if "DELTA_CANNOT_MODIFY_APPEND_ONLY" in str(error):
                    raise self._append_only_error() from error
                if rule := FORBIDDEN.search(str(error)):
                    raise WriteForbidden(f"a rule on {self.table.name} forbids this write: {rule[1][:300]}") from error
                if not isinstance(error, CommitFailedError) and not CONFLICT.search(str(error)):
                    raise
                conflict = error
                log.info("Someone else changed %s meanwhile; trying again", self.table.name)
                stored = self._open()
        raise MatchlakeError(f"{self.table.name} keeps changing; run again later ({describe(conflict)})") from conflict

    def _add_columns_directly(self, delta: DeltaTable) -> None:
        missing = {path.split(".")[0] for path in self._open().missing_columns}
        fields = [field for field in self.table.delta.fields if field.name in missing]
        delta.alter.add_columns(fields, commit_properties=self._run_id())

    def _add_columns_by_spark(self, stored: TableVersion) -> None:
        no_rows = reader.read_files(self._lake.spark, self._folder, [], spark_schema(self.table.delta))
        no_rows.write.format("delta").mode("append").option("mergeSchema", True).save(self._folder.spark_uri)

    def _append_only_error(self) -> WriteForbidden:
        return WriteForbidden(
            f"{self.table.name} is append-only, and this job must change rows in it; set its delta.appendOnly to false"
        )

    def _run_id(self) -> CommitProperties:
        """Puts the run's id into the table's history."""
        return CommitProperties({"userMetadata": self._commit_note})

    def _spark_table(self) -> SparkDeltaTable:
        return SparkDeltaTable.forPath(self._lake.spark, self._folder.spark_uri)

    def _spark_writer(self, rows: DataFrame, stored: TableVersion) -> DataFrameWriter:
        return self._in_stored_types(rows, stored).write.format("delta")

    def _in_stored_types(self, rows: DataFrame, stored: TableVersion) -> DataFrame:
        """The user may have added a field to a struct."""
        types = {field.name: field.dataType for field in spark_schema(stored.schema)}
        names = [name for name in self.table.columns if name in rows.columns]
        return rows.to(StructType([StructField(name, types[name]) for name in names]))

    def _own_columns(self, rows: DataFrame) -> list[str]:
        given = set(rows.columns)
        return [f"`{name}`" for name in self.table.columns if name in given]

    def _as_arrow(self, rows: SmallRows) -> pa.Table:
        if not isinstance(rows, pd.DataFrame):
            return pa.Table.from_pylist(list(rows), self.table.arrow)
        columns = {name: pa.array(rows[name], from_pandas=True) for name in self.table.columns if name in rows}
        return conform(pa.table(columns), self.table.arrow)
