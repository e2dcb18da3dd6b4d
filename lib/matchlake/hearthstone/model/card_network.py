"""A network that sees each zone as a set of cards, described by their attributes. This is its numpy half.

It is several networks side by side, each of which left one fold out: alone they give honest predictions for their
folds, and together they are the model.
"""

import numpy as np
from scipy import sparse

from matchlake.hearthstone.features.cards import (
    ATTACK,
    COST,
    HEALTH,
    MAX_HEALTH,
    TRAIT_BITS,
    TRAITS,
    TYPE,
    ZONE,
    ZONES,
    Cards,
)
from matchlake.hearthstone.features.encoder import FeatureEncoder, States

Weights = dict[str, np.ndarray]


def softened(values: np.ndarray) -> np.ndarray:
    """Keeps small numbers apart and large ones in reach: a first point of health matters more than a thirtieth."""
    size = np.abs(values).clip(max=200) * np.float32(0.25)
    return np.copysign(np.log(size + np.sqrt(size * size + 1)), values)  # arcsinh, which numpy seldom vectorises.


def card_attributes(stats: np.ndarray) -> np.ndarray:
    """All that is known of a card without its name."""
    amounts = softened(stats[:, [COST, ATTACK, HEALTH, MAX_HEALTH]].astype(np.float32))
    traits = (stats[:, TRAIT_BITS, None] >> np.arange(len(TRAITS), dtype=np.int16)) & 1
    kinds = [stats[:, ZONE, None] == np.arange(len(ZONES)), stats[:, TYPE, None] == np.arange(3)]
    return np.hstack([amounts * 2 - 1, traits, *kinds], dtype=np.float32)


def identities(cards: Cards) -> np.ndarray:
    """Each card's row in the embedding: one for each zone and name. The first three are for unseen cards."""
    return (cards.name + 1) * len(ZONES) + cards.stats[:, ZONE]


def sets(cards: Cards) -> np.ndarray:
    return cards.owner * len(ZONES) + cards.stats[:, ZONE]


def context(weights: Weights, space: FeatureEncoder, states: States) -> np.ndarray:
    measures = (softened(space.measures(states)) - weights["mean"]) * weights["scale"]
    return np.hstack([measures.clip(-6, 6), space.hero_flags(states)], dtype=np.float32)


def one_of(weights: Weights, network: int) -> Weights:
    width = weights["attributes"].shape[1] // len(weights["output"])
    own = {name: values[network : network + 1] for name, values in weights.items() if values.ndim == 3}
    return (
        weights
        | own
        | {name: weights[name][:, network * width : (network + 1) * width] for name in ("attributes", "identities")}
    )


def logits(weights: Weights, space: FeatureEncoder, states: States) -> np.ndarray:
    """One column for each network."""
    networks, rows, cards = len(weights["output"]), len(states), states.cards
    encoded = card_attributes(cards.stats) @ weights["attributes"]
    encoded += weights["identities"][identities(cards)]
    members = np.ones(len(encoded), np.float32), (sets(cards), np.arange(len(encoded)))
    pooled = sparse.csr_array(members, shape=(rows * len(ZONES), len(encoded))) @ np.maximum(encoded, 0, out=encoded)
    pooled = pooled.reshape(rows, len(ZONES), networks, -1).transpose(2, 0, 1, 3).reshape(networks, rows, -1)
    hidden = context(weights, space, states) @ weights["context"] + pooled @ weights["sets"] + weights["bias"]
    deeper = np.maximum(hidden, 0, out=hidden) @ weights["deeper"] + weights["deeper_bias"]
    return (np.maximum(deeper, 0, out=deeper) @ weights["output"] + hidden @ weights["skip"])[:, :, 0].T
