"""What makes a snapshot valid: the faults that always reject it, and the facts that the validity suite judges."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.hearthstone.features.arrays import lengths_of, nested_column, parent_indices
from matchlake.hearthstone.features.cards import BOARD, ENEMY_BOARD, HAND, TYPES, ZONE_PATHS, ZONES, card_lists
from matchlake.hearthstone.features.extraction import HERO_FIELDS, SIDES, STATS_FIELDS

MAX_CARDS_IN_A_ZONE = 64
MINION_FLAGS = ("charge", "forgetful", "freezing", "shield", "stealth", "taunt", "windfury")
REQUIRED_ON_BOARD = ("name", "attack", "hp_current", "hp_max", "crystals_cost", "can_attack", "frozen", *MINION_FLAGS)
REQUIRED_IN_HAND = ("name", "crystals_cost", "type")
REQUIRED_IN_HAND_BY_TYPE = {"MINION": ("attack", "hp", *MINION_FLAGS), "WEAPON": ("attack", "durability")}
# By zone, the fact that states how many cards it has.
STATED_COUNTS = {
    HAND: "player_hand_count",
    BOARD: "player_played_minions_count",
    ENEMY_BOARD: "opponent_played_minions_count",
}
# A mask of the rows that have the fault, and the reason to give for them.
Fault = tuple[np.ndarray, str]


def faults(rows: pa.Table) -> Iterator[Fault]:
    """What no suite can allow, since features could not be computed."""
    for path in _required_paths():
        values = nested_column(rows, *path)
        if values.null_count:
            yield _to_numpy(values.is_null()), f"{'.'.join(path)} is missing"
    for zone in range(len(ZONES)):
        yield from _card_faults(rows, zone)


def facts(rows: pa.Table) -> dict[str, np.ndarray]:
    """The flat columns that the validity suite's expectations name. A missing value is NaN."""
    columns = {name: _to_floats(nested_column(rows, name)) for name in ("gamestate_id", "turn", "decision")}
    for side in SIDES:
        for name in HERO_FIELDS:
            columns[f"{side}_{name}"] = _to_floats(nested_column(rows, side, "hero", name))
        for name in STATS_FIELDS:
            columns[f"{side}_{name}"] = _to_floats(nested_column(rows, side, "stats", name))

    lowest = {name: np.full(len(rows), np.nan) for name in ("cost", "attack", "health", "name_length")}
    for zone, stated_count in STATED_COUNTS.items():
        lists = card_lists(rows, zone)
        row_of_card = parent_indices(lists)
        cards = lists.flatten()
        columns[f"{stated_count}_less_list"] = columns[stated_count] - lengths_of(lists)
        for name, values in _card_values(cards, zone).items():
            np.fmin.at(lowest[name], row_of_card, _to_floats(values))
        if zone == HAND:
            is_unknown = ~_to_numpy(pc.is_in(cards.field("type"), pa.array(TYPES)))
            columns["cards_of_unknown_type"] = np.bincount(row_of_card, weights=is_unknown, minlength=len(rows))
    return columns | {f"lowest_card_{name}": values for name, values in lowest.items()}


def _required_paths() -> list[tuple[str, ...]]:
    """Outer fields come first, so that a missing side is not reported as a missing field of it."""
    paths: list[tuple[str, ...]] = [("turn",), ("player",), ("opponent",)]
    paths += [(side, "hero", name) for side in SIDES for name in HERO_FIELDS]
    paths += [(side, "stats", name) for side in SIDES for name in STATS_FIELDS if name != "spell_dmg_bonus"]
    return paths


def _card_faults(rows: pa.Table, zone: int) -> Iterator[Fault]:
    lists = card_lists(rows, zone)
    path = ".".join(ZONE_PATHS[zone])
    row_of_card = parent_indices(lists)
    is_too_long = np.bincount(row_of_card, minlength=len(rows)) > MAX_CARDS_IN_A_ZONE
    if is_too_long.any():
        yield is_too_long, f"{path} is past the limit of {MAX_CARDS_IN_A_ZONE} cards"

    cards = lists.flatten()
    # Unlike `field`, `flatten` makes every field of a null card null.
    fields = dict(zip(cards.type.names, cards.flatten(), strict=True))
    for names, is_required in _required_card_fields(fields, zone):
        for name in names:
            if not fields[name].null_count:
                continue
            is_missing = _to_numpy(fields[name].is_null()) & is_required
            if is_missing.any():
                yield np.bincount(row_of_card[is_missing], minlength=len(rows)) > 0, f"a card in {path} has no {name}"


def _required_card_fields(fields: dict[str, pa.Array], zone: int) -> Iterator[tuple[Sequence[str], np.ndarray]]:
    """Lists of fields, each with a mask of the cards that must have them."""
    every_card = np.ones(len(fields["name"]), bool)
    if zone != HAND:
        yield REQUIRED_ON_BOARD, every_card
        return
    yield REQUIRED_IN_HAND, every_card
    for card_type, names in REQUIRED_IN_HAND_BY_TYPE.items():
        yield names, _to_numpy(pc.equal(fields["type"], card_type).fill_null(False))


def _card_values(cards: pa.StructArray, zone: int) -> dict[str, pa.Array]:
    """The values of which a snapshot's lowest is a fact."""
    return {
        "cost": cards.field("crystals_cost"),
        "attack": cards.field("attack"),
        "health": cards.field("hp" if zone == HAND else "hp_current"),
        "name_length": pc.binary_length(cards.field("name")),
    }


def _to_numpy(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)


def _to_floats(values: pa.Array) -> np.ndarray:
    return _to_numpy(values.cast(pa.float64(), safe=False) if values.null_count else values).astype(float, copy=False)
