"""Tells which rows a model may have learnt from, under whatever name they were ingested."""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from matchlake.hearthstone.features.encoder import HERO_COLUMNS
from matchlake.hearthstone.validation import splits
from matchlake.lake.location import Location
from matchlake.lake.models.registry import StoredModel

FOLDER = "trained_on"
KEYS_SCHEMA = "game_id string, matchup string, turn_signature long"
ROWS_FOLDER = "stored_rows"
ROWS_SCHEMA = "dataset string, gamestate_id long, decision int"
# Turns of different games share a signature 3 times in 100,000 (simulated play); far more than that is shared games.
MAX_REPEATED_SHARE = 0.01


def save_training_keys(folder: Location, rows: DataFrame) -> None:
    """Record the games and the turns that a model was trained on, in its folder, so as to outlive the dataset."""
    games = rows.select("game_id", *HERO_COLUMNS).distinct().select("game_id", splits.matchup().alias("matchup"))
    turns = rows.select("turn_signature").dropna().distinct()
    games.unionByName(turns, allowMissingColumns=True).write.parquet((folder / FOLDER).spark_uri)


def save_stored_rows(folder: Location, features: DataFrame) -> None:
    """Record which rows there were at training, and their labels. Delta's version tells that only until a vacuum."""
    features.select("dataset", "gamestate_id", "decision").write.parquet((folder / ROWS_FOLDER).spark_uri)


def stored_rows(spark: SparkSession, model: StoredModel) -> DataFrame | None:
    """A model from an earlier lake format does not say."""
    folder = model.folder / ROWS_FOLDER
    return spark.read.schema(ROWS_SCHEMA).parquet(folder.spark_glob) if folder.exists() else None


def exclude_training_games(rows: DataFrame, model: StoredModel, came_later: bool = False) -> DataFrame:
    """The feature rows from games that the model was not trained on.

    A game id settles it. Without one, a dataset that the model was trained on, or that repeats turns from its
    training, may hold the rest of those games anywhere in their matchups, so only other matchups are safe. Rows that
    `came_later` than the model are in doubt only if they repeat its turns.
    """
    training_keys = rows.sparkSession.read.schema(KEYS_SCHEMA).parquet((model.folder / FOLDER).spark_glob)
    signatures = training_keys.select("turn_signature").dropna()
    overlapping = datasets_repeating(rows, signatures)
    is_suspect = F.col("dataset").isin(overlapping if came_later else overlapping + model.manifest["datasets"])
    rows = _exclude_by_id_or_matchup(rows, training_keys, is_suspect)
    if overlapping:  # The same games may have been given other ids.
        rows = _exclude_by_signature(rows, signatures, is_suspect)
    return rows


def datasets_repeating(rows: DataFrame, signatures: DataFrame) -> list[str]:
    """The datasets that have more of these turn signatures than coincidence explains."""
    signed = rows.where("turn_signature IS NOT NULL").select("dataset", "turn_signature")
    repeated = signed.join(signatures, "turn_signature", "left_semi")
    # One union, so that one Spark job makes both counts.
    repeated_ones = repeated.select("dataset", F.lit(1).alias("repeated"), F.lit(0).alias("signed"))
    signed_ones = signed.select("dataset", F.lit(0).alias("repeated"), F.lit(1).alias("signed"))
    totals = repeated_ones.union(signed_ones).groupBy("dataset").sum("repeated", "signed").collect()
    return [dataset for dataset, repeats, total in totals if repeats > max(2, MAX_REPEATED_SHARE * total)]


def _exclude_by_id_or_matchup(rows: DataFrame, training_keys: DataFrame, is_suspect: Column) -> DataFrame:
    games = training_keys.where("matchup IS NOT NULL").select(F.col("game_id").alias("trained_id"), "matchup")
    games = games.distinct().localCheckpoint()  # Older models have a row for each snapshot.
    matchups = games.select("matchup").distinct()
    games_without_id = games.where(F.col("trained_id").isNull())
    same_matchup = splits.matchup() == F.col("matchup")
    same_id = F.col("game_id") == F.col("trained_id")
    lacks_id = F.col("game_id").isNull()
    # As separate equi-joins: one join on the matchup alone would pair each row with thousands of games.
    rows = rows.join(games, same_matchup & same_id, "left_anti")
    rows = rows.join(matchups, same_matchup & lacks_id & is_suspect, "left_anti")
    return rows.join(games_without_id, same_matchup & is_suspect, "left_anti")


def _exclude_by_signature(rows: DataFrame, signatures: DataFrame, is_suspect: Column) -> DataFrame:
    """Leave out each whole group that repeats a turn from the training."""
    repeated = rows.join(signatures, "turn_signature", "left_semi")
    seen_groups = repeated.select(splits.group().alias("seen_group")).distinct()
    return rows.join(seen_groups, is_suspect & (splits.group() == F.col("seen_group")), "left_anti")
