"""Features of what only game logs tell: secrets, quests, dormant minions, weapons, hero powers and overload.

Without them in a snapshot, all of these are zero.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.hearthstone.features.arrays import (
    Columns,
    field_of,
    lengths_of,
    nested_column,
    parent_indices,
    to_integers,
)

# These fields of a side's extras are features as they stand.
PLAIN_FIELDS = ("secret_count", "weapon_attack", "overload_locked", "overload_owed", "hero_frozen", "hero_immune")
SUMMED = ("quest_count", "quest_progress", "dormant_count", "dormant_stats")


def features(snapshots: pa.Table, side: str) -> Columns:
    column = f"{side}_extras"
    if snapshots[column].null_count == len(snapshots):
        return {name: np.zeros(len(snapshots), np.int64) for name in (*PLAIN_FIELDS, *SUMMED)}
    quests, dormant = (nested_column(snapshots, column, name) for name in ("quests", "dormant"))
    progress = _values(quests, "progress") / _values(quests, "goal").clip(1)
    return {name: to_integers(nested_column(snapshots, column, name)) for name in PLAIN_FIELDS} | {
        "quest_count": lengths_of(quests),
        "quest_progress": _sum_per_snapshot(quests, progress),
        "dormant_count": lengths_of(dormant),
        "dormant_stats": _sum_per_snapshot(dormant, _values(dormant, "attack") + _values(dormant, "hp")),
    }


def names(snapshots: pa.Table) -> pa.ListArray:
    """For each snapshot, the names of its extras, each after its side: `player:Ice Block`."""
    rows, texts = [], []
    for side in ("player", "opponent"):
        extras = nested_column(snapshots, f"{side}_extras")
        if extras.null_count < len(extras):
            for row, name in _named(extras, side):
                is_named = name.is_valid().to_numpy(zero_copy_only=False)
                rows.append(row[is_named])
                texts.append(pc.binary_join_element_wise(side, name.drop_null(), ":"))
    row = np.concatenate([np.zeros(0, int), *rows])
    in_order = pa.concat_arrays([pa.array([], pa.string()), *texts]).take(np.argsort(row, kind="stable"))
    offsets = np.append(0, np.bincount(row, minlength=len(snapshots)).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, in_order)


def _named(extras: pa.Array, side: str) -> list[tuple[np.ndarray, pa.Array]]:
    """For each kind of extra, the names and the rows that they are in."""
    named = [(np.arange(len(extras)), field_of(extras, name)) for name in ("weapon", "hero_power")]
    for name in ("quests", "dormant"):
        cards = field_of(extras, name)
        named.append((parent_indices(cards), field_of(cards.flatten(), "name")))
    if side == "player":  # She cannot see the opponent's, whatever a file says.
        secrets = field_of(extras, "secrets")
        named.append((parent_indices(secrets), secrets.flatten()))
    return named


def _values(cards: pa.ListArray, name: str) -> np.ndarray:
    return to_integers(field_of(cards.flatten(), name))


def _sum_per_snapshot(cards: pa.ListArray, values: np.ndarray) -> np.ndarray:
    return np.bincount(parent_indices(cards), weights=values, minlength=len(cards))
