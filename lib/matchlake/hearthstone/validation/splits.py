"""Splits that keep each game on one side."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.encoder import HERO_COLUMNS
from matchlake.lake.errors import TooLittleData
from matchlake.lake.spark.frames import collect

Split = Literal["games", "rows"]
FOLDS = (0.2,) * 5
# The paper's A, then its B in four parts, then its C.
A_B_C = (0.75, *(0.05,) * 5)
LEAST_ROWS = 200
# Up to this many groups are dealt out by size; beyond it, chance evens them out.
MOST_DEALT_GROUPS = 500


def matchup() -> Column:
    """The pair of heroes; unordered, since both players may record a game."""
    return F.concat_ws("-", F.lit("matchup"), F.least(*HERO_COLUMNS), F.greatest(*HERO_COLUMNS))


def group() -> Column:
    """What a game never crosses."""
    return F.coalesce("game_id", matchup())


def chance(*columns: Column | str, seed: int) -> Column:
    """A number from 0 to 1 that depends only on the columns and the seed."""
    return F.pmod(F.xxhash64(*columns, F.lit(seed)), F.lit(2**40)) / 2**40


def is_withheld() -> Column:
    """The fifth of all groups that scheduled training never uses, so that any two of its models can be compared."""
    return chance(group(), seed=-1) < 0.2


def split(labelled: DataFrame, shares: Sequence[float], by: Split, seed: int) -> tuple[DataFrame, int]:
    """The rows with their `group`, `part` and `rank` (for sampling), and how many there are."""
    # If some rows lack a game id, they may be of any game of their matchup.
    unit = group() if labelled.where("game_id IS NULL").isEmpty() else matchup()
    rows = labelled.withColumns({"group": unit, "rank": chance("dataset", "gamestate_id", seed=seed)})
    sizes = rows.groupBy("group").agg(F.count("*").alias("size"), F.sum("decision").alias("wins"))
    some = F.slice(F.collect_list(F.struct("group", "size")), 1, MOST_DEALT_GROUPS + 1)
    count, wins, groups = collect(sizes.agg(F.sum("size"), F.sum("wins"), some)).fillna(0).iloc[0]
    if count < LEAST_ROWS:
        raise TooLittleData(
            f"training needs at least {LEAST_ROWS} labelled snapshots, and there are {count:,.0f}; "
            "ingest more, or their labels"
        )
    if wins in (0, count):
        raise TooLittleData(f"every labelled snapshot is a {'win' if wins else 'loss'}; training needs both outcomes")
    least_groups = 2 * len(shares) if max(shares) > 0.5 else len(shares)
    if by == "games" and len(groups) < least_groups:
        raise TooLittleData(
            f"the snapshots come from only {len(groups)} game(s) or matchup(s), "
            f"and an honest split needs {least_groups}; "
            "ingest games of more heroes, or give each record its game_id"
        )
    if by == "games" and len(groups) <= MOST_DEALT_GROUPS:
        parts = deal({entry["group"]: entry["size"] for entry in groups}, shares, seed)
        part = F.create_map(*(F.lit(value) for pair in parts.items() for value in pair))[F.col("group")]
    else:
        drawn = chance(*(["group"] if by == "games" else ["dataset", "gamestate_id"]), seed=seed + 1)
        part = sum(((drawn >= float(edge)).cast("int") for edge in np.cumsum(shares)[:-1]), F.lit(0))
    return rows.withColumn("part", part), int(count)


def deal(sizes: dict[str, int], shares: Sequence[float], seed: int) -> dict[str, int]:
    """Each group in turn, in random order, goes to the part that is furthest below its share."""
    names = sorted(sizes)
    filled, parts = np.zeros(len(shares)), {}
    for index in np.random.default_rng(seed).permutation(len(names)):
        parts[names[index]] = part = int(np.argmin(filled / shares))
        filled[part] += sizes[names[index]]
    return parts
