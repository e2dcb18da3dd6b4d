"""Files each match under the patch that was live when it started. OpenDota's label can lag by weeks."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.dota.patches import Calendar, version_of
from matchlake.dota.tables import MATCHES, PATCHES
from matchlake.lake.lake import Lake


def file_matches(lake: Lake, matches: DataFrame, patches: Sequence[dict[str, Any]]) -> None:
    """Give these stored matches the patch that the list of patches tells."""
    filed = matches.select(*MATCHES.key, F.col("patch").alias("label"), patch_by_date(patches).alias("patch"))
    changes = filed.where("NOT label <=> patch").localCheckpoint()
    if datasets := [row.dataset for row in changes.select("dataset").distinct().collect()]:
        lake.writer(MATCHES).update(changes, ["patch"], dataset=datasets)
        lake.derive_from(MATCHES)


def not_filed_by_hand(lake: Lake) -> DataFrame:
    """All matches, but those that the user has put under another patch than the stored list tells."""
    return lake.scan(MATCHES).where(F.col("patch").eqNullSafe(patch_by_date(lake.read_records(PATCHES))))


def patch_by_date(patches: Sequence[dict[str, Any]]) -> Column:
    """By the match's start, else its label, else its patch's id. A list that lacks either is too old to tell."""
    calendar = Calendar.of(patches)
    if not calendar.names:
        return F.col("patch")
    names, ids, starts = calendar.names, calendar.ids, calendar.starts
    released = F.size(F.filter(F.lit(starts), lambda start: start <= F.col("start_time")))
    by_date = F.get(F.lit(names), released - 1)
    by_id = F.get(F.lit(names), (F.call_function("array_position", F.lit(ids), F.col("patch_id")) - 1).cast("int"))
    label = F.coalesce("patch", by_id)
    version, version_by_date = (F.regexp_replace(name, "[a-z]$", "") for name in (label, by_date))
    is_covered = F.col("start_time") <= calendar.end
    is_unlabelled = label.isNull() & F.isnull("patch_id") & is_covered
    is_wrong = version.isin([version_of(name) for name in names]) & (version != version_by_date)
    return F.when(is_unlabelled | is_wrong, by_date).otherwise(label)
