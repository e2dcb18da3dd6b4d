"""Fits each route's last step on held-out predictions, and measures it on predictions that it was not fitted on."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special

from matchlake.hearthstone.features.encoder import TREATMENTS, FeatureEncoder, States, Treatment
from matchlake.hearthstone.model.win_model import Route
from matchlake.hearthstone.training.sample import Block
from matchlake.hearthstone.validation import metrics as measures

log = logging.getLogger(__name__)

# To try the unseen-card route, each part of the split has this share of the known cards hidden.
HIDDEN_SHARE = 0.2
# Logits for the states of one part, from models that were not fitted on that part.
HeldOut = Callable[[States, int], np.ndarray]


@dataclass(frozen=True)
class Validation:
    routes: dict[str, Route]
    metrics: pd.DataFrame
    curves: pd.DataFrame


def validate(
    space: FeatureEncoder,
    held: Block,
    routes: Mapping[str, tuple[Route, HeldOut]],
    seed: int,
    leaderboard: dict[str, np.ndarray] | None = None,
) -> Validation:
    """`leaderboard` has the members' held-out logits; by default they are what the known route blends."""
    log.info("Calibrating on %s held-out rows", f"{len(held):,}")
    route, held_out = routes["known"]
    logits = by_part(held, held_out)
    known, predictions = _calibrated(route, logits, held, space)
    bins = measures.binned(predictions.assign(route="known"))
    figures = [measures.metrics(bins).assign(member="stack")]
    for name, own in (leaderboard or dict(zip(route.members, logits.T, strict=True))).items():
        alone = measures.binned(predictions.assign(probability=special.expit(own)), ["all"])
        figures.append(measures.metrics(alone).assign(member=name))

    route, held_out = routes["unseen"]
    hidden, masked = _with_cards_hidden(space, held, seed)

    def treated(treatment: Treatment, states: States, part: int) -> np.ndarray:
        return held_out(space.treated(states, treatment, hidden[part]), part)

    options = {}
    for treatment in TREATMENTS:
        logits = by_part(masked, partial(treated, treatment))
        candidate, predictions = _calibrated(replace(route, treatment=treatment), logits, masked, space)
        found = measures.metrics(measures.binned(predictions, ["all"])).assign(member="stack")
        figures.append(found.assign(slice="treatment", slice_value=treatment))
        options[found.value[found.metric == "log_loss"].iloc[0]] = candidate, found
    unseen, found = options[min(options)]
    figures.append(found.assign(slice="route", slice_value="unseen"))
    return Validation({"known": known, "unseen": unseen}, pd.concat(figures, ignore_index=True), measures.curves(bins))


def by_part(held: Block, held_out: HeldOut) -> np.ndarray:
    """Logits in the order of `held`, whose rows must be sorted by part."""
    return np.concatenate([held_out(held.states.take(held.part == part), part) for part in np.unique(held.part)])


def blend(logits: np.ndarray, won: np.ndarray) -> tuple[np.ndarray, float]:
    """Logistic regression with no negative weight, drawn toward a plain average when games are few."""
    inputs = np.column_stack([logits, np.ones(len(won))])
    average = np.append(np.full(logits.shape[1], 1 / logits.shape[1]), 0)
    # With a game's 50 rows counting as one: a spread of 0.5 for a weight. The members know the base rate already, so
    # the bias gets 0.1.
    prior = np.append(np.full(logits.shape[1], 100), 2500)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z, gap = inputs @ weights, weights - average
        loss = np.logaddexp(0, z).sum() - z @ won + prior * gap @ gap
        return loss / len(won), (inputs.T @ (special.expit(z) - won) + 2 * prior * gap) / len(won)

    bounds = [(0, None)] * logits.shape[1] + [(None, None)]
    weights = optimize.minimize(objective, average, jac=True, bounds=bounds).x
    return weights[:-1], float(weights[-1])


def _calibrated(route: Route, logits: np.ndarray, held: Block, space: FeatureEncoder) -> tuple[Route, pd.DataFrame]:
    honest = np.zeros(len(held))
    for part in np.unique(held.part):
        is_out = held.part == part
        weights, bias = blend(logits[~is_out], held.won[~is_out])
        honest[is_out] = logits[is_out] @ weights + bias
    weights, bias = blend(logits, held.won)
    turn, hero = (
        held.states.numeric[:, space.features.index(name)].astype(int) for name in ("turn", "player_hero_card_id")
    )
    predictions = held.labels.assign(probability=special.expit(honest), turn=turn, hero=hero)
    return replace(route, weights=weights.tolist(), bias=bias), predictions


def _with_cards_hidden(space: FeatureEncoder, held: Block, seed: int) -> tuple[np.ndarray, Block]:
    """Which cards each part has hidden, and the rows that then have an unseen card."""
    size, cards = len(space.vocabulary), held.states.cards
    ranks = np.random.default_rng(seed).random((held.part.max() + 1, size + 1)).argsort(axis=1)
    hidden = ranks < HIDDEN_SHARE * size
    states = held.states.renamed(np.where(hidden[held.part[cards.owner], cards.name], -1, cards.name))
    masked = Block(states, held.labels)
    # With next to no cards there is nothing to hide, and the route is fitted like the other.
    return hidden[:, :size], masked.take(states.has_unseen_cards) if states.has_unseen_cards.mean() > 0.05 else masked
