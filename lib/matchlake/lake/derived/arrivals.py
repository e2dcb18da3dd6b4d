"""The rows that have come into a table since one of its versions. Only the files that differ are read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from deltalake.exceptions import DeltaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from matchlake.lake.derived.changes import changes_since
from matchlake.lake.spark.frames import spark_schema
from matchlake.lake.tables import reader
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
    lost_rows = reader.read_files(spark, now.folder, lost, spark_schema(table.delta)) if lost else None
    return Arrivals(table.key, reader.scan_files(spark, now, gained), lost_rows)


def edited_rows(spark: SparkSession, now: TableVersion, number: int, dataset: str) -> float:
    """How many rows that the dataset had at that version were deleted or corrected since; infinite if none can tell.

    To fill in a missing value, such as a label, is no correction.
    """
    if not changes_since(now, number).edits:
        return 0
    arrivals = since(spark, now, number, [dataset])
    if arrivals is None:
        return math.inf
    if arrivals.lost is None:
        return 0
    values = [name for name in now.table.columns if name not in arrivals.key]
    hashes = [F.when(F.col(name).isNotNull(), F.xxhash64(name)).alias(name) for name in values]
    old = arrivals.lost.select(*arrivals.key, *hashes).alias("old")
    new = arrivals.gained.select(*arrivals.key, *hashes).alias("new")
    is_kept = [F.expr(f"old.{name} = new.{name}") for name in arrivals.key]
    is_kept += [F.expr(f"old.{name} IS NULL OR old.{name} = new.{name}") for name in values]
    return old.join(new, is_kept, "left_anti").count()
