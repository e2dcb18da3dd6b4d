"""The cards of many snapshots as flat arrays: one entry for each card in a hand or on a board."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.hearthstone.features.arrays import nested_column, parent_indices, to_integers

ZONES = ("hand", "player_board", "opponent_board")
HAND, BOARD, ENEMY_BOARD = range(3)
# Where a snapshot lists the cards of each zone.
ZONE_PATHS = (("player", "hand"), ("player", "played_cards"), ("opponent", "played_cards"))
TYPES = ("MINION", "SPELL", "WEAPON", "HERO", "LOCATION")
MINION, SPELL, WEAPON = range(3)
TRAITS = (
    "can_attack",
    "charge",
    "forgetful",
    "freezing",
    "frozen",
    "poisonous",
    "shield",
    "stealth",
    "taunt",
    "windfury",
)
# The columns of `Cards.stats`. A weapon's durability counts as its health; `TRAIT_BITS` has one bit for each trait.
STAT_COUNT = 7
ZONE, TYPE, COST, ATTACK, HEALTH, MAX_HEALTH, TRAIT_BITS = range(STAT_COUNT)
STAT_TYPE = np.dtype("<i2")
# The columns of `hearthstone.features` that hold the cards.
CARD_COLUMNS = ("card_names", "card_stats")
# The index of a card that is not in a model's vocabulary.
UNSEEN = -1


@dataclass(frozen=True)
class Cards:
    """All the cards of a batch of snapshots, ordered by snapshot, then zone, then position in the zone."""

    snapshot_count: int
    # For each card: the snapshot that it is in, its index in `names`, and its row of stats.
    snapshot_index: np.ndarray
    name_index: np.ndarray
    stats: np.ndarray
    names: Sequence[str] = ()

    @classmethod
    def from_snapshots(cls, snapshots: pa.Table) -> "Cards":
        """Read the cards of rows of `hearthstone.snapshots`."""
        lists_by_zone = [card_lists(snapshots, zone) for zone in range(len(ZONES))]
        cards_by_zone = [lists.flatten() for lists in lists_by_zone]
        snapshot_index = np.concatenate([parent_indices(lists) for lists in lists_by_zone])
        names = pa.concat_arrays([cards.field("name") for cards in cards_by_zone]).dictionary_encode()
        stats = np.concatenate([_read_stats(zone, cards) for zone, cards in enumerate(cards_by_zone)])
        order = np.argsort(snapshot_index, kind="stable")
        return cls(
            snapshot_count=len(snapshots),
            snapshot_index=snapshot_index[order],
            name_index=names.indices.to_numpy()[order],
            stats=stats[order],
            names=names.dictionary.to_pylist(),
        )

    @classmethod
    def from_features(cls, features: pa.RecordBatch) -> "Cards":
        """Read the cards of rows of `hearthstone.features`: the reverse of `to_feature_columns`."""
        name_lists = features["card_names"]
        names = name_lists.flatten().dictionary_encode()
        return cls(
            snapshot_count=len(name_lists),
            snapshot_index=parent_indices(name_lists),
            name_index=names.indices.to_numpy(),
            stats=_unpack_stats(features["card_stats"]),
            names=names.dictionary.to_pylist(),
        )

    def to_feature_columns(self) -> dict[str, pa.Array]:
        """For each snapshot, a list of names and the stats as bytes: two columns, however many cards the game has."""
        offsets = np.searchsorted(self.snapshot_index, np.arange(self.snapshot_count + 1)).astype(np.int32)
        names = pa.array(self.names, pa.string()).take(self.name_index)
        byte_offsets = offsets * (STAT_COUNT * STAT_TYPE.itemsize)
        buffers = [None, pa.py_buffer(byte_offsets), pa.py_buffer(self.stats.tobytes())]
        return {
            "card_names": pa.ListArray.from_arrays(offsets, names),
            "card_stats": pa.Array.from_buffers(pa.binary(), self.snapshot_count, buffers),
        }

    def where(self, mask: np.ndarray) -> "Cards":
        """Some of the cards. Every snapshot stays, even one that is left with none."""
        return Cards(
            self.snapshot_count, self.snapshot_index[mask], self.name_index[mask], self.stats[mask], self.names
        )

    def in_zone(self, zone: int) -> "Cards":
        return self.where(self.stats[:, ZONE] == zone)

    def has(self, trait: str) -> np.ndarray:
        """Whether each card has the trait."""
        bit = 1 << TRAITS.index(trait)
        return (self.stats[:, TRAIT_BITS] & bit) != 0

    def count_per_snapshot(self) -> np.ndarray:
        return np.bincount(self.snapshot_index, minlength=self.snapshot_count)

    def sum_per_snapshot(self, values: np.ndarray) -> np.ndarray:
        """Add up one value for each card, within each snapshot."""
        return np.bincount(self.snapshot_index, weights=values, minlength=self.snapshot_count)

    def padded(self, values: np.ndarray, fill: float = 0) -> np.ndarray:
        """Lay out one value for each card as a matrix: a row for each snapshot, a column for each position."""
        width = self.position.max(initial=0) + 1
        matrix = np.full((self.snapshot_count, width), fill, values.dtype)
        matrix[self.snapshot_index, self.position] = values
        return matrix

    @cached_property
    def position(self) -> np.ndarray:
        """Each card's position among the cards of its snapshot."""
        counts = self.count_per_snapshot()
        first_card = counts.cumsum() - counts
        return np.arange(len(self.snapshot_index)) - first_card[self.snapshot_index]

    def indices_in(self, index_of: Mapping[str, int]) -> np.ndarray:
        """Each card's index in a vocabulary, or UNSEEN."""
        indices = np.array([index_of.get(name, UNSEEN) for name in self.names], np.int32)
        return indices[self.name_index]

    def name_hashes(self) -> np.ndarray:
        """A hash of each card's name that is the same in every batch."""
        hashes = np.array([zlib.crc32(name.encode()) for name in self.names], np.uint64)
        return hashes[self.name_index]


def card_lists(snapshots: pa.Table, zone: int) -> pa.ListArray:
    """Each snapshot's list of the cards in this zone."""
    return nested_column(snapshots, *ZONE_PATHS[zone])


def _read_stats(zone: int, cards: pa.StructArray) -> np.ndarray:
    stats = np.zeros((len(cards), STAT_COUNT), np.int64)
    stats[:, ZONE] = zone
    if zone == HAND:  # Every card on a board is a minion, which is type 0.
        stats[:, TYPE] = pc.index_in(cards.field("type"), pa.array(TYPES)).fill_null(len(TYPES))
    stats[:, COST] = _coalesce(cards, "crystals_cost")
    stats[:, ATTACK] = _coalesce(cards, "attack")
    stats[:, HEALTH] = _coalesce(cards, "hp_current", "hp", "durability")
    stats[:, MAX_HEALTH] = _coalesce(cards, "hp_max", "hp", "durability")
    for bit, trait in enumerate(TRAITS):
        # A weapon's `freeze` is a minion's `freezing`.
        fields = ["freezing", "freeze"] if trait == "freezing" else [trait]
        stats[:, TRAIT_BITS] |= _coalesce(cards, *fields) << bit
    return stats.clip(-32767, 32767).astype(STAT_TYPE)


def _coalesce(cards: pa.StructArray, *names: str) -> np.ndarray:
    """For each card, the first of these fields that it has a value for, or zero."""
    fields = [cards.field(name) for name in names if cards.type.get_field_index(name) >= 0]
    if not fields:
        return np.zeros(len(cards), np.int64)
    return to_integers(pc.coalesce(*fields) if len(fields) > 1 else fields[0])


def _unpack_stats(column: pa.Array) -> np.ndarray:
    """View the bytes of a `card_stats` column as one matrix, without copying them."""
    column = column.cast(pa.large_binary())
    _, offset_buffer, data_buffer = column.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)
    # The column may be a slice of a longer one, whose buffers it shares.
    start = offsets[column.offset]
    end = offsets[column.offset + len(column)]
    data = memoryview(data_buffer or b"")[start:end]
    return np.frombuffer(data, STAT_TYPE).reshape(-1, STAT_COUNT)
