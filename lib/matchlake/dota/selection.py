"""Choosing the matches that a command works on, and collecting them to the driver as arrays."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from matchlake.dota.model.drafts import PADDING, UNKNOWN_TEAM, Drafts
from matchlake.dota.patches import patch_name
from matchlake.dota.tables import MATCHES
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.spark.frames import collect_few

# Older matches than these add nothing that we could measure, and the cap bounds the driver's memory.
MAX_MATCHES = 50_000


def select(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None = None) -> DataFrame:
    """The matches of these datasets and patches. A match that several of the datasets hold comes once."""
    lake.require(MATCHES, datasets)
    matches = lake.scan(MATCHES, dataset=list(datasets))
    if patches:
        wanted = [patch_name(patch) for patch in patches]
        _require_patches(matches, wanted, datasets)
        matches = matches.where(F.col("patch").isin(wanted))
    if len(set(datasets)) == 1:
        return matches
    copy_number = F.row_number().over(Window.partitionBy("match_id").orderBy("dataset"))
    return matches.withColumn("copy", copy_number).where("copy = 1").drop("copy")


def title(datasets: Sequence[str], patches: Sequence[str] | None = None) -> str:
    """A selection's name in messages and tables, such as `pro (7.35, 7.36)`."""
    dataset_names = ", ".join(datasets)
    if not patches:
        return dataset_names
    patch_names = ", ".join(patch_name(patch) for patch in patches)
    return f"{dataset_names} ({patch_names})"


def collect_drafts(matches: DataFrame) -> Drafts:
    """The newest matches as compact arrays, oldest first."""
    # A match that came without an id has a negative one. Such matches count as oldest, in file order.
    newest_first = [F.greatest("match_id", F.lit(0)).desc(), F.col("source").desc(), F.col("position").desc()]
    newest = matches.orderBy(*newest_first).limit(MAX_MATCHES)
    rows = newest.select(
        "match_id",
        F.coalesce("patch", F.lit("")).alias("patch"),
        F.col("radiant_win").cast("float"),
        F.coalesce("radiant_team_id", F.lit(UNKNOWN_TEAM)).alias("radiant"),
        F.coalesce("dire_team_id", F.lit(UNKNOWN_TEAM)).alias("dire"),
        F.transform("picks_bans", _packed_step).alias("steps"),
    )
    return drafts_of(collect_few(rows))[::-1]


def drafts_of(rows: pa.Table) -> Drafts:
    """Unpack the rows that `collect_drafts` selects, and pad the drafts to one length."""
    steps = rows["steps"].combine_chunks()
    lengths = steps.value_lengths().to_numpy()
    is_step = np.arange(lengths.max(initial=0)) < lengths[:, None]
    packed = np.zeros(is_step.shape, np.int32)
    packed[is_step] = steps.flatten().to_numpy()
    return Drafts(
        match_id=rows["match_id"].to_numpy(),
        patch=rows["patch"].to_numpy(),
        radiant_win=rows["radiant_win"].to_numpy(),
        teams=np.column_stack([rows["radiant"].to_numpy(), rows["dire"].to_numpy()]),
        hero=np.where(is_step, packed // 4, PADDING),
        side=np.where(is_step, packed // 2 % 2, PADDING),
        is_pick=packed % 2 == 1,
    )


def _packed_step(step: Column) -> Column:
    """A step as one integer, which is cheaper to collect than a struct. Its low two bits are the side and is_pick."""
    return step.hero_id * 4 + step.team * 2 + step.is_pick.cast("int")


def _require_patches(matches: DataFrame, wanted: list[str], datasets: Sequence[str]) -> None:
    present = sorted(row.patch for row in matches.select("patch").distinct().dropna().collect())
    for patch in wanted:
        if patch not in present:
            listing = ", ".join(present) or "none"
            raise UsageError(f"{', '.join(datasets)} has no match of patch {patch} (it has: {listing})")
