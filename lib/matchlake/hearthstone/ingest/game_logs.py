"""Stores what the logs of a batch say of their games."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from matchlake.hearthstone.tables import GAME, GAME_LOGS, SNAPSHOTS
from matchlake.intake import ledger
from matchlake.intake.batch import Batch
from matchlake.intake.readers import structured
from matchlake.intake.request import Request
from matchlake.lake.lake import Lake

FIRST_FORMAT_WITH_GAME_LOGS = 5


def read_in_part(lake: Lake, request: Request) -> list[str]:
    """The names of the files that may hold logs, and that were last read when a log gave only snapshots."""
    names = {
        source.name for source in request.sources if source.kind not in (*structured.KINDS, *structured.BINARY_KINDS)
    }
    if not names or not lake.count(SNAPSHOTS, "went_first", dataset=request.dataset):  # Every row from a log has it.
        return []
    return sorted(names & ledger.older_than(lake, GAME, request.dataset, FIRST_FORMAT_WITH_GAME_LOGS))


def store(batch: Batch) -> None:
    """Call it once the batch's snapshots are stored, and the parts of their games joined."""
    if not batch.tally.side_files:
        return
    lake, dataset = batch.lake, batch.dataset
    staged = batch.side_rows.withColumn("dataset", F.lit(dataset))
    of_dataset = lake.scan(GAME_LOGS, dataset=dataset)
    other_parts = of_dataset.join(staged.select("game_key"), "game_key", "left_semi")
    related = staged.select("log_id").union(other_parts.select("log_id"))
    stored = of_dataset.join(related, "log_id", "left_semi").select(*GAME_LOGS.columns)

    # The parts of a game that was cut by a reconnect go by the id that their snapshots were given.
    snapshots = lake.scan(SNAPSHOTS, dataset=dataset).join(staged.select("game_key"), "game_key", "left_semi")
    ids = snapshots.groupBy("game_key").agg(F.min("game_id").alias("joined_id"))
    rows = _fullest(stored, staged, batch.request.replace).join(ids, "game_key", "left")
    rows = rows.withColumn("game_id", F.coalesce("joined_id", "game_id")).select(*GAME_LOGS.columns)

    if stored.isEmpty():
        lake.writer(GAME_LOGS).append(rows)
    elif not (changes := rows.subtract(stored).localCheckpoint()).isEmpty():
        lake.writer(GAME_LOGS).upsert(changes, dataset=dataset)


def _fullest(stored: DataFrame, staged: DataFrame, replace: bool) -> DataFrame:
    """One row for each log. A game may come twice: cut short and whole, or as a log and as XML, which has more."""
    rows = stored.withColumn("is_staged", F.lit(False)).unionByName(staged.withColumn("is_staged", F.lit(True)))
    by_fullness = [F.isnull("decision"), F.desc("decisions"), F.desc("total_turns"), F.isnull("deck")]
    order = [F.desc("is_staged"), *by_fullness] if replace else [*by_fullness, F.asc("is_staged")]
    best_first = Window.partitionBy("log_id").orderBy(*order, "source")
    all_of_them = best_first.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    values = [F.first(name, ignorenulls=True).over(all_of_them).alias(name) for name in GAME_LOGS.columns]
    return rows.select(*values, F.row_number().over(best_first).alias("place")).where("place = 1").drop("place")
