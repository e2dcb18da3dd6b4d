"""Choosing the matches that a command works on, in Spark."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from matchlake.dota import reading
from matchlake.dota.patch_dates import patch_by_date
from matchlake.dota.patches import patch_name
from matchlake.dota.tables import MATCHES, PATCHES, PUBLIC_MATCHES
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.tables.schema import Table

# All Pick, ranked or not, Captains Mode, Random Draft, Single Draft, All Random and Captains Draft. In others, such as
# Turbo and Ability Draft, heroes are not the same.
USUAL_GAME_MODES = (1, 22, 2, 3, 4, 5, 16)


def select(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None = None) -> DataFrame:
    """The drafts of these datasets and patches."""
    lake.require(MATCHES, datasets)
    require_patches(lake, datasets, patches)
    return _once_each(_of_patches(lake.scan(MATCHES, dataset=list(datasets)), patches), datasets)


def select_public(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None = None) -> DataFrame:
    """The public matches of these datasets and patches that have a result, and were played in a usual mode."""
    matches = lake.scan(PUBLIC_MATCHES, dataset=list(datasets))
    matches = matches.withColumn("patch", F.coalesce(patch_by_date(lake.read_records(PATCHES)), F.lit("")))
    is_usual = F.isnull("game_mode") | F.col("game_mode").isin(list(USUAL_GAME_MODES))
    # Ingest stores no other line-ups, but a user's edit may.
    is_whole = " AND ".join(
        f"size({team}) = 5 AND forall({team}, id -> id > 0)" for team in ("radiant_team", "dire_team")
    )
    usable = matches.where(is_usual).where(is_whole).where("radiant_win IS NOT NULL")
    return _once_each(_of_patches(usable, patches), datasets)


def split_by_kind(
    lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None = None
) -> tuple[list[str], list[str]]:
    """Those that have drafts, and those that have public matches. A dataset that has neither is an error."""
    with_drafts, with_public = (holding(lake, table, datasets) for table in (MATCHES, PUBLIC_MATCHES))
    for dataset in datasets:
        if dataset not in with_drafts + with_public:
            known = ", ".join(sorted(lake.open(MATCHES).datasets() | lake.open(PUBLIC_MATCHES).datasets())) or "none"
            raise UsageError(f"there is no dataset {dataset!r} of Dota matches (there are: {known}); ingest it first")
    if not with_public:  # Their patches go by their dates, which takes Spark to tell.
        require_patches(lake, with_drafts, patches)
    return with_drafts, with_public


def require_patches(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None) -> None:
    if patches:
        reading.require_patches(patches, reading.stored_patches(lake, datasets), ", ".join(datasets))


def holding(lake: Lake, table: Table, datasets: Sequence[str]) -> list[str]:
    return [dataset for dataset in dict.fromkeys(datasets) if lake.count(table, dataset=dataset)]


def title(datasets: Sequence[str], patches: Sequence[str] | None = None) -> str:
    """A selection's name in messages and tables, such as `pro (7.35, 7.36)`."""
    dataset_names = ", ".join(datasets)
    if not patches:
        return dataset_names
    patch_names = ", ".join(patch_name(patch) for patch in patches)
    return f"{dataset_names} ({patch_names})"


def _of_patches(matches: DataFrame, patches: Sequence[str] | None) -> DataFrame:
    return matches.where(F.col("patch").isin([patch_name(patch) for patch in patches])) if patches else matches


def _once_each(matches: DataFrame, datasets: Sequence[str]) -> DataFrame:
    """Several of the datasets may hold one match."""
    if len(set(datasets)) == 1:
        return matches
    copy_number = F.row_number().over(Window.partitionBy("match_id").orderBy("dataset"))
    return matches.withColumn("copy", copy_number).where("copy = 1").drop("copy")
