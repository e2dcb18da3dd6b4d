"""Tells which rows a model may have learnt from, under whatever name they were ingested."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.validation import splits
from matchlake.lake.location import Location
from matchlake.lake.models.registry import StoredModel

FOLDER = "trained_on"
# Turns of different games share a signature 3 times in 100,000 (simulated play); far more than that is shared games.
SHARED_SIGNATURES = 0.01


def remember(folder: Location, rows: DataFrame) -> None:
    """Kept with the model, so that it outlives the dataset and its Delta history."""
    rows.select("game_id", splits.matchup().alias("matchup"), "turn_signature").write.parquet((folder / FOLDER).uri)


def untouched(rows: DataFrame, model: StoredModel) -> DataFrame:
    """The feature rows from games that the model was not trained on.

    A game id settles it. Without one, a dataset that the model was trained on, or that repeats turns from its
    training, may hold the rest of those games anywhere in their matchups, so only other matchups are safe.
    """
    trained = rows.sparkSession.read.schema("game_id string, matchup string, turn_signature long").parquet(
        (model.folder / FOLDER).literal_uri
    )
    signatures = trained.select("turn_signature").dropna()
    signed = rows.where("turn_signature IS NOT NULL").select("dataset", "turn_signature")
    repeats = signed.join(signatures, "turn_signature", "left_semi").select(
        "dataset", F.lit(1).alias("repeats"), F.lit(0).alias("signed")
    )
    shares = repeats.union(signed.select("dataset", F.lit(0), F.lit(1))).groupBy("dataset").sum().collect()
    sharing = [dataset for dataset, repeated, total in shares if repeated > max(2, SHARED_SIGNATURES * total)]
    is_suspect = F.col("dataset").isin(sharing + model.manifest["datasets"])
    games = trained.select(F.col("game_id").alias("trained_id"), "matchup").distinct()
    own_id, trained_id = F.col("game_id"), F.col("trained_id")
    fresh = rows
    # As separate equi-joins: one join on the matchup alone would pair each row with thousands of games.
    for known, same in (
        (games, own_id == trained_id),
        (games.select("matchup").distinct(), own_id.isNull() & is_suspect),
        (games.where(trained_id.isNull()), is_suspect),
    ):
        fresh = fresh.join(known, (splits.matchup() == F.col("matchup")) & same, "left_anti")
    if sharing:  # The same games may have been given other ids.
        repeating = (
            fresh.join(signatures, "turn_signature", "left_semi").select(splits.group().alias("seen")).distinct()
        )
        fresh = fresh.join(repeating, is_suspect & (splits.group() == F.col("seen")), "left_anti")
    return fresh
