"""The labelled rows, and grouped splits of them that keep each game on one side."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.encoder import HERO_COLUMNS
from matchlake.hearthstone.tables import FEATURES, SNAPSHOTS
from matchlake.lake.errors import TooLittleData
from matchlake.lake.lake import Lake

# A split by rows is the paper's. It leaks: a game's snapshots share one label.
Split = Literal["games", "rows"]
# A split has numbered parts, each with a share of the rows. These are the folds of cross-validation.
FOLD_SHARES = (0.2, 0.2, 0.2, 0.2, 0.2)
# Where games have times, the newest are held out once more, as a further fold that overlaps those.
NEWEST_FOLD = len(FOLD_SHARES)
NEWEST_SHARE = 0.2
# The paper's A, then its B in four parts, then its C.
PAPER_SHARES = (0.75, 0.05, 0.05, 0.05, 0.05, 0.05)
MIN_ROWS = 200
# What training needs to know of a row of a split, beside its features.
SPLIT_COLUMNS = ("dataset", "gamestate_id", "game_id", "game_step", "decision", "group", "part", "sample_key")
# Up to this many groups are balanced over the parts by size. With more, a hash balances them well enough.
MAX_BALANCED_GROUPS = 500


def labelled_rows(lake: Lake, datasets: Sequence[str]) -> DataFrame:
    """The rows of `hearthstone.features` in these datasets whose outcome is known."""
    lake.require(SNAPSHOTS, datasets)
    return lake.scan(FEATURES, addresses=True, dataset=list(datasets)).where("decision IS NOT NULL")


def matchup() -> Column:
    """The pair of heroes; unordered, since both players may record a game."""
    return F.concat_ws("-", F.lit("matchup"), F.least(*HERO_COLUMNS), F.greatest(*HERO_COLUMNS))


def group() -> Column:
    """A key that all the rows of a game share: its id, or without one its matchup."""
    return F.coalesce("game_id", matchup())


def is_ordered() -> Column:
    """Whether a row has a known place in a known game."""
    return F.col("game_id").isNotNull() & F.col("game_step").isNotNull()


def uniform_hash(*columns: Column | str, seed: int) -> Column:
    """A number from 0 to 1 that depends only on the columns and the seed."""
    return F.pmod(F.xxhash64(*columns, F.lit(seed)), F.lit(2**40)) / 2**40


def is_comparison_holdout() -> Column:
    """The fifth of all groups that scheduled training never uses, so that any two of its models can be compared."""
    return uniform_hash(group(), seed=-1) < 0.2


def split(
    labelled: DataFrame, shares: Sequence[float], by: Split, seed: int, by_matchup: Sequence[str]
) -> tuple[DataFrame, int]:
    """Split the rows into parts with these shares: by game, but by matchup in those datasets. Also gives their count.

    They gain `group`, `part` and `sample_key`. The last is uniform, so `sample_key < 0.1` is a repeatable 10% sample.
    """
    group_key = F.when(F.col("dataset").isin(list(by_matchup)), matchup()).otherwise(group())
    rows = labelled.withColumns({"group": group_key, "sample_key": uniform_hash("dataset", "gamestate_id", seed=seed)})
    row_count, win_count, group_sizes = _count_rows(rows)
    _require_enough_rows(row_count, win_count)

    if by == "rows":
        part = _part_by_hash(["dataset", "gamestate_id"], shares, seed)
    elif len(group_sizes) > MAX_BALANCED_GROUPS:
        part = _part_by_hash(["group"], shares, seed)
    else:
        _require_enough_groups(len(group_sizes), shares)
        part = _part_by_lookup(balance_groups(group_sizes, shares, seed))
    return rows.withColumn("part", part), row_count


def balance_groups(sizes: dict[str, int], shares: Sequence[float], seed: int) -> dict[str, int]:
    """Give each group a part: in random order, each goes to the part that is furthest below its share."""
    names = sorted(sizes)
    part_sizes = np.zeros(len(shares))
    parts = {}
    for index in np.random.default_rng(seed).permutation(len(names)):
        name = names[index]
        part = int(np.argmin(part_sizes / shares))
        parts[name] = part
        part_sizes[part] += sizes[name]
    return parts


def _count_rows(rows: DataFrame) -> tuple[int, int, dict[str, int]]:
    """The number of rows, the number of wins, and the groups' sizes: of one more group at most than can be balanced."""
    groups = rows.groupBy("group").agg(F.count("*").alias("size"), F.sum("decision").alias("wins"))
    first_groups = groups.limit(MAX_BALANCED_GROUPS + 1).collect()
    row_count, win_count = sum(group["size"] for group in first_groups), sum(group.wins for group in first_groups)
    if len(first_groups) > MAX_BALANCED_GROUPS:
        row_count, win_count = rows.agg(F.count("*"), F.sum("decision")).collect()[0]
    return row_count, win_count, {group.group: group["size"] for group in first_groups}


def _require_enough_rows(row_count: int, win_count: int) -> None:
    if row_count < MIN_ROWS:
        raise TooLittleData(
            f"training needs at least {MIN_ROWS} labelled snapshots, and there are {row_count:,}; "
            "ingest more, or their labels"
        )
    if win_count in (0, row_count):
        outcome = "win" if win_count else "loss"
        raise TooLittleData(f"every labelled snapshot is a {outcome}; training needs both outcomes")


def _require_enough_groups(group_count: int, shares: Sequence[float]) -> None:
    # A part that is most of the data is split again, for tuning, so it needs several groups.
    min_groups = 2 * len(shares) if max(shares) > 0.5 else len(shares)
    if group_count < min_groups:
        raise TooLittleData(
            f"the snapshots come from only {group_count} game(s) or matchup(s), "
            f"and an honest split needs {min_groups}; "
            "ingest games of more heroes, or give each record its game_id"
        )


def _part_by_hash(columns: Sequence[str], shares: Sequence[float], seed: int) -> Column:
    # Another seed than `sample_key`'s, or a sample would come from the first part alone.
    position = uniform_hash(*columns, seed=seed + 1)
    part = F.lit(0)
    for boundary in np.cumsum(shares)[:-1]:
        part = part + (position >= float(boundary)).cast("int")
    return part


def _part_by_lookup(parts: dict[str, int]) -> Column:
    keys_and_values = []
    for name, part in parts.items():
        keys_and_values += [F.lit(name), F.lit(part)]
    return F.create_map(*keys_and_values)[F.col("group")]
