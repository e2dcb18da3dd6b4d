"""Win rates by matchup and by card, with intervals."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from matchlake.hearthstone.analysis.games import has_games, has_logs
from matchlake.hearthstone.tables import ACTIONS, CARD_STATS, CURRENT_PREDICTIONS, GAME_CARDS, GAMES, MATCHUPS
from matchlake.lake.derived.rollup import Rollup
from matchlake.quality.sequential import ORDINARY_Z

# With fewer games, a row ranks behind all others: five wins in five have a higher lower bound than most real cards.
MIN_RANKED_GAMES = 30
PARTS = ("kept", "drawn", "played")


def matchups(games: DataFrame) -> DataFrame:
    counted = games.where("won IS NOT NULL").groupBy(MATCHUPS.key).agg(*_counts("", F.lit(True)))
    return _ranked(counted.withColumns(_rates("")), "", MATCHUPS.key).select(*MATCHUPS.columns)


def card_stats(game_cards: DataFrame, games: DataFrame, actions: DataFrame, predictions: DataFrame) -> DataFrame:
    counts = [*_counts("", F.lit(True)), F.count_if(F.col("offered") > 0).alias("offered_games")]
    rates = _rates("")
    for part in PARTS:
        counts += _counts(f"{part}_", F.col(part) > 0)
        rates |= _rates(f"{part}_")
    stats = game_cards.where("won IS NOT NULL").groupBy(CARD_STATS.key).agg(*counts).withColumns(rates)
    stats = stats.join(_changes_when_played(games, actions, predictions), CARD_STATS.key, "left")
    return _ranked(stats, "drawn_", CARD_STATS.key).select(*CARD_STATS.columns)


def _changes_when_played(games: DataFrame, actions: DataFrame, predictions: DataFrame) -> DataFrame:
    """By class and card, the mean change in win probability from a play to the next decision of its turn."""
    scored = actions.join(predictions, ["dataset", "gamestate_id"], "inner")
    in_turn = Window.partitionBy(*GAMES.key, "turn").orderBy("game_step")
    is_followed = F.lead("game_step").over(in_turn) == F.col("game_step") + 1
    change = F.when(is_followed, F.lead("win_probability").over(in_turn) - F.col("win_probability"))
    plays = scored.withColumn("change", change).where("action = 'play' AND change IS NOT NULL")
    plays = plays.withColumnRenamed("card", "name").join(games.select(*GAMES.key, "player_class"), GAMES.key, "inner")
    margin = ORDINARY_Z * F.stddev("change") / F.sqrt(F.count("*"))
    return plays.groupBy(CARD_STATS.key).agg(
        F.count("*").alias("scored_plays"),
        F.avg("change").alias("played_change"),
        (F.avg("change") - margin).alias("played_change_low"),
        (F.avg("change") + margin).alias("played_change_high"),
        F.max("model_id").alias("model_id"),
    )


def _counts(prefix: str, counts: Column) -> list[Column]:
    return [F.count_if(counts).alias(f"{prefix}games"), F.count_if(counts & F.col("won")).alias(f"{prefix}wins")]


def _rates(prefix: str) -> dict[str, Column]:
    """The win rate and its 95% Wilson interval; null without games."""
    games, wins = F.nullif(F.col(f"{prefix}games"), F.lit(0)), F.col(f"{prefix}wins")
    centre = (wins + ORDINARY_Z**2 / 2) / (games + ORDINARY_Z**2)
    margin = ORDINARY_Z * F.sqrt(wins * (games - wins) / games + ORDINARY_Z**2 / 4) / (games + ORDINARY_Z**2)
    name = f"{prefix}win_rate"
    return {name: wins / games, f"{name}_low": centre - margin, f"{name}_high": centre + margin}


def _ranked(rows: DataFrame, prefix: str, key: list[str]) -> DataFrame:
    has_enough = F.col(f"{prefix}games") >= MIN_RANKED_GAMES
    best_first = Window.partitionBy("dataset").orderBy(has_enough.desc(), F.desc(f"{prefix}win_rate_low"), *key)
    return rows.withColumn("rank", F.row_number().over(best_first))


MATCHUPS_ROLLUP = Rollup(MATCHUPS, (GAMES,), matchups, has_games)
CARD_STATS_ROLLUP = Rollup(CARD_STATS, (GAME_CARDS, GAMES, ACTIONS, CURRENT_PREDICTIONS), card_stats, has_logs)
