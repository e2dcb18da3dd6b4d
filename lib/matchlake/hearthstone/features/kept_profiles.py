"""The profile of a whole dataset. That of a large one is kept, so that the next check counts only what was added."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.hearthstone.features.own import OwnFeature
from matchlake.hearthstone.features.profiling import profile_of, sampling_interval
from matchlake.hearthstone.tables import FEATURES
from matchlake.lake.derived.changes import changes_since
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.tables.files import DataFile
from matchlake.lake.tables.reader import scan_files
from matchlake.lake.tables.version import TableVersion
from matchlake.quality.profile import KEY, Profile, items

# A smaller dataset is as quickly counted again.
MIN_ROWS = 200_000


def profile_of_datasets(
    lake: Lake, datasets: Sequence[str], known: Collection[str] | None, own_features: Sequence[OwnFeature]
) -> Profile:
    """`profile_of` all their rows. Call it within a run."""
    rows = lake.count(FEATURES, dataset=list(datasets))
    stored = lake.open(FEATURES)
    # Her features follow her code, which may have changed.
    if rows < MIN_ROWS or len(datasets) > 1 or own_features or not stored.is_plain():
        return profile_of(lake, lake.scan(FEATURES, addresses=True, dataset=list(datasets)), rows, known, own_features)

    (dataset,) = datasets
    file = folder_of(lake, dataset) / ("as-reference.parquet" if known is None else "as-checked.parquet")
    files = stored.files_in({"dataset": dataset})
    basis = {"matchlake": version("matchlake"), "table": stored.id, "sampling_interval": sampling_interval(rows)}
    kept = _read(file, basis, known)
    added = None if kept is None else _files_added(stored, dataset, kept.attrs["version"])
    if kept is None or added is None:
        profile = profile_of(lake, scan_files(lake.spark, stored, files), rows, known)
    elif not added:
        return kept
    else:
        profile = _sum(kept, profile_of(lake, scan_files(lake.spark, stored, added), rows, known))
        profile.loc[profile.kind == "games", "count"] -= _count_continued_games(lake, stored, files, added)
    profile.attrs = basis | {"version": stored.number, "unseen": _unseen(profile, known)}
    file.write(profile.to_parquet())
    return profile


def folder_of(lake: Lake, dataset: str) -> Location:
    return lake.notes / "profiles" / hashlib.sha256(dataset.encode()).hexdigest()[:16]


def _read(file: Location, basis: dict[str, Any], known: Collection[str] | None) -> Profile | None:
    """None unless it was counted as it would be now. Its count of affected rows depends on which cards were unseen."""
    with suppress(FileNotFoundError, pa.ArrowInvalid):
        kept = pd.read_parquet(pa.BufferReader(file.read()))
        if basis.items() <= kept.attrs.items() and kept.attrs["unseen"] == _unseen(kept, known):
            return kept
    return None


def _unseen(profile: Profile, known: Collection[str] | None) -> list[str] | None:
    return None if known is None else sorted(items(profile).difference(known))


def _files_added(stored: TableVersion, dataset: str, since: int) -> list[DataFile] | None:
    """None if more than that may have happened to the dataset."""
    changes = changes_since(stored, since)
    if not changes.is_known or any(file.partition["dataset"] == dataset for file in changes.removed_files):
        return None
    return changes.added_to(dataset)


def _sum(*profiles: Profile) -> Profile:
    return pd.concat(profiles).groupby(KEY, as_index=False)["count"].sum()


def _count_continued_games(lake: Lake, stored: TableVersion, files: list[DataFile], added: list[DataFile]) -> int:
    """The games that have rows in the added files and in earlier ones, which both profiles count."""
    if not any(file.may_have("game_id") for file in added):
        return 0
    paths = {file.path for file in added}
    earlier = [file for file in files if file.path not in paths]

    def game_ids(some: list[DataFile]) -> DataFrame:
        return scan_files(lake.spark, stored, some).select("game_id")

    return game_ids(earlier).join(game_ids(added), "game_id", "left_semi").distinct().count()
