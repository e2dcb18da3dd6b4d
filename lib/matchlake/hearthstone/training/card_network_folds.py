"""Cross-validates the card network, and chooses how long to train it.

Few games are soon learnt by heart, and a count of rows does not tell how many there are. So unless rows are plenty,
shorter trainings are tried too.
"""

import logging
from collections.abc import Sequence

import numpy as np

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.card_network import Hyperparameters, Weights
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.blending import log_losses
from matchlake.hearthstone.training.fitting import MemberSpec
from matchlake.hearthstone.training.sample import Sample
from matchlake.lake.models.registry import pack

log = logging.getLogger(__name__)

# With more labelled rows than this, only the longest training is run.
PLENTY_OF_ROWS = 1_000_000
# Trainings are compared on at most this many rows of the holdout.
MAX_COMPARISON_ROWS = 30_000


def fit_card_networks(
    spec: MemberSpec, sample: Sample, batch: LabelledBatch, holdout: LabelledBatch, folds: Sequence[int], seed: int
) -> tuple[Member, dict[int, Member]]:
    """Train on `batch`. Returns the member to ship, and for each fold the network that did not see it."""
    from matchlake.hearthstone.training import card_network_keras  # TensorFlow is slow to import.

    comparison_rows = holdout.take(np.arange(0, len(holdout), len(holdout) // MAX_COMPARISON_ROWS + 1))
    targets = np.column_stack([batch.targets(fold) for fold in folds])
    is_held_out = np.column_stack([batch.is_in_fold(fold) for fold in folds])
    runs = []
    losses = []
    given_steps = spec.parameters.get("steps")
    for steps in [given_steps] if given_steps else _step_counts(len(batch), sample.population):
        log.info("Fitting the card network on %s rows for %d steps, by Keras", f"{len(batch):,}", steps)
        hyperparameters = Hyperparameters(**spec.parameters | {"steps": steps})
        weights, _ = card_network_keras.train(
            sample.encoder, batch.snapshots, targets, is_held_out, hyperparameters, seed
        )
        runs.append(weights)
        losses.append(_out_of_fold_losses(weights, sample.encoder, comparison_rows))
        if len(runs) > 1 and losses[-1].sum() > losses[-2].sum():
            break

    by_run = np.array(losses)
    by_fold = {}
    for fold in folds:
        # No fold has a say in the run that it is judged by.
        best_for_other_folds = runs[by_run[:, ~comparison_rows.is_in_fold(fold)].sum(axis=1).argmin()]
        by_fold[fold] = _member(spec.name, card_network.select_networks(best_for_other_folds, fold), rows=0)
    shipped = card_network.select_networks(runs[by_run.sum(axis=1).argmin()], 0, len(sample.shares))
    return _member(spec.name, shipped, rows=len(batch)), by_fold


def _step_counts(rows: int, population: int) -> list[int]:
    longest = int(np.clip(3.3 * rows**0.5, 100, 3000))
    if population > PLENTY_OF_ROWS:
        return [longest]
    return [longest // 10, longest // 3, longest]


def _out_of_fold_losses(weights: Weights, encoder: FeatureEncoder, batch: LabelledBatch) -> np.ndarray:
    """Each row's log loss, under the network that did not see it."""
    logits_by_network = card_network.logits(weights, encoder, batch.snapshots)
    logits = logits_by_network[np.arange(len(batch)), batch.parts]
    return log_losses(logits, batch.labels)


def _member(name: str, weights: Weights, rows: int) -> Member:
    return Member(name=name, engine="card_network", trained_by="Keras", rows=rows, weights=[pack(weights)])
