"""A batch of snapshots in the compact form that models read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matchlake.hearthstone.features.arrays import concatenated_ranges
from matchlake.hearthstone.features.cards import UNSEEN, Cards


@dataclass(frozen=True)
class EncodedSnapshots:
    """What `FeatureEncoder.encode` makes of feature rows. The dense matrix is far larger, so it is built on demand."""

    # A row for each snapshot, a column for each of the encoder's features and then for each of its extras.
    numeric: np.ndarray
    # Here `name_index` is an index into the encoder's vocabulary, or UNSEEN.
    cards: Cards

    def __len__(self) -> int:
        return len(self.numeric)

    @property
    def has_unseen_cards(self) -> np.ndarray:
        return self.cards.sum_per_snapshot(self.cards.name_index == UNSEEN) > 0

    def take(self, rows: np.ndarray) -> "EncodedSnapshots":
        """Select snapshots, by a mask or by indices."""
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        first_card = self._card_offsets[rows]
        card_counts = self._card_offsets[rows + 1] - first_card
        selected = concatenated_ranges(first_card, card_counts)
        cards = Cards(
            snapshot_count=len(rows),
            snapshot_index=np.repeat(np.arange(len(rows), dtype=np.int32), card_counts),
            name_index=self.cards.name_index.take(selected),
            stats=self.cards.stats.take(selected, axis=0),
        )
        return EncodedSnapshots(self.numeric.take(rows, axis=0), cards)

    def chunks(self, size: int = 2000) -> Iterator["EncodedSnapshots"]:
        """Cut the batch into pieces whose dense matrices fit in the processor's cache."""
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def with_card_names(self, name_index: np.ndarray) -> "EncodedSnapshots":
        """The same snapshots, with each card taken for another entry of the vocabulary."""
        return EncodedSnapshots(self.numeric, replace(self.cards, name_index=name_index))

    def with_cards_masked(self, is_masked: np.ndarray) -> "EncodedSnapshots":
        """The same snapshots, with these cards made unseen. They keep their stats."""
        return self.with_card_names(np.where(is_masked, UNSEEN, self.cards.name_index))

    @staticmethod
    def concat(batches: Sequence["EncodedSnapshots"]) -> "EncodedSnapshots":
        snapshot_indices = []
        snapshot_count = 0
        for batch in batches:
            snapshot_indices.append(batch.cards.snapshot_index + snapshot_count)
            snapshot_count += len(batch)
        cards = Cards(
            snapshot_count=snapshot_count,
            snapshot_index=np.concatenate(snapshot_indices),
            name_index=np.concatenate([batch.cards.name_index for batch in batches]),
            stats=np.concatenate([batch.cards.stats for batch in batches]),
        )
        return EncodedSnapshots(np.concatenate([batch.numeric for batch in batches]), cards)

    @cached_property
    def _card_offsets(self) -> np.ndarray:
        """Where each snapshot's cards start, and where the last one's end."""
        return np.concatenate([[0], self.cards.count_per_snapshot().cumsum()])
