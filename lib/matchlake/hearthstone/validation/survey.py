"""What the labelled rows tell of their games: which they are, in what order their rows come, and when they were."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.validation import leakage
from matchlake.hearthstone.validation.splits import NEWEST_SHARE, SPLIT_COLUMNS, is_ordered
from matchlake.lake.tables.batches import regroup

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
    by_matchup = [row.dataset for row in datasets if row.with_id < row.rows]
    lacks_ids = F.col("dataset").isin(by_matchup)
    if 0 < len(by_matchup) < len(datasets) and _share_games(labelled.where(lacks_ids), labelled.where(~lacks_ids)):
        by_matchup = [row.dataset for row in datasets]
    rows = {row.dataset: row.rows for row in sorted(datasets)}
    has_order, has_times = any(row.has_order for row in datasets), any(row.with_time for row in datasets)
    return Survey(rows, sorted(by_matchup), has_order, has_times)


def with_newest_marked(rows: DataFrame, focus: str | None) -> DataFrame | None:
    """The rows, with `is_newest` for all those of the newest games. None if too few games have different times.

    With a focus, it is that dataset's newest fifth, and what the others have of the same time.
    """
    in_focus = F.max(F.col("dataset") == focus) if focus else F.lit(True)
    starts = rows.groupBy("game_id").agg(F.min(F.unix_seconds("played_at")).alias("start"), in_focus.alias("in_focus"))
    starts = starts.dropna()
    figures = [F.count("*"), F.min("start"), F.percentile_approx("start", 1 - NEWEST_SHARE)]
    count, first, cut = starts.where("in_focus").agg(*figures).collect()[0]
    if count * NEWEST_SHARE < MIN_NEWEST_GAMES or cut == first:
        return None
    newest = starts.where(F.col("start") >= cut).select("game_id", F.lit(True).alias("is_newest"))
    marked = rows.join(newest, "game_id", "left").fillna({"is_newest": False})
    return regroup(marked, [*SPLIT_COLUMNS, "is_newest"])


def _share_games(some: DataFrame, others: DataFrame) -> bool:
    """Either side may be far the smaller, so each is searched for the other's turns."""
    if not some.select("game_id").join(others.select("game_id"), "game_id", "left_semi").isEmpty():
        return True
    both_ways = ((some, others), (others, some))
    return any(leakage.datasets_repeating(rows, other.select("turn_signature").dropna()) for rows, other in both_ways)
