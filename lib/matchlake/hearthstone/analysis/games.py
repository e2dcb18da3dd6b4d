"""The tables of games and of their decisions."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.classes import NAMES_BY_HERO
from matchlake.hearthstone.features.extraction import SIDES
from matchlake.hearthstone.tables import ACTIONS, GAME_LOGS, GAMES, SNAPSHOTS
from matchlake.lake.derived import rollup
from matchlake.lake.derived.rollup import Rollup
from matchlake.lake.lake import Lake

SECONDS_A_DAY = 86_400


def games(snapshots: DataFrame, logs: DataFrame) -> DataFrame:
    """A game counts if it has snapshots, or if its log says that it ended before the first."""
    of_snapshots = snapshots.where("game_id IS NOT NULL").selectExpr(
        *GAMES.key,
        "played_at",
        "turn",
        "decision",
        *(f"{side}.hero.hero_card_id AS {side}_hero_card_id" for side in SIDES),
    )
    of_logs = logs.withColumnsRenamed({"decision": "logged_decision", "decisions": "logged_decisions"})
    rows = of_snapshots.unionByName(of_logs.withColumn("turn", F.lit(None).cast("int")), allowMissingColumns=True)

    # Without `went_first`, two players' snapshots of a game cannot be told apart, and their labels disagree.
    decision = F.when(F.min("decision") == F.max("decision"), F.max("decision"))
    won = F.when(F.count("decision") > 0, decision).otherwise(F.max("logged_decision")) == 1
    day_in_utc = F.date_from_unix_date(F.floor(F.unix_seconds(F.min("played_at")) / SECONDS_A_DAY).cast("int"))
    by_game = rows.groupBy(GAMES.key).agg(
        F.min("played_at").alias("played_at"),
        F.coalesce(F.min("played_on"), day_in_utc).alias("played_on"),
        *(F.max(name).alias(name) for name in ("build", "mode", "format", "total_turns", "deck", "logged_decisions")),
        *(_class_name(_at_the_start(f"{side}_hero_card_id")).alias(f"{side}_class") for side in SIDES),
        won.alias("won"),
        F.coalesce(F.max("turn"), F.lit(0)).alias("turns"),
        F.count("turn").cast("int").alias("decisions"),
    )
    return by_game.where("decisions > 0 OR logged_decisions = 0").select(*GAMES.columns)


def actions(snapshots: DataFrame) -> DataFrame:
    taken = snapshots.where("game_id IS NOT NULL AND action_taken.action IS NOT NULL")
    return taken.select("*", "action_taken.*").select(*ACTIONS.columns)


def _at_the_start(name: str) -> Column:
    """Some files give a hero that is replaced in a game another id."""
    return F.min(F.struct(F.coalesce("turn", F.lit(0)), name))[name]


def _class_name(hero: Column) -> Column:
    names = F.create_map(*(F.lit(value) for pair in NAMES_BY_HERO.items() for value in pair))
    return F.coalesce(F.try_element_at(names, hero), F.concat(F.lit("Hero "), hero.cast("string")))


def has_logs(lake: Lake, dataset: str) -> bool:
    return lake.count(GAME_LOGS, dataset=dataset) > 0


def has_games(lake: Lake, dataset: str) -> bool:
    return has_logs(lake, dataset) or lake.count(SNAPSHOTS, "game_id", dataset=dataset) > 0


def has_actions(lake: Lake, dataset: str) -> bool:
    if has_logs(lake, dataset):
        return True
    if not lake.count(SNAPSHOTS, "game_id", dataset=dataset):
        return False
    # The log's statistics lack this column, so the driver reads it. For a large dataset, the executors find out.
    is_large = lake.count(SNAPSHOTS, dataset=dataset) >= rollup.LARGE_SOURCE_ROWS
    return is_large or lake.count(SNAPSHOTS, "action_taken", dataset=dataset) > 0


GAMES_ROLLUP = Rollup(GAMES, (SNAPSHOTS, GAME_LOGS), games, has_games, is_by_key=True)
ACTIONS_ROLLUP = Rollup(ACTIONS, (SNAPSHOTS,), actions, has_actions, is_row_wise=True)
