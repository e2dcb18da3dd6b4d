"""Joins the parts of a game that lie in different logs, as when the client crashed and was started again."""

import pyarrow as pa
from pyspark.sql import Window
from pyspark.sql import functions as F

from matchlake.hearthstone.tables import ID, SNAPSHOTS
from matchlake.intake.batch import Batch

COLUMNS = ["game_id", "game_step", "decision"]


def join_parts(batch: Batch) -> None:
    """Give all stored snapshots of such a game the id of its first part, one series of steps, and its result."""
    if not any(file.may_have("game_key") for file in batch.tally.row_files):
        return
    lake = batch.lake
    snapshots = lake.scan(SNAPSHOTS, dataset=batch.dataset).where("game_key IS NOT NULL")
    sources = F.broadcast(lake.to_spark(pa.table({"source": list(batch.tally.records)})))
    of_batch = snapshots.join(sources, "source", "left_semi").select("game_key").distinct()
    snapshots = snapshots.join(batch.broadcast_if_small(of_batch), "game_key", "left_semi")
    split_games = snapshots.groupBy("game_key").agg(F.countDistinct("game_id").alias("parts")).where("parts > 1")
    rows = snapshots.join(split_games, "game_key", "left_semi")

    # Of two parts in the same turn, the one that began in an earlier turn comes first.
    rows = rows.withColumn("first_turn", F.min("turn").over(Window.partitionBy("game_key", "source")))
    in_order = Window.partitionBy("game_key").orderBy("turn", "first_turn", "source", "position")
    joined = rows.select(
        "dataset",
        ID,
        F.first("game_id").over(in_order).alias("game_id"),
        (F.row_number().over(in_order) - 1).alias("game_step"),
        F.coalesce("decision", F.max("decision").over(Window.partitionBy("game_key"))).alias("decision"),
    ).localCheckpoint()
    if not joined.isEmpty():
        lake.writer(SNAPSHOTS).correcting().update(joined, COLUMNS, dataset=batch.dataset)
        lake.derive_from(SNAPSHOTS)
