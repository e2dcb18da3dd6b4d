"""Cross-validates the card network, and chooses how long to train it.

Few games are soon learnt by heart, and a count of rows does not tell how many there are. So unless rows are plenty,
shorter trainings are tried too.
"""

import logging

import numpy as np

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.card_network import Weights
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.sample import Sample
from matchlake.lake.models.registry import pack

log = logging.getLogger(__name__)

# With more labelled rows than this, only the longest training is run.
PLENTY_OF_ROWS = 1_000_000
# Trainings are compared on at most this many rows of the holdout.
MAX_COMPARISON_ROWS = 30_000


def fit_card_networks(
    sample: Sample, batch: LabelledBatch, holdout: LabelledBatch, seed: int
) -> tuple[Member, list[Member]]:
    """Train on `batch`. Returns the member to ship, and for each fold the network that did not see it."""
    from matchlake.hearthstone.training import card_network_keras  # TensorFlow is slow to import.

    fold_count = len(sample.shares)
    comparison_rows = holdout.take(np.arange(0, len(holdout), len(holdout) // MAX_COMPARISON_ROWS + 1))
    runs = []
    fold_losses = []
    for steps in _step_counts(len(batch), sample.population):
        log.info("Fitting the card network on %s rows for %d steps, by Keras", f"{len(batch):,}", steps)
        hyperparameters = card_network_keras.Hyperparameters(steps=steps)
        weights, _ = card_network_keras.train(
            sample.encoder, batch.snapshots, batch.labels, batch.parts, fold_count, hyperparameters, seed
        )
        runs.append(weights)
        fold_losses.append(_out_of_fold_losses(weights, sample.encoder, comparison_rows, fold_count))
        if len(runs) > 1 and fold_losses[-1].sum() > fold_losses[-2].sum():
            break

    losses = np.array(fold_losses)  # By run and fold.
    total_losses = losses.sum(axis=1)
    by_fold = []
    for fold in range(fold_count):
        # No fold has a say in the run that it is judged by.
        best_for_other_folds = runs[(total_losses - losses[:, fold]).argmin()]
        by_fold.append(_member(card_network.select_network(best_for_other_folds, fold), rows=0))
    return _member(runs[total_losses.argmin()], rows=len(batch)), by_fold


def _step_counts(rows: int, population: int) -> list[int]:
    longest = int(np.clip(3.3 * rows**0.5, 100, 3000))
    if population > PLENTY_OF_ROWS:
        return [longest]
    return [longest // 10, longest // 3, longest]


def _out_of_fold_losses(weights: Weights, encoder: FeatureEncoder, batch: LabelledBatch, fold_count: int) -> np.ndarray:
    """Each fold's summed log loss, under the network that did not see it."""
    logits_by_network = card_network.logits(weights, encoder, batch.snapshots)
    logits = logits_by_network[np.arange(len(batch)), batch.parts]
    losses = np.logaddexp(0, logits) - logits * batch.labels
    return np.bincount(batch.parts, weights=losses, minlength=fold_count)


def _member(weights: Weights, rows: int) -> Member:
    return Member(name="card_network", engine="card_network", trained_by="Keras", rows=rows, weights=[pack(weights)])
