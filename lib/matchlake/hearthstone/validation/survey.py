"""What the labelled rows tell of their games: which they are, in what order their rows come, and when they were."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.validation import leakage
from matchlake.hearthstone.validation.splits import NEWEST_SHARE, is_ordered

# The newest games are measured apart only if they are about so many.
MIN_NEWEST_GAMES = 20


@dataclass(frozen=True)
class Survey:
    # By dataset.
    rows: dict[str, int]
    # The datasets in which a row may be of any game of its matchup, so that only matchups can be held out.
    by_matchup: list[str]
    # Whether any row has its order in its game, and whether any has a time.
    has_order: bool
    has_times: bool

    def grouping(self) -> dict[str, str]:
        """What is held out whole, by dataset."""
        return {dataset: "matchups" if dataset in self.by_matchup else "games" for dataset in self.rows}


def survey(labelled: DataFrame) -> Survey:
    datasets = (
        labelled.groupBy("dataset")
        .agg(
            F.count("*").alias("rows"),
            F.count("game_id").alias("with_id"),
            F.count("played_at").alias("with_time"),
            F.max(is_ordered()).alias("has_order"),
        )
        .collect()
    )
    lacking_ids = [row.dataset for row in datasets if row.with_id < row.rows]
    by_matchup = set(lacking_ids)
    if 0 < len(lacking_ids) < len(datasets):
        by_matchup |= _sharing_games(labelled, lacking_ids)
    rows = {row.dataset: row.rows for row in sorted(datasets)}
    has_order, has_times = any(row.has_order for row in datasets), any(row.with_time for row in datasets)
    return Survey(rows, sorted(by_matchup), has_order, has_times)


def start_of_newest(labelled: DataFrame) -> int | None:
    """The second since 1970 from which on the games are the newest. None if too few have times, or different ones."""
    starts = labelled.groupBy("game_id").agg(F.min(F.unix_seconds("played_at")).alias("start")).dropna()
    count, first, cut = starts.agg(
        F.count("*"), F.min("start"), F.percentile_approx("start", 1 - NEWEST_SHARE)
    ).collect()[0]
    return cut if count * NEWEST_SHARE >= MIN_NEWEST_GAMES and cut > first else None


def _sharing_games(labelled: DataFrame, lacking_ids: list[str]) -> set[str]:
    """The other datasets that seem to have games of these. Either side may be far the smaller, so both are tried."""
    lacks_ids = F.col("dataset").isin(lacking_ids)
    without, others = labelled.where(lacks_ids), labelled.where(~lacks_ids)
    if leakage.datasets_repeating(without, others.select("turn_signature").dropna()):
        return {row.dataset for row in others.select("dataset").distinct().collect()}
    return set(leakage.datasets_repeating(others, without.select("turn_signature").dropna()))
