"""Trains the card network, on the driver."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from matchlake.hearthstone.features.cards import ZONES
from matchlake.hearthstone.features.encoder import FeatureEncoder, States
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.card_network import Weights
from matchlake.lake.models.networks import adamw, fit, keras, named_weights, tf

ops = keras.ops


@dataclass(frozen=True)
class Settings:
    card_width: int = 16
    width: int = 64
    deeper_width: int = 32
    steps: int = 2000
    batch: int = 1024
    learning_rate: float = 0.005
    weight_decay: float = 0.3
    # How often a card's name, or a snapshot's heroes, are hidden: a new one is then an ordinary input.
    hide_cards: float = 0.3
    hide_heroes: float = 0.15


class CardNetworks(keras.Model):
    def __init__(self, networks: int, attributes: int, identities: int, context: int, settings: Settings) -> None:
        super().__init__()
        card, width, deeper = settings.card_width, settings.width, settings.deeper_width
        shapes = {
            "attributes": ((attributes, networks * card), 0.2),
            "identities": ((identities, networks * card), 0.0),
            "context": ((networks, context, width), 0.5 * context**-0.5),
            "sets": ((networks, len(ZONES) * card, width), 0.05),
            "bias": ((networks, 1, width), 0.0),
            "deeper": ((networks, width, deeper), width**-0.5),
            "deeper_bias": ((networks, 1, deeper), 0.0),
            "output": ((networks, deeper, 1), deeper**-0.5),
            "skip": ((networks, width, 1), 0.05),
        }
        self.networks, self.card_width = networks, card
        self.named = named_weights(self, shapes)
        self.built = True

    def call(self, inputs: dict[str, Any]) -> Any:
        weights, rows = self.named, ops.shape(inputs["context"])[0]
        # A name only adds to what the attributes say, so the rows for unseen cards stay zero.
        is_named = ops.cast(inputs["identities"][:, None] >= len(ZONES), "float32")
        named = tf.gather(weights["identities"], inputs["identities"]) * is_named
        cards = ops.relu(inputs["attributes"] @ weights["attributes"] + named)
        pooled = tf.math.unsorted_segment_sum(cards, inputs["sets"], rows * len(ZONES))
        pooled = ops.transpose(ops.reshape(pooled, (-1, len(ZONES), self.networks, self.card_width)), (2, 0, 1, 3))
        pooled = ops.reshape(pooled, (self.networks, -1, len(ZONES) * self.card_width))
        hidden = ops.relu(
            ops.einsum("rc,ncw->nrw", inputs["context"], weights["context"])
            + pooled @ weights["sets"]
            + weights["bias"]
        )
        deeper = ops.relu(hidden @ weights["deeper"] + weights["deeper_bias"])
        return ops.transpose((deeper @ weights["output"] + hidden @ weights["skip"])[:, :, 0])


def inputs_of(scaling: Weights, space: FeatureEncoder, states: States, capacity: int) -> dict[str, np.ndarray]:
    def padded(values: np.ndarray, fill: int = 0) -> np.ndarray:
        result = np.full((capacity, *values.shape[1:]), fill, values.dtype)
        result[: len(values)] = values[:capacity]
        return result

    return {
        "context": card_network.context(scaling, space, states),
        "attributes": padded(card_network.card_attributes(states.cards.stats)),
        "identities": padded(card_network.identities(states.cards)),
        "sets": padded(card_network.sets(states.cards), -1),  # A negative set is left out of the sums.
    }


def train(
    space: FeatureEncoder,
    states: States,
    won: np.ndarray,
    folds: np.ndarray,
    networks: int,
    settings: Settings,
    seed: int,
) -> tuple[Weights, CardNetworks]:
    """Network n is fitted on the rows whose fold is not n."""
    keras.utils.set_random_seed(seed)
    random = np.random.default_rng(seed)
    measures = card_network.softened(space.measures(states.take(random.permutation(len(states))[:50_000])))
    # A feature that never varied has learnt nothing, so it must stay silent when it does.
    spread = measures.std(axis=0)
    scaling = {"mean": measures.mean(axis=0), "scale": ((spread > 1e-4) / (spread + 0.05)).astype(np.float32)}

    rows = min(settings.batch, len(states))
    # Compiled code needs one shape: a batch's cards are padded, or in rare cases cut, to this many.
    capacity = int(1.1 * rows * states.cards.total().mean()) + 64

    def batches() -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
        while True:
            for chosen in random.permutation(len(states))[: len(states) // rows * rows].reshape(-1, rows):
                batch = states.take(chosen)
                # The share of hidden cards varies by row, from a known deck to a wholly new one.
                share = random.beta(0.7, 0.7 / settings.hide_cards - 0.7, rows)[batch.cards.owner]
                batch = batch.renamed(np.where(random.random(len(share)) < share, -1, batch.cards.name))
                inputs = inputs_of(scaling, space, batch, capacity)
                inputs["context"][random.random(rows) < settings.hide_heroes, len(spread) :] = 0
                yield (
                    inputs,
                    np.column_stack([won[chosen], folds[chosen, None] != np.arange(networks)]).astype(np.float32),
                )

    def loss(targets: Any, logits: Any) -> Any:
        return ops.sum((ops.softplus(logits) - logits * targets[:, :1]) * targets[:, 1:], axis=1)

    sizes = {name: values.shape[-1] for name, values in next(batches())[0].items()}
    identities = (len(space.vocabulary) + 1) * len(ZONES)
    model = CardNetworks(networks, sizes["attributes"], identities, sizes["context"], settings)
    fit(model, adamw(settings.steps, settings.learning_rate, settings.weight_decay), loss, batches(), settings.steps)
    return scaling | {name: weight.numpy() for name, weight in model.named.items()}, model
