"""The one path from feature rows to what a model sees, in training and in scoring."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.hearthstone.features import extraction, extras, own
from matchlake.hearthstone.features.arrays import parent_indices, to_matrix
from matchlake.hearthstone.features.cards import (
    ATTACK,
    CARD_COLUMNS,
    COST,
    HAND,
    HEALTH,
    MINION,
    STAT_TYPE,
    UNSEEN,
    ZONE,
    ZONES,
    Cards,
)
from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.own import OwnFeature
from matchlake.hearthstone.tables import SNAPSHOTS

# The two categorical features.
HERO_COLUMNS = ("player_hero_card_id", "opponent_hero_card_id")
# What becomes of an unseen card: it is left out of the card columns, or taken for the nearest known card.
Imputation = Literal["leave_out", "nearest"]
IMPUTATIONS: tuple[Imputation, ...] = ("leave_out", "nearest")
# Added to a distance, it puts a card behind every real candidate.
FAR_AWAY = 1e12


@dataclass(frozen=True)
class FeatureEncoder:
    """Turns rows of `hearthstone.features` into a model's inputs. Each model stores its own.

    The dense matrix has the continuous features, of which the user's own come last; then the heroes one-hot, the
    extras, and the card columns.
    """

    # The names of the numeric features, heroes included.
    features: list[str]
    heroes: list[int]
    vocabulary: list[str]
    # Each known card's usual type, cost, attack and health.
    attributes: list[list[int]]
    # The (zone, card) pairs that have a column: a count in hand, or summed health on a board.
    card_columns: list[list[int]]
    # The values of `extra_names` that have a column, which counts them.
    extras: list[str] = field(default_factory=list)
    own_features: list[OwnFeature] = field(default_factory=list)

    @property
    def input_columns(self) -> list[str]:
        """The columns of `hearthstone.features` that `encode` reads."""
        return [*self.features, *CARD_COLUMNS, *(["extra_names"] if self.extras else [])]

    @cached_property
    def matrix_columns(self) -> list[str]:
        """The names of the dense matrix's columns."""
        continuous = [self._numeric_names[index] for index in self._continuous_indices]
        heroes = [f"{name}={hero}" for name in HERO_COLUMNS for hero in self.heroes]
        cards = [f"{ZONES[zone]}:{self.vocabulary[card]}" for zone, card in self.card_columns]
        return continuous + heroes + self.extras + cards

    def encode(self, rows: pa.RecordBatch) -> EncodedSnapshots:
        """Read rows of `hearthstone.features` into arrays; with own features, it takes their snapshots instead."""
        if self.own_features:
            return self.encode_snapshots(pa.table(rows))
        extra_names = rows["extra_names"] if self.extras else None
        return self._encoded(Cards.from_features(rows), [to_matrix(rows.select(self.features))], extra_names)

    def encode_snapshots(self, rows: pa.Table) -> EncodedSnapshots:
        """The same for rows of `hearthstone.snapshots`."""
        snapshots = extraction.with_built_in_features(rows)
        numeric = [extraction.as_stored(snapshots, self.features).T.astype(np.float32, order="C")]
        if self.own_features:
            numeric.append(own.scaled(self.own_features, own.values_of(self.own_features, snapshots)))
        return self._encoded(snapshots.cards, numeric, extras.names(rows) if self.extras else None)

    def encode_records(self, snapshots: list[dict[str, Any]]) -> EncodedSnapshots:
        """The same for such rows as dictionaries."""
        return self.encode_snapshots(pa.Table.from_pylist(snapshots, SNAPSHOTS.arrow))

    def feature(self, snapshots: EncodedSnapshots, name: str) -> np.ndarray:
        """One numeric feature's values."""
        return snapshots.numeric[:, self.features.index(name)]

    def continuous_features(self, snapshots: EncodedSnapshots) -> np.ndarray:
        """The numeric features other than the heroes."""
        return snapshots.numeric.take(self._continuous_indices, axis=1)

    def heroes_and_extras(self, snapshots: EncodedSnapshots) -> np.ndarray:
        """A column for each known hero as the player's, then for each as the opponent's, then for each extra."""
        heroes = snapshots.numeric[:, [self.features.index(name) for name in HERO_COLUMNS]]
        is_hero = heroes[:, :, None] == np.array(self.heroes, np.float32)
        return np.hstack([is_hero.reshape(len(snapshots), -1), snapshots.numeric[:, len(self._numeric_names) :]])

    def matrix(self, snapshots: EncodedSnapshots) -> np.ndarray:
        """The dense matrix that trees and linear models read."""
        width = len(self.matrix_columns)
        first_hero_column = len(self._continuous_indices)
        first_card_column = width - len(self.card_columns)
        matrix = np.zeros((len(snapshots), width), np.float32)
        matrix[:, :first_hero_column] = self.continuous_features(snapshots)
        matrix[:, first_hero_column:first_card_column] = self.heroes_and_extras(snapshots)

        card_column = self._card_column_lookup[snapshots.cards.stats[:, ZONE], snapshots.cards.name_index]
        has_column = card_column >= 0
        cards = snapshots.cards.where(has_column)
        amounts = np.where(cards.stats[:, ZONE] == HAND, 1, cards.stats[:, HEALTH]).astype(np.float32)
        # `add.at` is far faster with one flat index than with a row and a column.
        cells = cards.snapshot_index.astype(np.int64) * width + first_card_column + card_column[has_column]
        np.add.at(matrix.reshape(-1), cells, amounts)
        return matrix

    def impute_unseen(
        self, snapshots: EncodedSnapshots, imputation: Imputation, excluded: np.ndarray | None = None
    ) -> EncodedSnapshots:
        """Apply an imputation to the unseen cards. `excluded` marks known cards that may not stand in for one."""
        is_unseen = snapshots.cards.name_index == UNSEEN
        if imputation == "leave_out" or not is_unseen.any() or not self.vocabulary:
            return snapshots
        name_index = snapshots.cards.name_index.copy()
        name_index[is_unseen] = self._nearest_known_cards(snapshots.cards.stats[is_unseen], excluded)
        return snapshots.with_card_names(name_index)

    def _encoded(self, cards: Cards, numeric: list[np.ndarray], extra_names: pa.ListArray | None) -> EncodedSnapshots:
        """With the cards looked up in the vocabulary."""
        encoded_cards = Cards(
            snapshot_count=cards.snapshot_count,
            snapshot_index=cards.snapshot_index.astype(np.int32),
            name_index=cards.indices_in(self._index_of_card),
            stats=cards.stats,
        )
        if extra_names is not None:
            numeric = [*numeric, self._count_extras(extra_names)]
        return EncodedSnapshots(np.hstack(numeric) if len(numeric) > 1 else numeric[0], encoded_cards)

    def _count_extras(self, names: pa.ListArray) -> np.ndarray:
        columns = pc.index_in(names.flatten().cast(pa.string()), pa.array(self.extras)).fill_null(-1).to_numpy()
        counts = np.zeros((len(names), len(self.extras)), np.float32)
        np.add.at(counts, (parent_indices(names)[columns >= 0], columns[columns >= 0]), 1)
        return counts

    def _nearest_known_cards(self, stats: np.ndarray, excluded: np.ndarray | None) -> np.ndarray:
        """In hand, the nearest card by cost, attack and health. On a board, the nearest minion by attack and health."""
        is_on_board = stats[:, ZONE] != HAND
        queries = np.column_stack([is_on_board, stats[:, [COST, ATTACK, HEALTH]]]).astype(STAT_TYPE, order="C")
        # Many cards are alike, so distances are computed once for each distinct one: four stats are one integer.
        _, first, alike = np.unique(queries.view(np.int64)[:, 0], return_index=True, return_inverse=True)
        on_board, cost, attack, health = queries[first].astype(np.int64).T
        known_type, known_cost, known_attack, known_health = self._attribute_columns

        body_distance = (attack[:, None] - known_attack) ** 2 + (health[:, None] - known_health) ** 2
        hand_distance = body_distance + (cost[:, None] - known_cost) ** 2
        board_distance = body_distance + np.where(known_type == MINION, 0.0, FAR_AWAY)
        distance = np.where(on_board[:, None], board_distance, hand_distance)
        if excluded is not None:
            distance[:, excluded] = np.inf
        return distance.argmin(axis=1)[alike]

    @cached_property
    def _attribute_columns(self) -> np.ndarray:
        return np.array(self.attributes).T

    @cached_property
    def _index_of_card(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.vocabulary)}

    @cached_property
    def _numeric_names(self) -> list[str]:
        return self.features + own.column_names(self.own_features)

    @cached_property
    def _continuous_indices(self) -> list[int]:
        return [index for index, name in enumerate(self._numeric_names) if name not in HERO_COLUMNS]

    @cached_property
    def _card_column_lookup(self) -> np.ndarray:
        """By zone and card, the index in `card_columns`, or -1 for a pair that has no column."""
        # The extra last entry is where UNSEEN, which is -1, lands.
        lookup = np.full((len(ZONES), len(self.vocabulary) + 1), -1)
        for column, (zone, card) in enumerate(self.card_columns):
            lookup[zone, card] = column
        return lookup
