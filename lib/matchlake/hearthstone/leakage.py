"""Tells which rows a model may have learnt from, under whatever name they were ingested."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone import splits
from matchlake.lake.location import Location
from matchlake.lake.registry import StoredModel

FOLDER = "trained_on"
# Turns of different games share a signature 3 times in 100,000 (simulated play); far more than that is shared games.
SHARED_SIGNATURES = 0.01


def remember(folder: Location, rows: DataFrame) -> None:
    """Kept with the model, so that it outlives the dataset and its Delta history."""
    rows.select(splits.group().alias("group"), "turn_signature").write.parquet((folder / FOLDER).uri)


def untouched(rows: DataFrame, model: StoredModel) -> DataFrame:
    """The feature rows from games that the model was not trained on.

    A game id settles it. Without one, a dataset that the model was trained on, or that repeats turns from its
    training, may hold the rest of those games anywhere in their matchups, so only other matchups are safe.
    """
    trained = rows.sparkSession.read.schema("group string, turn_signature long").parquet(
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
    groups = trained.select(F.col("group").alias("trained_group")).distinct()
    # Trained without game ids, the model knows its games by matchup alone.
    known_as = F.when(F.col("game_id").isNotNull() | is_suspect, splits.group())
    fresh = rows.join(groups, known_as == F.col("trained_group"), "left_anti")
    if sharing:
        by_turn = (
            fresh.join(signatures, "turn_signature", "left_semi")
            .select(splits.group().alias("trained_group"))
            .distinct()
        )
        fresh = fresh.join(by_turn, F.when(is_suspect, splits.group()) == F.col("trained_group"), "left_anti")
    return fresh
