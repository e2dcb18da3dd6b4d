"""Which matches a command works on."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from matchlake.dota.ingest.matches import patch_name
from matchlake.dota.model.drafts import NO_ENTRY, Drafts
from matchlake.dota.tables import MATCHES
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.spark.frames import collect_arrow

# Older matches than these add nothing that we could measure, and the cap bounds the driver's memory.
MOST_MATCHES = 50_000


def select(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None = None) -> DataFrame:
    """Each match once, though several of the datasets may hold it."""
    lake.require(MATCHES, datasets)
    matches = lake.read(MATCHES, dataset=list(datasets))
    if patches:
        wanted = [patch_name(patch) for patch in patches]
        known = sorted(row.patch for row in matches.select("patch").distinct().dropna().collect())
        if missing := [patch for patch in wanted if patch not in known]:
            raise UsageError(
                f"{', '.join(datasets)} has no match of patch {missing[0]} (it has: {', '.join(known) or 'none'})"
            )
        matches = matches.where(F.col("patch").isin(wanted))
    if len(set(datasets)) == 1:
        return matches
    copy = F.row_number().over(Window.partitionBy("match_id").orderBy("dataset"))
    return matches.withColumn("copy", copy).where("copy = 1").drop("copy")


def title(datasets: Sequence[str], patches: Sequence[str] | None = None) -> str:
    return ", ".join(datasets) + (f" ({', '.join(map(patch_name, patches))})" if patches else "")


def collect_drafts(matches: DataFrame) -> Drafts:
    """The newest matches as compact arrays, oldest first. Those without an id count as oldest, in file order."""
    time = [F.greatest("match_id", F.lit(0)), F.col("source"), F.col("position")]
    newest = matches.orderBy(*(column.desc() for column in time)).limit(MOST_MATCHES)
    teams = [F.coalesce(f"{side}_team_id", F.lit(0)).alias(side) for side in ("radiant", "dire")]
    entries = F.transform("picks_bans", lambda entry: entry.hero_id * 4 + entry.team * 2 + entry.is_pick.cast("int"))
    patch, result = F.coalesce("patch", F.lit("")).alias("patch"), F.col("radiant_win").cast("float")
    return drafts_of(collect_arrow(newest.select("match_id", patch, result, *teams, entries.alias("entries"))))[::-1]


def drafts_of(rows: pa.Table) -> Drafts:
    entries = rows["entries"].combine_chunks()
    lengths = entries.value_lengths().to_numpy()
    is_entry = np.arange(lengths.max(initial=0)) < lengths[:, None]
    packed = np.zeros(is_entry.shape, np.int32)
    packed[is_entry] = entries.flatten().to_numpy()
    hero, side = (np.where(is_entry, values, NO_ENTRY) for values in (packed // 4, packed // 2 % 2))
    teams = np.column_stack([rows["radiant"].to_numpy(), rows["dire"].to_numpy()])
    match_id, patch, radiant_win = (rows[name].to_numpy() for name in ("match_id", "patch", "radiant_win"))
    return Drafts(match_id, patch, radiant_win, teams, hero, side, packed % 2 == 1)
