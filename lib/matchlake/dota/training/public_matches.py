"""Public matches in training: they stay on the executors, and only sums come back."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.dota import reading
from matchlake.dota.model import skill
from matchlake.dota.model.drafts import TEAM_SIZE, hero_index, multi_hot
from matchlake.dota.model.win_model import HeroEffects, PublicPart
from matchlake.dota.ranks import ALL_RANKS, MEDALS
from matchlake.dota.selection import select_public
from matchlake.dota.training import public_fit, win_rates
from matchlake.dota.training.newton import Sums
from matchlake.dota.training.public_fit import Lineups
from matchlake.dota.training.seen import MIN_PUBLIC_MATCHES
from matchlake.lake.errors import TooLittleData
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import pack, unpack
from matchlake.lake.tables.schema import Table

log = logging.getLogger(__name__)

# The fit takes the newest patch, and earlier ones only until it has so many matches.
ENOUGH_MATCHES = 20_000
HOLDOUT_SHARE = 0.15
# The tables of win rates have the newest so many patches.
TABULATED_PATCHES = 3
LINEUP_COLUMNS = ["radiant_team", "dire_team", "radiant_win", "avg_rank_tier"]


class Fitted(NamedTuple):
    part: PublicPart
    effects: HeroEffects
    tables: dict[Table, pd.DataFrame]


def fit(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None) -> Fitted:
    """Fit on the older matches, measure on the newest, then fit on all."""
    matches = select_public(lake, datasets, patches)
    by_patch = _patches_newest_first(matches)
    if by_patch.matches.sum() < MIN_PUBLIC_MATCHES:
        raise TooLittleData(
            f"a win model needs at least {MIN_PUBLIC_MATCHES} public matches with a result, in modes such as "
            f"All Pick, and there are {by_patch.matches.sum()}; ingest or fetch more"
        )
    used = by_patch[by_patch.matches.cumsum() - by_patch.matches < ENOUGH_MATCHES]
    ids = matches.select(F.explode(F.concat("radiant_team", "dire_team"))).distinct().collect()
    heroes = np.array(sorted(hero for (hero,) in ids))
    log.info("Fitting win chances on %s public matches", f"{used.matches.sum():,}")

    rows = matches.where(F.col("patch").isin(list(used.index))).select("match_id", "patch", *LINEUP_COLUMNS).cache()
    try:
        is_older = _is_before_holdout(rows, used.matches)
        on_older = public_fit.fit(partial(total, rows.where(is_older), heroes), heroes)
        measured = public_fit.measure(partial(total, rows.where(~is_older), heroes), on_older)
        effects = public_fit.fit(partial(total, rows, heroes), heroes)
    finally:
        rows.unpersist()
    if not skill.is_shown(measured):
        effects = effects.even()

    newest = by_patch.iloc[0]
    part = PublicPart(
        datasets=list(datasets),
        last_stored_id=reading.last_public_id(lake, datasets),
        matches=int(used.matches.sum()),
        match_id=int(newest.match_id),
        start_time=None if pd.isna(newest.start_time) else int(newest.start_time),
        patch=by_patch.index[0],
        skill=measured,
    )
    return Fitted(part, effects, _tables(matches, list(by_patch.index[:TABULATED_PATCHES]), heroes))


def measure(matches: DataFrame, effects: HeroEffects) -> skill.Skill | None:
    return public_fit.measure(partial(total, matches, effects.heroes), effects)


def total(rows: DataFrame, heroes: np.ndarray, count: Callable[[Lineups], Sums]) -> Sums:
    return _sum_of_batches(rows.select(LINEUP_COLUMNS), lambda batch: count(_lineups(batch, heroes)))


def _is_before_holdout(rows: DataFrame, matches_by_patch: pd.Series) -> Column:
    """Only matches of the newest patch are held out: skill on an earlier one says nothing of it."""
    is_earlier_patch = F.col("patch") != matches_by_patch.index[0]
    share = HOLDOUT_SHARE * matches_by_patch.sum() / matches_by_patch.iloc[0]
    if share >= 1:
        return is_earlier_patch
    (last_id,) = rows.where(~is_earlier_patch).approxQuantile("match_id", [1 - share], 0.001)
    return is_earlier_patch | (F.col("match_id") <= int(last_id))


def _patches_newest_first(matches: DataFrame) -> pd.DataFrame:
    columns = {"matches": F.count("*"), "match_id": F.max("match_id"), "start_time": F.max("start_time")}
    rows = matches.groupBy("patch").agg(*columns.values()).collect()
    by_patch = pd.DataFrame(rows, columns=["patch", *columns], dtype=object).set_index("patch")
    # The negative ids of matches that came without one tell no order.
    in_time = by_patch.assign(known_id=by_patch.match_id.clip(lower=0)).sort_values(
        ["known_id", "start_time", "patch"], ascending=False
    )
    return by_patch.loc[in_time.index]


def _tables(matches: DataFrame, patches: list[str], heroes: np.ndarray) -> dict[Table, pd.DataFrame]:
    def count_by_group(batch: pa.RecordBatch) -> Sums:
        sums = {}
        for (patch, medal), rows in pa.table(batch).select(["patch", "medal"]).to_pandas().groupby(["patch", "medal"]):
            lineups = _lineups(batch.take(rows.index.to_numpy()), heroes)
            sums[f"{patch} {medal}"] = win_rates.count(lineups.radiant, lineups.dire, lineups.radiant_win)
        return sums

    medal = F.coalesce(F.floor(F.col("avg_rank_tier") / 10), F.lit(0)).alias("medal")
    rows = matches.where(F.col("patch").isin(patches)).select("patch", medal, *LINEUP_COLUMNS)
    by_group: dict[tuple[str, str], np.ndarray] = {}
    for group, counts in _sum_of_batches(rows, count_by_group).items():
        patch, _, number = group.rpartition(" ")
        by_group[patch, ALL_RANKS] = by_group.get((patch, ALL_RANKS), 0) + counts
        if int(number) in MEDALS:
            by_group[patch, MEDALS[int(number)]] = counts
    return win_rates.of_public_matches(by_group, heroes)


def _sum_of_batches(rows: DataFrame, count: Callable[[pa.RecordBatch], Sums]) -> Sums:
    def sum_of_task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        sums = _added(count(batch) for batch in batches if len(batch))
        yield pa.record_batch({"sums": [pack(sums)]})

    tasks = 2 * rows.sparkSession.sparkContext.defaultParallelism
    return _added(unpack(row.sums) for row in rows.coalesce(tasks).mapInArrow(sum_of_task, "sums binary").collect())


def _added(parts: Iterable[Sums]) -> Sums:
    sums: Sums = {}
    for part in parts:
        for name, values in part.items():
            sums[name] = sums.get(name, 0) + values.astype(float)
    return sums


def _lineups(batch: pa.RecordBatch, heroes: np.ndarray) -> Lineups:
    radiant, dire = (
        multi_hot(hero_index(heroes, batch[name].flatten().to_numpy().reshape(-1, TEAM_SIZE)), len(heroes))
        for name in ("radiant_team", "dire_team")
    )
    won, rank_tier = (batch[name].to_numpy(zero_copy_only=False) for name in ("radiant_win", "avg_rank_tier"))
    return Lineups(radiant, dire, won.astype(np.float32), rank_tier.astype(float))
