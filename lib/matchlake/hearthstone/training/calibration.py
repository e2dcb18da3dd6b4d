"""Fits each route's blend on out-of-fold logits, and measures it on rows that it was not fitted on."""

import logging
from dataclasses import dataclass, replace

import pandas as pd
from scipy import special

from matchlake.hearthstone.features.encoder import IMPUTATIONS
from matchlake.hearthstone.model.win_model import Route
from matchlake.hearthstone.training import blending
from matchlake.hearthstone.training.held_out import NEWEST, PLAIN, HeldOut
from matchlake.hearthstone.validation import binning, metrics
from matchlake.quality.observer import Outcomes

log = logging.getLogger(__name__)

# If masking touches no more of the rows than this, the unseen-card route is fitted on all of them.
MIN_MASKED_ROW_SHARE = 0.05


@dataclass(frozen=True)
class Validation:
    """The calibrated routes, with their rows for `ops.metrics` and `ops.curves`."""

    routes: dict[str, Route]
    metrics: pd.DataFrame
    curves: pd.DataFrame
    outcomes: Outcomes


def validate(held_out: HeldOut, known: Route, unseen: Route) -> Validation:
    """Give both routes their blends, and measure them and each member. A blend's members are calibrated for that."""
    log.info("Calibrating on %s held-out rows", f"{len(held_out.rows):,}")
    known_route, predictions = _calibrate(known, held_out, PLAIN)
    slices = [*binning.SLICES, "dataset"] if predictions.dataset.nunique() > 1 else binning.SLICES
    bins = binning.bin_predictions(predictions.assign(route="known"), slices)
    tables = [metrics.compute(bins).assign(member="stack")]

    for name in dict.fromkeys([*known.members, *unseen.members]):
        logits = held_out.of(PLAIN, [name])
        alone = logits[:, 0] if known.second_layer else blending.out_of_fold(logits, held_out.labels, held_out.parts)
        tables.append(_overall_metrics(predictions.assign(probability=special.expit(alone)), name))
    if held_out.rows.is_newest.any():
        tables.append(_measure_on_newest(known, held_out))

    unseen_route, unseen_tables = _calibrate_unseen_route(unseen, replace(held_out, rows=predictions))
    return Validation(
        routes={"known": known_route, "unseen": unseen_route},
        metrics=pd.concat(tables + unseen_tables, ignore_index=True),
        curves=metrics.curves(bins),
        outcomes=binning.outcomes_of(bins[bins.slice == "all"]),
    )


def _measure_on_newest(known: Route, held_out: HeldOut) -> pd.DataFrame:
    """The metrics of members that were fitted on the older games, in a blend that was fitted on those too."""
    is_newest = held_out.rows.is_newest.to_numpy()
    route, _ = _calibrate(known, held_out.where(~is_newest), PLAIN)
    newest = held_out.where(is_newest)
    blended = newest.of(NEWEST, route.members) @ route.weights + route.bias
    table = _overall_metrics(newest.rows.assign(probability=special.expit(blended)), "stack")
    return table.assign(slice="time", slice_value="newest")


def _calibrate(route: Route, held_out: HeldOut, view: str) -> tuple[Route, pd.DataFrame]:
    """The route with a blend fitted on all rows, and predictions for each part by a blend fitted on the others."""
    labels, parts = held_out.labels, held_out.parts
    logits = held_out.of(view, [route.second_layer] if route.second_layer else route.members)
    columns, blended = blending.choose_members(logits, labels, parts)
    if not route.second_layer:
        route = replace(route, members=[route.members[column] for column in columns])
    weights, bias = blending.fit_blend(logits[:, columns], labels)
    predictions = held_out.rows.assign(probability=special.expit(blended))
    return replace(route, weights=weights.tolist(), bias=bias), predictions


def _calibrate_unseen_route(unseen: Route, held_out: HeldOut) -> tuple[Route, list[pd.DataFrame]]:
    """Try each imputation on the rows with masked cards, and keep the one with the least log loss. Also gives metrics.

    The rows have their `probability` with no card masked.
    """
    if held_out.rows.has_masked_card.mean() > MIN_MASKED_ROW_SHARE:
        held_out = held_out.where(held_out.rows.has_masked_card.to_numpy())
    routes = {}
    scores = {}
    for imputation in IMPUTATIONS:
        routes[imputation], predictions = _calibrate(replace(unseen, imputation=imputation), held_out, imputation)
        scores[imputation] = _overall_metrics(predictions, "stack")

    # A tie goes to the last.
    best = min(reversed(IMPUTATIONS), key=lambda imputation: metrics.overall(scores[imputation])["log_loss"])
    tables = [table.assign(slice="treatment", slice_value=imputation) for imputation, table in scores.items()]
    tables.append(_overall_metrics(held_out.rows, "stack").assign(slice="treatment", slice_value="not_hidden"))
    tables.append(scores[best].assign(slice="route", slice_value="unseen"))
    return routes[best], tables


def _overall_metrics(predictions: pd.DataFrame, member: str) -> pd.DataFrame:
    return metrics.compute(binning.bin_predictions(predictions, ["all"])).assign(member=member)
