"""The cards of many snapshots as flat arrays: one entry for each card in a hand or on a board."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ZONES = ("hand", "player_board", "opponent_board")
HAND, BOARD, ENEMY_BOARD = range(3)
LISTS = (("player", "hand"), ("player", "played_cards"), ("opponent", "played_cards"))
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
ZONE, TYPE, COST, ATTACK, HEALTH, MAX_HEALTH, TRAIT_BITS = range(7)
WIDTH = 7
STAT_TYPE = np.dtype("<i2")
CARD_COLUMNS = ("card_names", "card_stats")


@dataclass(frozen=True)
class Cards:
    """Ordered by snapshot, then zone, then place in the zone."""

    snapshots: int
    owner: np.ndarray
    # An index into `names`.
    name: np.ndarray
    names: list[str]
    stats: np.ndarray

    @classmethod
    def of_snapshots(cls, snapshots: pa.Table) -> "Cards":
        lists = [card_list(snapshots, zone) for zone in range(len(ZONES))]
        flat = [cards.flatten() for cards in lists]
        owner = np.concatenate([owners(cards) for cards in lists])
        names = pa.concat_arrays([cards.field("name") for cards in flat]).dictionary_encode()
        stats = np.concatenate([_stats(zone, cards) for zone, cards in enumerate(flat)])
        order = np.argsort(owner, kind="stable")
        return cls(
            len(snapshots), owner[order], names.indices.to_numpy()[order], names.dictionary.to_pylist(), stats[order]
        )

    @classmethod
    def unpack(cls, features: pa.RecordBatch) -> "Cards":
        names, stats = (features[name] for name in CARD_COLUMNS)
        coded = names.flatten().dictionary_encode()
        stats = stats.cast(pa.large_binary())
        bounds = np.frombuffer(stats.buffers()[1], np.int64)[[stats.offset, stats.offset + len(stats)]]
        data = memoryview(stats.buffers()[2] or b"")[bounds[0] : bounds[1]]
        matrix = np.frombuffer(data, STAT_TYPE).reshape(-1, WIDTH)
        return cls(len(names), owners(names), coded.indices.to_numpy(), coded.dictionary.to_pylist(), matrix)

    def pack(self) -> dict[str, pa.Array]:
        """Two columns, whatever the number of distinct cards."""
        bounds = np.searchsorted(self.owner, np.arange(self.snapshots + 1)).astype(np.int32)
        buffers = [None, pa.py_buffer(bounds * (WIDTH * STAT_TYPE.itemsize)), pa.py_buffer(self.stats.tobytes())]
        return {
            "card_names": pa.ListArray.from_arrays(bounds, pa.array(self.names, pa.string()).take(self.name)),
            "card_stats": pa.Array.from_buffers(pa.binary(), self.snapshots, buffers),
        }

    def where(self, keep: np.ndarray) -> "Cards":
        return Cards(self.snapshots, self.owner[keep], self.name[keep], self.names, self.stats[keep])

    def in_zone(self, zone: int) -> "Cards":
        return self.where(self.stats[:, ZONE] == zone)

    def has(self, trait: str) -> np.ndarray:
        return (self.stats[:, TRAIT_BITS] >> TRAITS.index(trait)) & 1 == 1

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each snapshot's sum over its cards; with no values, their count."""
        return np.bincount(self.owner, values, self.snapshots)

    def padded(self, values: np.ndarray, fill: float = 0) -> np.ndarray:
        """One row for each snapshot, one column for each place."""
        grid = np.full((self.snapshots, self.place.max(initial=0) + 1, *values.shape[1:]), fill, values.dtype)
        grid[self.owner, self.place] = values
        return grid

    @cached_property
    def place(self) -> np.ndarray:
        counts = self.total()
        return np.arange(len(self.owner)) - (counts.cumsum() - counts)[self.owner]

    def indices_in(self, vocabulary: Sequence[str]) -> np.ndarray:
        """Each card's index in the vocabulary, or -1."""
        index = {name: number for number, name in enumerate(vocabulary)}
        return np.array([index.get(name, -1) for name in self.names], np.int32)[self.name]

    def name_hashes(self) -> np.ndarray:
        return np.array([zlib.crc32(name.encode()) for name in self.names], np.uint64)[self.name]


def column(rows: pa.Table, *path: str) -> pa.Array:
    array = rows[path[0]].combine_chunks()
    return pc.struct_field(array, list(path[1:])) if path[1:] else array


def card_list(snapshots: pa.Table, zone: int) -> pa.ListArray:
    return column(snapshots, *LISTS[zone])


def owners(lists: pa.ListArray) -> np.ndarray:
    return np.repeat(np.arange(len(lists)), numbers(lists.value_lengths()))


def numbers(values: pa.Array) -> np.ndarray:
    """Zero for a null: only optional values can be null by now."""
    return values.cast(pa.int64()).fill_null(0).to_numpy()


def _stats(zone: int, cards: pa.StructArray) -> np.ndarray:
    names = {field.name for field in cards.type}

    def value(*alternatives: str) -> np.ndarray:
        fields = [cards.field(name) for name in alternatives if name in names]
        return numbers(pc.coalesce(*fields)) if fields else np.zeros(len(cards), np.int64)

    stats = np.zeros((len(cards), WIDTH), np.int64)
    stats[:, ZONE] = zone
    if zone == HAND:
        stats[:, TYPE] = pc.index_in(cards.field("type"), pa.array(TYPES)).fill_null(len(TYPES))
    stats[:, COST], stats[:, ATTACK] = value("crystals_cost"), value("attack")
    stats[:, HEALTH], stats[:, MAX_HEALTH] = (
        value("hp_current", "hp", "durability"),
        value("hp_max", "hp", "durability"),
    )
    for bit, trait in enumerate(TRAITS):
        # A weapon's `freeze` is a minion's `freezing`.
        stats[:, TRAIT_BITS] |= (value(trait, "freeze") if trait == "freezing" else value(trait)) << bit
    return stats.clip(-32767, 32767).astype(STAT_TYPE)
