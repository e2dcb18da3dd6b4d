"""Labelled snapshots in one process's memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.validation.splits import NEWEST_FOLD


@dataclass(frozen=True)
class LabelledBatch:
    """Encoded snapshots, with their labels and their places in the split."""

    snapshots: EncodedSnapshots
    # A row for each snapshot: the columns that `Sample.draw` names, and any bootstrapped targets.
    metadata: pd.DataFrame

    def __len__(self) -> int:
        return len(self.metadata)

    @property
    def labels(self) -> np.ndarray:
        """1 where the player won, 0 where not."""
        return self.metadata.decision.to_numpy()

    @property
    def parts(self) -> np.ndarray:
        """Each row's part of the split: in cross-validation, its fold."""
        return self.metadata.part.to_numpy()

    def targets(self, fold: int | None = None) -> np.ndarray:
        """What a fit without this fold learns from, or by default the final fit: the labels, unless bootstrapped."""
        return self.metadata.get(_target_column(fold), self.metadata.decision).to_numpy()

    def with_targets(self, by_fold: Mapping[int | None, np.ndarray]) -> "LabelledBatch":
        columns = {_target_column(fold): targets.astype(np.float32) for fold, targets in by_fold.items()}
        return LabelledBatch(self.snapshots, self.metadata.assign(**columns))

    def is_in_fold(self, fold: int) -> np.ndarray:
        return self.metadata.is_newest.to_numpy() if fold == NEWEST_FOLD else self.parts == fold

    def take(self, rows: np.ndarray) -> "LabelledBatch":
        """Select rows, by a mask or by indices."""
        return LabelledBatch(self.snapshots.take(rows), self.metadata.iloc[rows].reset_index(drop=True))

    def of_dataset(self, dataset: str) -> "LabelledBatch":
        return self.take((self.metadata.dataset == dataset).to_numpy())

    def head(self, count: int) -> "LabelledBatch":
        """The first rows. After `concat`, those are a random sample."""
        return self.take(np.arange(min(count, len(self))))

    def inner_split(self, by_row: bool) -> tuple["LabelledBatch", "LabelledBatch"]:
        """Rows to train on and rows to validate on. The latter are a quarter of the groups, or of the rows."""
        if by_row:
            units = np.arange(len(self))
        else:
            _, units = np.unique(self.metadata.group, return_inverse=True)
        is_validation = units % 4 == 0
        return self.take(~is_validation), self.take(is_validation)

    @staticmethod
    def concat(batches: Sequence["LabelledBatch"]) -> "LabelledBatch":
        """Join batches in order of `sample_key`: a shuffle that does not depend on how Spark cut the rows up."""
        snapshots = EncodedSnapshots.concat([batch.snapshots for batch in batches])
        metadata = pd.concat([batch.metadata for batch in batches], ignore_index=True)
        return LabelledBatch(snapshots, metadata).take(np.argsort(metadata.sample_key.to_numpy()))


def _target_column(fold: int | None) -> str:
    return "target" if fold is None else f"target_without_{fold}"
