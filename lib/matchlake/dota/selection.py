"""Which matches a command works on."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from matchlake.dota.matches import patch_name
from matchlake.dota.tables import MATCHES
from matchlake.lake.errors import UsageError
from matchlake.lake.tables import Lake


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
