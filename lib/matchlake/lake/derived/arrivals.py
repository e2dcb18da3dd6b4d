"""The rows that have come into a table since one of its versions. Only the files that differ are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from deltalake.exceptions import DeltaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from matchlake.lake.derived.changes import changes_since
from matchlake.lake.spark.frames import spark_schema
from matchlake.lake.tables import reader
from matchlake.lake.tables.batches import address_columns
from matchlake.lake.tables.version import TableVersion


@dataclass(frozen=True)
class Arrivals:
    """The rows of the files that a table has gained, and of those that it has lost.

    A row is in both if its file was rewritten, as by a compaction or to fill in a label.
    """

    key: list[str]
    gained: DataFrame
    lost: DataFrame | None

    def rows(self, not_null: str | None = None) -> DataFrame:
        """The rows that are new; given a column, those that have come to have a value in it."""
        has_value = F.col(not_null).isNotNull() if not_null else F.lit(True)
        gained = self.gained.where(has_value)
        if self.lost is None:
            return gained
        return gained.join(self.lost.where(has_value).select(*self.key), self.key, "left_anti")


def since(spark: SparkSession, now: TableVersion, number: int, datasets: Sequence[str]) -> Arrivals | None:
    """None if the earlier version can no longer be read: its files were vacuumed, or its log was cleaned away."""
    if number > now.number:
        return None
    of_datasets = {"dataset": list(datasets)}
    try:
        earlier = TableVersion.open(now.table, now.folder, number)
        before = {file.path: file for file in earlier.files_in(of_datasets)}
    except DeltaError:
        return None
    after = {file.path: file for file in now.files_in(of_datasets)}
    gained = [file for path, file in after.items() if path not in before]
    lost = [file for path, file in before.items() if path not in after]
    if not all((now.folder / file.path).exists() for file in lost):
        return None
    table = now.table
    if not (now.is_plain() and earlier.is_plain()):  # Files alone do not tell the rows.
        return Arrivals(table.key, reader.scan(spark, now, of_datasets), reader.scan(spark, earlier, of_datasets))
    schema = spark_schema(table.delta)
    gained_rows = reader.read_files(spark, now.folder, gained, schema, address_columns(table, now.folder))
    return Arrivals(table.key, gained_rows, reader.read_files(spark, now.folder, lost, schema) if lost else None)


def was_edited(spark: SparkSession, now: TableVersion, number: int, dataset: str) -> bool:
    """Whether a row that the dataset had at that version has since been deleted or corrected, or may have been."""
    if not changes_since(now, number).edits:
        return False
    arrivals = since(spark, now, number, [dataset])
    if arrivals is None:
        return True
    if arrivals.lost is None:
        return False
    content = F.xxhash64(*now.table.columns)
    return not arrivals.lost.select(content).subtract(arrivals.gained.select(content)).isEmpty()
