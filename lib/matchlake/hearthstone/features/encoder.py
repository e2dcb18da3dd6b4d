"""The one path from feature rows to what a model sees, in training and in scoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from matchlake.hearthstone.features.cards import ATTACK, CARD_COLUMNS, COST, HAND, HEALTH, MINION, ZONE, ZONES, Cards

HERO_COLUMNS = ("player_hero_card_id", "opponent_hero_card_id")
# How an unseen card is shown: by its attributes alone, or as the nearest known card.
Treatment = Literal["leave_out", "nearest"]
TREATMENTS: tuple[Treatment, ...] = ("leave_out", "nearest")


@dataclass(frozen=True)
class States:
    """Some snapshots, as arrays. In `cards`, `name` indexes the space's vocabulary, and is -1 for an unseen card."""

    numeric: np.ndarray
    cards: Cards

    def __len__(self) -> int:
        return len(self.numeric)

    @property
    def has_unseen_cards(self) -> np.ndarray:
        return self.cards.total(self.cards.name < 0) > 0

    def take(self, rows: np.ndarray) -> "States":
        """By a mask or by indices."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        starts, sizes = self._bounds[rows], self._bounds[rows + 1] - self._bounds[rows]
        chosen = np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)
        owner = np.repeat(np.arange(len(rows), dtype=np.int32), sizes)
        return States(
            self.numeric[rows], Cards(len(rows), owner, self.cards.name[chosen], [], self.cards.stats[chosen])
        )

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.concatenate([[0], self.cards.total().cumsum()])

    def chunks(self, size: int = 2000) -> list["States"]:
        """Small enough that a dense matrix of one stays in the processor's cache."""
        return [self.take(np.arange(start, min(start + size, len(self)))) for start in range(0, len(self), size)]

    def renamed(self, names: np.ndarray) -> "States":
        return States(self.numeric, replace(self.cards, name=names))

    @staticmethod
    def concat(parts: Sequence["States"]) -> "States":
        starts = np.cumsum([0, *map(len, parts)], dtype=np.int32)
        owner = np.concatenate([part.cards.owner + start for part, start in zip(parts, starts, strict=False)])
        name, stats = (np.concatenate([getattr(part.cards, field) for part in parts]) for field in ("name", "stats"))
        return States(np.concatenate([part.numeric for part in parts]), Cards(int(starts[-1]), owner, name, [], stats))


@dataclass(frozen=True)
class FeatureEncoder:
    """A model's own view of the game. It chooses features by name and owns its vocabulary."""

    features: list[str]
    heroes: list[int]
    vocabulary: list[str]
    # Each known card's usual type, cost, attack and health.
    attributes: list[list[int]]
    # The (zone, card) pairs that have a column: a count in hand, or summed health on a board.
    card_columns: list[list[int]]

    @property
    def inputs(self) -> list[str]:
        """The columns of `hearthstone.features` that the model reads."""
        return [*self.features, *CARD_COLUMNS]

    def states(self, features: pa.RecordBatch) -> States:
        cards = Cards.unpack(features)
        known = Cards(cards.snapshots, cards.owner.astype(np.int32), cards.indices_in(self.vocabulary), [], cards.stats)
        return States(numeric(features.select(self.features)), known)

    @cached_property
    def columns(self) -> list[str]:
        """The names of `matrix`'s columns."""
        heroes = [f"{name}={hero}" for name in HERO_COLUMNS for hero in self.heroes]
        cards = [f"{ZONES[zone]}:{self.vocabulary[card]}" for zone, card in self.card_columns]
        return [self.features[index] for index in self._measured] + heroes + cards

    def measures(self, states: States) -> np.ndarray:
        """The first columns of `matrix`: those that name neither hero nor card."""
        return states.numeric[:, self._measured]

    def hero_flags(self, states: States) -> np.ndarray:
        categories = states.numeric[:, [self.features.index(name) for name in HERO_COLUMNS]]
        return (categories[:, :, None] == np.array(self.heroes, np.float32)).reshape(len(states), -1)

    def matrix(self, states: States) -> np.ndarray:
        matrix = np.zeros((len(states), len(self.columns)), np.float32)
        first_card = len(self.columns) - len(self.card_columns)
        matrix[:, : len(self._measured)] = self.measures(states)
        matrix[:, len(self._measured) : first_card] = self.hero_flags(states)
        column = self._column_of[states.cards.stats[:, ZONE], states.cards.name]
        cards, column = states.cards.where(column >= 0), column[column >= 0]
        amount = np.where(cards.stats[:, ZONE] == HAND, 1, cards.stats[:, HEALTH]).astype(np.float32)
        np.add.at(matrix.reshape(-1), cards.owner.astype(np.int64) * matrix.shape[1] + first_card + column, amount)
        return matrix

    def treated(self, states: States, treatment: Treatment, hidden: np.ndarray | None = None) -> States:
        """The states as the model is to see them. No card is mapped to one that is `hidden`."""
        is_unseen = states.cards.name < 0
        if treatment == "leave_out" or not is_unseen.any() or not self.vocabulary:
            return states
        stats = states.cards.stats[is_unseen].astype(np.int64)
        distinct = pd.DataFrame(np.column_stack([stats[:, ZONE] != HAND, stats[:, [COST, ATTACK, HEALTH]]]))
        groups = distinct.groupby(list(distinct), sort=False)
        kinds, known = groups.head(1).to_numpy(np.int64), np.array(self.attributes)
        gaps = (kinds[:, None, 1:] - known[None, :, 1:]) ** 2
        on_board = kinds[:, :1].astype(bool)
        # In hand: cost, attack and health. On a board: attack and health, among minions.
        distance = np.where(on_board, gaps[:, :, 1:].sum(axis=2) + 1e12 * (known[:, 0] != MINION), gaps.sum(axis=2))
        if hidden is not None:
            distance[:, hidden] = np.inf
        names = states.cards.name.copy()
        names[is_unseen] = distance.argmin(axis=1)[groups.ngroup().to_numpy()]
        return states.renamed(names)

    @cached_property
    def _measured(self) -> list[int]:
        return [index for index, name in enumerate(self.features) if name not in HERO_COLUMNS]

    @cached_property
    def _column_of(self) -> np.ndarray:
        # The extra last entry is where an unseen card's -1 lands.
        columns = np.full((len(ZONES), len(self.vocabulary) + 1), -1)
        for column, (zone, card) in enumerate(self.card_columns):
            columns[zone, card] = column
        return columns


def numeric(features: pa.RecordBatch) -> np.ndarray:
    return np.ascontiguousarray(np.array([column.to_numpy(False) for column in features.columns], np.float32).T)
