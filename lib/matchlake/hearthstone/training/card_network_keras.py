"""Trains card networks, within one task. `model/card_network.py` describes it, and serves it without Keras."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from matchlake.hearthstone.features.cards import ZONES, Cards
from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.card_network import Hyperparameters, Weights
from matchlake.hearthstone.model.transforms import arcsinh_scale
from matchlake.lake.models.networks import adamw, fit, keras, tf

ops = keras.ops
Inputs = dict[str, np.ndarray]
# The context's mean and scale are estimated from this many rows.
SCALING_ROWS = 50_000


class CardNetworks(keras.Model):
    """Independent networks, one for each fold, that are trained in one pass over the same batches."""

    def __init__(self, start: Weights) -> None:
        super().__init__()
        self.networks = len(start["output"])
        self.card_width = start["attributes"].shape[1] // self.networks
        self.weights_by_name = {
            name: self.add_weight(shape=start[name].shape, name=name, initializer="zeros")
            for name in (*card_network.CARD_WEIGHTS, *card_network.DENSE_WEIGHTS)
        }
        for name, weight in self.weights_by_name.items():
            weight.assign(start[name])
        self.built = True

    def call(self, inputs: dict[str, Any]) -> Any:
        """Logits: a row for each snapshot, a column for each network."""
        weights = self.weights_by_name
        zone_sums = self._zone_sums(inputs)
        context = ops.einsum("rc,ncw->nrw", ops.cast(inputs["context"], "float32"), weights["context"])
        first_layer = ops.relu(context + zone_sums @ weights["sets"] + weights["bias"])
        second_layer = ops.relu(first_layer @ weights["deeper"] + weights["deeper_bias"])
        output = second_layer @ weights["output"] + first_layer @ weights["skip"]
        return ops.transpose(output[:, :, 0])

    def _zone_sums(self, inputs: dict[str, Any]) -> Any:
        weights = self.weights_by_name
        snapshot_count = ops.shape(inputs["context"])[0]
        # A name only adds to what the attributes say, so the embedding's rows for unseen cards stay zero.
        is_known = ops.cast(inputs["embedding_rows"][:, None] >= len(ZONES), "float32")
        embedded = tf.gather(weights["identities"], inputs["embedding_rows"]) * is_known
        cards = ops.relu(inputs["attributes"] @ weights["attributes"] + embedded)
        sums = tf.math.unsorted_segment_sum(cards, inputs["segment_ids"], snapshot_count * len(ZONES))
        sums = ops.reshape(sums, (-1, len(ZONES), self.networks, self.card_width))
        sums = ops.transpose(sums, (2, 0, 1, 3))
        return ops.reshape(sums, (self.networks, -1, len(ZONES) * self.card_width))


def initial_weights(
    encoder: FeatureEncoder, snapshots: EncodedSnapshots, hyperparameters: Hyperparameters, seeds: Sequence[int]
) -> Weights:
    """A network for each seed. Each starts the same, whichever others it is trained beside."""
    first_rows = snapshots.take(np.arange(min(len(snapshots), SCALING_ROWS)))  # Rows come in random order.
    scaling = _fit_scaling(encoder, first_rows)
    one_row = snapshots.take(np.arange(1))
    attribute_count = card_network.card_attributes(one_row.cards.stats).shape[1]
    context_width = card_network.context_features(scaling, encoder, one_row).shape[1]
    card_width = hyperparameters.card_width
    first_width, second_width = hyperparameters.first_width, hyperparameters.second_width
    # Each weight's shape, and the standard deviation of its values.
    shapes = {
        "attributes": ((attribute_count, card_width), 0.2),
        "identities": (((len(encoder.vocabulary) + 1) * len(ZONES), card_width), 0.0),
        "context": ((1, context_width, first_width), 0.5 * context_width**-0.5),
        "sets": ((1, len(ZONES) * card_width, first_width), 0.05),
        "bias": ((1, 1, first_width), 0.0),
        "deeper": ((1, first_width, second_width), first_width**-0.5),
        "deeper_bias": ((1, 1, second_width), 0.0),
        "output": ((1, second_width, 1), second_width**-0.5),
        "skip": ((1, first_width, 1), 0.05),
    }
    networks = [
        scaling | {name: random.normal(0, spread, shape).astype(np.float32) for name, (shape, spread) in shapes.items()}
        for random in map(np.random.default_rng, seeds)
    ]
    return card_network.join_networks(networks)


def train(
    start: Weights,
    encoder: FeatureEncoder,
    snapshots: EncodedSnapshots,
    targets: np.ndarray,
    is_held_out: np.ndarray,
    hyperparameters: Hyperparameters,
    seed: int,
) -> Weights:
    """Train each network further, on its column of `targets` and `is_held_out`."""
    random = np.random.default_rng(seed)
    batch_size = min(hyperparameters.batch_size, len(snapshots))
    # Compiled code needs one shape: a batch's cards are padded, or in rare cases cut, to this many.
    card_capacity = int(1.1 * batch_size * snapshots.cards.count_per_snapshot().mean()) + 64

    # Each row is drawn several times, so its context is worked out once, and takes the place of its features.
    contexts = (card_network.context_features(start, encoder, chunk) for chunk in snapshots.chunks())
    prepared = EncodedSnapshots(np.concatenate([context.astype(np.float16) for context in contexts]), snapshots.cards)
    first_hero_column = len(start["mean"])

    def batches() -> Iterator[tuple[Inputs, np.ndarray]]:
        for rows in _shuffled_batches(len(prepared), batch_size, random):
            batch = _drop_card_names(prepared.take(rows), hyperparameters.card_dropout, random)
            batch.numeric[random.random(batch_size) < hyperparameters.hero_dropout, first_hero_column:] = 0
            inputs = network_inputs(batch.numeric, batch.cards, card_capacity)
            yield inputs, np.hstack([targets[rows], ~is_held_out[rows]], dtype=np.float32)

    model = CardNetworks(start)
    optimizer = adamw(hyperparameters.steps, hyperparameters.learning_rate, hyperparameters.weight_decay)
    fit(model, optimizer, _masked_log_loss, batches(), hyperparameters.steps)
    return start | {name: weight.numpy() for name, weight in model.weights_by_name.items()}


def network_inputs(context: np.ndarray, cards: Cards, card_capacity: int) -> Inputs:
    """What `CardNetworks` is called with. The arrays that have a row for each card get `card_capacity` rows."""
    return {
        "context": context,
        "attributes": _pad(card_network.card_attributes(cards.stats), card_capacity, fill=0),
        "embedding_rows": _pad(card_network.embedding_rows(cards), card_capacity, fill=0),
        # A negative segment is left out of the sums.
        "segment_ids": _pad(card_network.segment_ids(cards), card_capacity, fill=-1),
    }


def _pad(values: np.ndarray, length: int, fill: int) -> np.ndarray:
    padded = np.full((length, *values.shape[1:]), fill, values.dtype)
    padded[: len(values)] = values[:length]
    return padded


def _fit_scaling(encoder: FeatureEncoder, snapshots: EncodedSnapshots) -> Weights:
    """The mean to subtract from each continuous feature, and the factor to multiply it by."""
    values = arcsinh_scale(encoder.continuous_features(snapshots))
    deviation = values.std(axis=0)
    # A feature that never varied has learnt nothing, so it must stay silent when it does.
    scale = np.where(deviation > 1e-4, 1 / (deviation + 0.05), 0)
    return {"mean": values.mean(axis=0), "scale": scale.astype(np.float32)}


def _shuffled_batches(row_count: int, batch_size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The row indices of each batch, epoch after epoch. An epoch's last, partial batch is dropped."""
    rows_in_full_batches = row_count // batch_size * batch_size
    while True:
        yield from random.permutation(row_count)[:rows_in_full_batches].reshape(-1, batch_size)


def _drop_card_names(batch: EncodedSnapshots, mean_rate: float, random: np.random.Generator) -> EncodedSnapshots:
    """Mask cards at a rate that varies by snapshot, from a known deck to a wholly new one."""
    snapshot_rates = random.beta(0.7, 0.7 / mean_rate - 0.7, len(batch))
    card_rates = snapshot_rates[batch.cards.snapshot_index]
    return batch.with_cards_masked(random.random(len(card_rates)) < card_rates)


def _masked_log_loss(targets: Any, logits: Any) -> Any:
    """A row of `targets` has each network's target, then for each whether it may learn from the row."""
    labels, trains_network = ops.split(targets, 2, axis=1)
    return ops.sum((ops.softplus(logits) - logits * labels) * trains_network, axis=1)
