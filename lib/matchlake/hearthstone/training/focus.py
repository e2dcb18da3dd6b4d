"""Finds how many rows of the other datasets help on the one that a model is for."""

import logging
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.profiling import fit_encoder, profile_of
from matchlake.hearthstone.training import blending
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.sample import Sample
from matchlake.hearthstone.training.stack import FOLDS, logistic_spec
from matchlake.hearthstone.validation import splits
from matchlake.hearthstone.validation.survey import Survey
from matchlake.lake.lake import Lake
from matchlake.quality.sequential import Mean

log = logging.getLogger(__name__)

# The other rows that are tried, for each row of the dataset.
RATIOS = (0, 0.25, 1, 4)
# The trial is on at most so many of its rows.
TRIAL_ROWS = 30_000


def keep_what_helps(lake: Lake, labelled: DataFrame, focus: str, found: Survey, seed: int) -> DataFrame:
    """The dataset's rows, and as many of the others as lower its log loss by more than a standard error."""
    own = found.rows[focus]
    others = sum(found.rows.values()) - own
    if not others:
        return labelled
    shares = sorted({min(ratio * own / others, 1.0) for ratio in RATIOS})
    log.info("Trying how far the other datasets help on %s", focus)
    # It also refuses a dataset that is too small to be measured on its own.
    splits.split(labelled.where(F.col("dataset") == focus), splits.FOLD_SHARES, "games", seed, found.by_matchup)
    candidates = labelled.where(_is_kept(focus, shares[-1], seed))
    rows, count = splits.split(candidates, splits.FOLD_SHARES, "games", seed, found.by_matchup)
    max_rows = round(count * min(TRIAL_ROWS / own, 1))
    encoder = fit_encoder(profile_of(lake, rows.where(F.col("sample_key") < max_rows / count), max_rows))
    with Sample.draw(lake, encoder, rows, count, max_rows, splits.FOLD_SHARES) as sample:
        fractions = [share / shares[-1] for share in shares]
        predict = partial(_predict_fold, encoder=encoder, focus=focus, fractions=fractions, sampled=sample.fraction)
        folds = sample.run_tasks([(sample.subset(count), partial(predict, fold=fold)) for fold in FOLDS])
    return labelled.where(_is_kept(focus, shares[best_trial(pd.concat(folds), len(shares))], seed))


def best_trial(held_out: pd.DataFrame, trials: int) -> int:
    """The trial that gains most over the first, less a standard error. Each has a column of logits, by its number."""
    labels, parts = held_out.decision.to_numpy(), held_out.part.to_numpy()
    losses = {}
    for trial in range(trials):
        logits = blending.out_of_fold(held_out[[trial]].to_numpy(), labels, parts)
        losses[trial] = blending.log_losses(logits, labels)
    by_group = pd.DataFrame(losses).groupby(held_out.group.to_numpy())
    sums, sizes = by_group.sum(), by_group.size()
    gains = [Mean.of(sums[0] - sums[trial], sizes) for trial in range(trials)]
    return int(np.argmax([gain.value - gain.standard_error for gain in gains]))


def _is_kept(focus: str, share: float, seed: int) -> Column:
    # Another seed than the sample's and the split's, so that neither is skewed.
    return (F.col("dataset") == focus) | (splits.uniform_hash("dataset", "gamestate_id", seed=seed + 2) < share)


def _predict_fold(
    batch: LabelledBatch, fold: int, encoder: FeatureEncoder, focus: str, fractions: list[float], sampled: float
) -> pd.DataFrame:
    """Logits for the dataset's rows in the fold, by a regression that has each fraction of the others' rows."""
    is_own, is_in_fold = (batch.metadata.dataset == focus).to_numpy(), batch.is_in_fold(fold)
    held_out = batch.take(is_own & is_in_fold)
    spec, matrix = logistic_spec(encoder, sampled), encoder.matrix(held_out.snapshots)
    result = held_out.metadata[["decision", "part", "group"]].copy()
    for trial, fraction in enumerate(fractions):
        is_used = is_own | (batch.metadata.sample_key.to_numpy() < fraction * sampled)
        result[trial] = spec.fit(batch.take(is_used & ~is_in_fold), encoder, 0).matrix_logits(matrix)
    return result
