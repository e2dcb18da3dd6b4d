"""What members make of rows that they were not fitted on. It is worked out on the executors, and then calibrated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import IMPUTATIONS, FeatureEncoder
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.win_model import member_logits
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.sample import Sample, Subset
from matchlake.hearthstone.validation.splits import NEWEST_FOLD
from matchlake.lake.errors import TooLittleData

# To try the unseen-card route, each part of the split has this share of the known cards masked.
MASKED_SHARE = 0.2
# The features that the figures are sliced by, and that the bonus for secrets needs.
KEPT_FEATURES = {
    "turn": "turn",
    "hero": "player_hero_card_id",
    "mana": "player_crystals_current",
    "cards": "player_hand_count",
    "secrets": "player_secret_count",
}
PLAIN, NEWEST = "plain", "newest"


@dataclass(frozen=True)
class HeldOut:
    # The sample's metadata, KEPT_FEATURES, and whether the row `has_masked_card`.
    rows: pd.DataFrame
    # A row for each of those. A column for each view and member, in two levels. The views are PLAIN; each imputation,
    # with cards masked; and for the newest games NEWEST, by the members that were fitted on the older ones.
    logits: pd.DataFrame

    def of(self, view: str, members: Sequence[str]) -> np.ndarray:
        return self.logits[view][list(members)].to_numpy(float)

    def where(self, is_kept: np.ndarray) -> "HeldOut":
        return HeldOut(self.rows[is_kept].reset_index(drop=True), self.logits[is_kept].reset_index(drop=True))

    @property
    def labels(self) -> np.ndarray:
        return self.rows.decision.to_numpy()

    @property
    def parts(self) -> np.ndarray:
        return self.rows.part.to_numpy()


@dataclass(frozen=True)
class Judges:
    """Who predicts the held-out rows."""

    # For each part of the split, members that were not fitted on it.
    by_part: Mapping[int, Sequence[Member]]
    # The names of those that also predict with cards masked.
    for_unseen_cards: Sequence[str]
    newest: Sequence[Member] | None = None


def predict(sample: Sample, subset: Subset, judges: Judges, seed: int, focus: str | None = None) -> HeldOut:
    """With a focus, only that dataset's rows count. Their order does not depend on how Spark cut them up."""
    # The extra last column is where UNSEEN, which is -1, lands.
    vocabulary_size = len(sample.encoder.vocabulary)
    ranks = np.random.default_rng(seed).random((len(sample.shares), vocabulary_size + 1)).argsort(axis=1)
    is_masked = ranks < MASKED_SHARE * vocabulary_size
    predict_batch = partial(_predict_batch, encoder=sample.encoder, judges=judges, is_masked=is_masked, focus=focus)
    pieces = [piece for of_batch in sample.collect(subset, predict_batch) for piece in of_batch]
    if not pieces:
        raise TooLittleData("the sample has no rows to measure the model on; raise --max-rows")
    rows = pd.concat([piece.rows for piece in pieces], ignore_index=True).sort_values(["part", "sample_key"])
    logits = pd.concat([piece.logits for piece in pieces], ignore_index=True).loc[rows.index]
    return HeldOut(rows.reset_index(drop=True), logits.reset_index(drop=True))


def _predict_batch(
    batch: LabelledBatch, encoder: FeatureEncoder, judges: Judges, is_masked: np.ndarray, focus: str | None
) -> list[HeldOut]:
    if focus:
        batch = batch.of_dataset(focus)
    return [
        _predict_part(batch.take(batch.parts == part), encoder, judges, part, is_masked[part])
        for part in np.unique(batch.parts).tolist()
    ]


def _predict_part(
    batch: LabelledBatch, encoder: FeatureEncoder, judges: Judges, part: int, is_masked: np.ndarray
) -> HeldOut:
    def logits_of(members: Sequence[Member], snapshots: EncodedSnapshots, rows: np.ndarray) -> pd.DataFrame:
        names, index = [member.name for member in members], np.flatnonzero(rows)
        values = member_logits(members, encoder, snapshots.take(index)) if len(index) else None
        return pd.DataFrame(values, index, names, np.float32)

    snapshots, members = batch.snapshots, judges.by_part[part]
    views = {PLAIN: logits_of(members, snapshots, np.ones(len(batch), bool))}
    masked = snapshots.with_cards_masked(is_masked[snapshots.cards.name_index])
    for_unseen_cards = [member for member in members if member.name in judges.for_unseen_cards]
    for imputation in IMPUTATIONS:
        imputed = encoder.impute_unseen(masked, imputation, excluded=is_masked[:-1])
        changed = logits_of(for_unseen_cards, imputed, masked.has_unseen_cards)
        views[imputation] = changed.combine_first(views[PLAIN][changed.columns])
    if judges.newest:
        views[NEWEST] = logits_of(judges.newest, snapshots, batch.is_in_fold(NEWEST_FOLD))

    features = {name: encoder.feature(snapshots, feature).astype(int) for name, feature in KEPT_FEATURES.items()}
    rows = batch.metadata.assign(has_masked_card=masked.has_unseen_cards, **features)
    return HeldOut(rows, pd.concat(views, axis=1).sort_index())
