"""Fits each route's blend on out-of-fold logits, and measures it on rows that it was not fitted on."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import IMPUTATIONS, FeatureEncoder
from matchlake.hearthstone.model.win_model import Route
from matchlake.hearthstone.training import blending
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.validation import binning, metrics
from matchlake.hearthstone.validation.splits import NEWEST_FOLD
from matchlake.quality.observer import Outcomes

log = logging.getLogger(__name__)

# To try the unseen-card route, each part of the split has this share of the known cards masked.
MASKED_SHARE = 0.2
# If masking touches no more of the rows than this, the unseen-card route is fitted on all of them.
MIN_MASKED_ROW_SHARE = 0.05


@dataclass(frozen=True)
class UncalibratedRoute:
    """A route that has no blend yet, and the source of the logits that it is to blend."""

    route: Route
    # Given the holdout's snapshots of one part, and that part: logits from models that were not fitted on it.
    out_of_fold_logits: Callable[[EncodedSnapshots, int], np.ndarray]


@dataclass(frozen=True)
class Validation:
    """The calibrated routes, with their rows for `ops.metrics` and `ops.curves`."""

    routes: dict[str, Route]
    metrics: pd.DataFrame
    curves: pd.DataFrame
    outcomes: Outcomes


def validate(
    encoder: FeatureEncoder,
    holdout: LabelledBatch,
    known: UncalibratedRoute,
    unseen: UncalibratedRoute,
    seed: int,
    leaderboard: dict[str, np.ndarray] | None = None,
) -> Validation:
    """Calibrate and measure both routes on a holdout that is sorted by part.

    `leaderboard` has the holdout logits of the members to measure alone; by default, `known`'s, each calibrated.
    """
    log.info("Calibrating on %s held-out rows", f"{len(holdout):,}")
    logits = np.concatenate([known.out_of_fold_logits(snapshots, part) for part, snapshots in _by_part(holdout)])
    known_route, predictions = _calibrate(known.route, logits, holdout, encoder)
    slices = [*binning.SLICES, "dataset"] if predictions.dataset.nunique() > 1 else binning.SLICES
    bins = binning.bin_predictions(predictions.assign(route="known"), slices)
    tables = [metrics.compute(bins).assign(member="stack")]

    if leaderboard is None:
        leaderboard = {
            name: blending.out_of_fold(logits[:, [column]], holdout.labels, holdout.parts)
            for column, name in enumerate(known.route.members)
        }
    for name, member_logits in leaderboard.items():
        tables.append(_overall_metrics(predictions.assign(probability=special.expit(member_logits)), name))
    if holdout.is_in_fold(NEWEST_FOLD).any():
        tables.append(_measure_on_newest(known, logits, holdout))

    unseen_route, unseen_tables = _calibrate_unseen_route(
        unseen, LabelledBatch(holdout.snapshots, predictions), encoder, seed
    )
    return Validation(
        routes={"known": known_route, "unseen": unseen_route},
        metrics=pd.concat(tables + unseen_tables, ignore_index=True),
        curves=metrics.curves(bins),
        outcomes=binning.outcomes_of(bins[bins.slice == "all"]),
    )


def _measure_on_newest(known: UncalibratedRoute, logits: np.ndarray, holdout: LabelledBatch) -> pd.DataFrame:
    """The metrics of members that were fitted on the older games, in a blend that was fitted on those too."""
    is_newest = holdout.is_in_fold(NEWEST_FOLD)
    older_logits, older_labels = logits[~is_newest], holdout.labels[~is_newest]
    columns = blending.choose_members(older_logits, older_labels, holdout.parts[~is_newest])
    weights, bias = blending.fit_blend(older_logits[:, columns], older_labels)
    newest = holdout.take(is_newest)
    blended = known.out_of_fold_logits(newest.snapshots, NEWEST_FOLD)[:, columns] @ weights + bias
    table = _overall_metrics(newest.metadata.assign(probability=special.expit(blended)), "stack")
    return table.assign(slice="time", slice_value="newest")


def _by_part(holdout: LabelledBatch) -> Iterator[tuple[int, EncodedSnapshots]]:
    for part in np.unique(holdout.parts):
        yield part, holdout.snapshots.take(holdout.parts == part)


def _calibrate(
    route: Route, logits: np.ndarray, holdout: LabelledBatch, encoder: FeatureEncoder
) -> tuple[Route, pd.DataFrame]:
    """The route with a blend fitted on all rows, and predictions for each part by a blend fitted on the others."""
    if not route.second_layer:
        columns = blending.choose_members(logits, holdout.labels, holdout.parts)
        route, logits = replace(route, members=[route.members[column] for column in columns]), logits[:, columns]
    blended = blending.out_of_fold(logits, holdout.labels, holdout.parts)
    predictions = holdout.metadata.assign(
        probability=special.expit(blended),
        turn=encoder.feature(holdout.snapshots, "turn").astype(int),
        hero=encoder.feature(holdout.snapshots, "player_hero_card_id").astype(int),
    )
    weights, bias = blending.fit_blend(logits, holdout.labels)
    return replace(route, weights=weights.tolist(), bias=bias), predictions


def _calibrate_unseen_route(
    unseen: UncalibratedRoute, holdout: LabelledBatch, encoder: FeatureEncoder, seed: int
) -> tuple[Route, list[pd.DataFrame]]:
    """Mask some known cards, try each imputation, and keep the one with the least log loss. Also gives the metrics.

    The holdout has each row's `probability` with no card masked.
    """
    masked, is_masked = _mask_cards(holdout, len(encoder.vocabulary), seed)
    routes = {}
    scores = {}
    for imputation in IMPUTATIONS:
        logits = []
        for part, snapshots in _by_part(masked):
            imputed = encoder.impute_unseen(snapshots, imputation, excluded=is_masked[part])
            logits.append(unseen.out_of_fold_logits(imputed, part))
        route = replace(unseen.route, imputation=imputation)
        routes[imputation], predictions = _calibrate(route, np.concatenate(logits), masked, encoder)
        scores[imputation] = _overall_metrics(predictions, "stack")

    # A tie goes to the last.
    best = min(reversed(IMPUTATIONS), key=lambda imputation: metrics.overall(scores[imputation])["log_loss"])
    tables = [table.assign(slice="treatment", slice_value=imputation) for imputation, table in scores.items()]
    tables.append(_overall_metrics(masked.metadata, "stack").assign(slice="treatment", slice_value="not_hidden"))
    tables.append(scores[best].assign(slice="route", slice_value="unseen"))
    return routes[best], tables


def _mask_cards(holdout: LabelledBatch, vocabulary_size: int, seed: int) -> tuple[LabelledBatch, np.ndarray]:
    """Make a random share of the vocabulary unseen in each part.

    Returns the rows that then have an unseen card, and by part and card whether it was masked.
    """
    cards = holdout.snapshots.cards
    # The extra last column is where UNSEEN, which is -1, lands.
    shape = (holdout.parts.max() + 1, vocabulary_size + 1)
    random_ranks = np.random.default_rng(seed).random(shape).argsort(axis=1)
    is_masked = random_ranks < MASKED_SHARE * vocabulary_size
    snapshots = holdout.snapshots.with_cards_masked(is_masked[holdout.parts[cards.snapshot_index], cards.name_index])
    masked = LabelledBatch(snapshots, holdout.metadata)
    if snapshots.has_unseen_cards.mean() > MIN_MASKED_ROW_SHARE:
        masked = masked.take(snapshots.has_unseen_cards)
    return masked, is_masked[:, :vocabulary_size]


def _overall_metrics(predictions: pd.DataFrame, member: str) -> pd.DataFrame:
    return metrics.compute(binning.bin_predictions(predictions, ["all"])).assign(member=member)
