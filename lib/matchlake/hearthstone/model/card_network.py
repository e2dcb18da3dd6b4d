"""The card network's inputs and its forward pass, in numpy. `training/card_network_keras.py` trains it.

It is a deep-sets model: each card is encoded from its attributes and an embedding of its name, the cards of each zone
are summed, and two dense layers read the sums beside the snapshot's other features (its context).

The weights hold one network for each fold, trained without that fold. Alone, each gives out-of-fold predictions;
averaged, they are the model.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from matchlake.hearthstone.features.cards import (
    ATTACK,
    COST,
    HEALTH,
    MAX_HEALTH,
    MINION,
    SPELL,
    TRAIT_BITS,
    TRAITS,
    TYPE,
    WEAPON,
    ZONE,
    ZONES,
    Cards,
)
from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model.transforms import arcsinh_scale

# The arrays, by the names that they are stored under. `mean` and `scale` standardise the context of all the networks.
Weights = dict[str, np.ndarray]
# The card encoder: a dense layer and the name embedding. The networks' columns stand side by side.
CARD_WEIGHTS = ("attributes", "identities")
# The dense layers. Their first axis is the network.
DENSE_WEIGHTS = ("context", "sets", "bias", "deeper", "deeper_bias", "output", "skip")


@dataclass(frozen=True)
class Hyperparameters:
    card_width: int = 16
    first_width: int = 64
    second_width: int = 32
    steps: int = 2000
    batch_size: int = 1024
    learning_rate: float = 0.005
    weight_decay: float = 0.3
    # How often a card's name, or a snapshot's heroes and extras, are masked: a new one is then an ordinary input.
    card_dropout: float = 0.3
    hero_dropout: float = 0.15


def card_attributes(stats: np.ndarray) -> np.ndarray:
    """A row for each card, with all that is known of it but its name."""
    amounts = arcsinh_scale(stats[:, [COST, ATTACK, HEALTH, MAX_HEALTH]].astype(np.float32))
    traits = (stats[:, TRAIT_BITS, None] >> np.arange(len(TRAITS), dtype=np.int16)) & 1
    one_hot_zone = stats[:, ZONE, None] == np.arange(len(ZONES))
    one_hot_type = stats[:, TYPE, None] == np.array([MINION, SPELL, WEAPON])
    return np.hstack([amounts * 2 - 1, traits, one_hot_zone, one_hot_type], dtype=np.float32)


def embedding_rows(cards: Cards) -> np.ndarray:
    """Each card's row in the embedding, which has one for each name and zone. The first three are for unseen cards."""
    return (cards.name_index + 1) * len(ZONES) + cards.stats[:, ZONE]


def segment_ids(cards: Cards) -> np.ndarray:
    """Which sum each card goes into: there is one for each snapshot and zone."""
    return cards.snapshot_index * len(ZONES) + cards.stats[:, ZONE]


def context_features(weights: Weights, encoder: FeatureEncoder, snapshots: EncodedSnapshots) -> np.ndarray:
    """The standardised continuous features, then the heroes one-hot and the extras."""
    standardised = (arcsinh_scale(encoder.continuous_features(snapshots)) - weights["mean"]) * weights["scale"]
    return np.hstack([standardised.clip(-6, 6), encoder.heroes_and_extras(snapshots)], dtype=np.float32)


def select_networks(weights: Weights, first: int, count: int = 1) -> Weights:
    """The weights of some of the networks alone."""
    card_width = weights["attributes"].shape[1] // _network_count(weights)
    selected = dict(weights)
    for name in CARD_WEIGHTS:
        selected[name] = weights[name][:, first * card_width : (first + count) * card_width]
    for name in DENSE_WEIGHTS:
        selected[name] = weights[name][first : first + count]
    return selected


def join_networks(some: list[Weights]) -> Weights:
    """The reverse of `select_networks`. They must share their `mean` and `scale`."""
    of_cards = {name: np.hstack([weights[name] for weights in some]) for name in CARD_WEIGHTS}
    return some[0] | of_cards | {name: np.concatenate([weights[name] for weights in some]) for name in DENSE_WEIGHTS}


def logits(weights: Weights, encoder: FeatureEncoder, snapshots: EncodedSnapshots) -> np.ndarray:
    """A row for each snapshot, a column for each network."""
    zone_sums = _zone_sums(weights, snapshots.cards)
    context = context_features(weights, encoder, snapshots)
    first_layer = _relu(context @ weights["context"] + zone_sums @ weights["sets"] + weights["bias"])
    second_layer = _relu(first_layer @ weights["deeper"] + weights["deeper_bias"])
    output = second_layer @ weights["output"] + first_layer @ weights["skip"]
    return output[:, :, 0].T


def _zone_sums(weights: Weights, cards: Cards) -> np.ndarray:
    """Encode the cards and sum them within each zone. The axes are network, snapshot, and the zones' sums in a row."""
    encoded = card_attributes(cards.stats) @ weights["attributes"]
    encoded += weights["identities"][embedding_rows(cards)]
    card_count = len(encoded)
    # A product with a sparse matrix of ones is a fast segment sum.
    membership = sparse.csr_array(
        (np.ones(card_count, np.float32), (segment_ids(cards), np.arange(card_count))),
        shape=(cards.snapshot_count * len(ZONES), card_count),
    )
    networks = _network_count(weights)
    sums = (membership @ _relu(encoded)).reshape(cards.snapshot_count, len(ZONES), networks, -1)
    return sums.transpose(2, 0, 1, 3).reshape(networks, cards.snapshot_count, -1)


def _network_count(weights: Weights) -> int:
    return len(weights["output"])


def _relu(values: np.ndarray) -> np.ndarray:
    """Overwrites its argument, to save a copy."""
    return np.maximum(values, 0, out=values)
