"""Drafts from the lake, as compact arrays on the driver. Nothing here needs a JVM."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from matchlake.dota.model.drafts import PADDING, UNKNOWN_PATCH, UNKNOWN_TEAM, Drafts, no_steps
from matchlake.dota.patches import patch_name
from matchlake.dota.tables import MATCHES, PUBLIC_MATCHES
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.tables.conditions import Between

# Older matches than these add nothing that we could measure, and the cap bounds the driver's memory.
MAX_MATCHES = 50_000
RESULT_COLUMNS = ["match_id", "patch", "radiant_win", "start_time", "duration", "radiant_team_id", "dire_team_id"]
DRAFT_COLUMNS = [*RESULT_COLUMNS, "picks_bans"]
MIN_ID, MAX_ID = -(2**63) + 1, 2**63 - 1


def read_drafts(
    lake: LakeFolder, datasets: Sequence[str] | None, patches: Sequence[str] | None = None, newest: int = MAX_MATCHES
) -> Drafts:
    """The newest matches of these datasets and patches; by default of all."""
    ids = np.unique(_numbers(lake.read_arrow(MATCHES, ["match_id"], **_selection(datasets, patches))["match_id"], 0))
    lowest = int(ids[-newest]) if len(ids) > newest else MIN_ID
    return read_between(lake, datasets, patches, lowest, MAX_ID)[-newest:]


def read_between(
    lake: LakeFolder, datasets: Sequence[str] | None, patches: Sequence[str] | None, first_id: int, last_id: int
) -> Drafts:
    """The matches from one id to another."""
    # Negative ids tell no order, so one of them stands for all.
    ids = Between(first_id if first_id > 0 else MIN_ID, max(last_id, 0))
    drafts = _read(lake, DRAFT_COLUMNS, _selection(datasets, patches) | {"match_id": ids})
    return drafts[drafts.is_step.any(axis=1)]


def read_results(lake: LakeFolder, datasets: Sequence[str] | None) -> Drafts:
    """All matches, without their steps."""
    return _read(lake, RESULT_COLUMNS, _selection(datasets))


def count_matches(lake: LakeFolder, datasets: Sequence[str], patches: Sequence[str] | None = None) -> int:
    if len(set(datasets)) == 1 and not patches:
        return lake.count(MATCHES, dataset=datasets[0])
    return len(lake.read_arrow(MATCHES, ["match_id"], **_selection(datasets, patches))["match_id"].unique())


def last_public_id(lake: LakeFolder, datasets: Sequence[str] | None) -> int:
    """The highest id of a public match in these datasets, or in all, by the table's statistics. 0 if there is none."""
    files = lake.open(PUBLIC_MATCHES).files_in(_selection(datasets))
    return max([0, *(file.ranges["match_id"][1] for file in files if "match_id" in file.ranges)])


def stored_patches(lake: LakeFolder, datasets: Sequence[str] | None) -> set[str]:
    return set(lake.read_arrow(MATCHES, ["patch"], **_selection(datasets))["patch"].unique().to_pylist()) - {None}


def require_patches(wanted: Sequence[str] | None, present: set[str], holder: str) -> None:
    for patch in map(patch_name, wanted or []):
        if patch not in present:
            raise UsageError(f"{holder} has no match of patch {patch} (it has: {', '.join(sorted(present)) or 'none'})")


def drafts_of(rows: pa.Table) -> Drafts:
    """Rows of `dota.matches`, with their drafts padded to one length."""
    hero, side, is_pick = _steps(rows["picks_bans"]) if "picks_bans" in rows.column_names else no_steps(len(rows))
    return Drafts(
        match_id=_numbers(rows["match_id"], 0),
        patch=np.array([patch or UNKNOWN_PATCH for patch in rows["patch"].to_pylist()], str),
        radiant_win=np.array(rows["radiant_win"].to_pylist(), float),
        start_time=np.array(rows["start_time"].to_pylist(), float),
        duration=np.array(rows["duration"].to_pylist(), float),
        teams=np.column_stack([_numbers(rows[name], UNKNOWN_TEAM) for name in ("radiant_team_id", "dire_team_id")]),
        hero=hero,
        side=side,
        is_pick=is_pick,
    )


def _read(lake: LakeFolder, columns: list[str], equal: dict[str, Any]) -> Drafts:
    """Oldest first. A match that several datasets hold comes once."""
    rows = lake.read_arrow(MATCHES, [*columns, "dataset", "source", "position"], **equal)
    # Matches without an id stay in the order of their files.
    drafts = drafts_of(rows.sort_by([(name, "ascending") for name in ("dataset", "source", "position")]))
    # Of several copies, take one that has a result and teams.
    is_poor = np.isnan(drafts.radiant_win) * 2 + (drafts.teams == UNKNOWN_TEAM).any(axis=1)
    by_id = np.lexsort((is_poor, drafts.match_id))
    _, first_copies = np.unique(drafts.match_id[by_id], return_index=True)
    return drafts[np.sort(by_id[first_copies])].in_order()


def _selection(datasets: Sequence[str] | None, patches: Sequence[str] | None = None) -> dict[str, Any]:
    selection = {"dataset": list(datasets or []), "patch": [patch_name(patch) for patch in patches or []]}
    return {name: values for name, values in selection.items() if values}


def _steps(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The heroes, sides and kinds. A step that a user's edit has left without a value is passed over."""
    drafts = column.combine_chunks()
    fields = dict(zip(drafts.type.value_type.names, drafts.flatten().flatten(), strict=True))
    values = np.stack([_numbers(fields[name], PADDING) for name in ("hero_id", "team", "is_pick")])
    is_whole = (values >= 0).all(axis=0)
    lengths = np.bincount(_numbers(drafts.value_parent_indices(), 0)[is_whole], minlength=len(drafts))
    is_step = np.arange(lengths.max(initial=0)) < lengths[:, None]
    padded = np.full((3, *is_step.shape), PADDING, np.int16)
    padded[:, is_step] = values[:, is_whole]
    return padded[0], padded[1], padded[2] == 1


def _numbers(column: pa.Array | pa.ChunkedArray, missing: int) -> np.ndarray:
    """Arrow's `to_numpy` and `fill_null` import pandas, which would take a quarter of a quick command's time."""
    values = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    numbers = np.full(len(values), missing)
    is_valid = np.from_dlpack(values.is_valid().cast(pa.uint8())).view(bool)
    numbers[is_valid] = np.from_dlpack(values.drop_null().cast(pa.int64()))
    return numbers
