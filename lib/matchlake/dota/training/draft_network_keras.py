"""Trains the `default` recipe with Keras, on the driver. `model.draft_network` describes the network, and serves it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from matchlake.dota.model.draft_network import GATE_SCALE, inputs_of
from matchlake.dota.model.drafts import Drafts, hero_index
from matchlake.dota.model.history import HABIT_FEATURES, History
from matchlake.dota.model.questions import RELATION_COUNT, completions, next_choices
from matchlake.dota.model.vectors import Weights
from matchlake.dota.training.masking import mask_at_random
from matchlake.lake.models.networks import adamw, fit, keras, named_weights, tf

ops = keras.ops
# Inputs and targets.
Batch = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]
# Dropout masks are drawn from a pool: fresh random numbers would take a third of each step.
DROPOUT_POOL_SIZE = 4096


@dataclass(frozen=True)
class Hyperparameters:
    embedding_size: int = 32
    hidden_size: int = 160
    batch_size: int = 48
    steps: int = 3000
    refit_steps: int = 600
    learning_rate: float = 0.008
    refit_learning_rate: float = 0.004
    weight_decay: float = 0.3
    dropout: float = 0.15
    # A match's sampling weight halves with every so many matches of age. The half-life shrinks from the first value
    # to the second as training goes on.
    half_lives: tuple[float, float] = (15000, 3000)
    refit_half_lives: tuple[float, float] = (3000, 700)
    # A model is served for some time after its training, so it learns from a history up to this many matches old.
    max_staleness: int = 500

    @classmethod
    def for_matches(cls, match_count: int) -> "Hyperparameters":
        """The defaults, scaled down for a small dataset."""
        steps = int(np.clip(0.5 * match_count**0.85, 100, cls.steps))
        return cls(steps=steps, refit_steps=steps // 5, max_staleness=min(cls.max_staleness, match_count // 5))


class DraftNetwork(keras.Model):
    """The Keras twin of `draft_network.forward`, with dropout."""

    def __init__(self, hero_count: int, stage_size: int, feature_count: int, params: Hyperparameters) -> None:
        super().__init__()
        hidden_size = params.hidden_size
        context_size = RELATION_COUNT * params.embedding_size + stage_size
        # Each weight's shape, and the standard deviation of its initial values.
        shapes = {
            "embedding": ((hero_count + 1, params.embedding_size), 0.05),
            "first": ((context_size, hidden_size), context_size**-0.5),
            "first_bias": ((hidden_size,), 0.0),
            "second": ((hidden_size, hidden_size), 0.5 * hidden_size**-0.5),
            "second_bias": ((hidden_size,), 0.0),
            "gates": ((hidden_size, feature_count), 0.0),
            "stage_gates": ((stage_size, feature_count), 0.0),
            "output": ((hidden_size, hero_count), 0.01),
        }
        self.named = named_weights(self, shapes)
        # The embedding's last row is for padding and for heroes added later; this mask keeps it zero.
        self.embedding_mask = np.ones((hero_count + 1, 1), np.float32)
        self.embedding_mask[-1] = 0
        self.named["embedding"].assign(self.named["embedding"] * self.embedding_mask)
        self.built = True

    def call(self, inputs: dict[str, Any]) -> Any:
        weights = self.named
        draft_count, question_count, _, step_count = inputs["relations"].shape
        # The dense layers take one row for each question.
        flat = (draft_count * question_count, -1)
        by_draft = (draft_count, question_count, -1)

        relations = ops.reshape(inputs["relations"], (draft_count, -1, step_count))
        pooled = relations @ tf.gather(weights["embedding"] * self.embedding_mask, inputs["hero"])
        stage = ops.reshape(inputs["stage"], flat)
        context = ops.concatenate([ops.reshape(pooled, flat), stage], axis=1)
        hidden = ops.relu(context @ weights["first"] + weights["first_bias"])
        hidden = hidden + ops.relu(hidden @ weights["second"] + weights["second_bias"])
        hidden = hidden * inputs.get("dropout", 1.0)

        gates = ops.reshape((hidden @ weights["gates"] + stage @ weights["stage_gates"]) * GATE_SCALE, by_draft)
        meta_gates = gates[:, :, : -2 * HABIT_FEATURES]
        own_gates = gates[:, :, -2 * HABIT_FEATURES : -HABIT_FEATURES]
        enemy_gates = gates[:, :, -HABIT_FEATURES:]
        swap = inputs["is_dire"] * (enemy_gates - own_gates)
        direct_scores = ops.reshape(hidden @ weights["output"], by_draft)
        gates = ops.concatenate([meta_gates, own_gates + swap, enemy_gates - swap], axis=2)
        return direct_scores + gates @ inputs["features"]


def masked_cross_entropy(targets: dict[str, Any], logits: Any) -> Any:
    """Softmax cross-entropy over the heroes that are not taken. A padded question has no target, and costs 0."""
    log_probabilities = ops.log_softmax(logits - 1e4 * targets["taken"])
    return -ops.sum(log_probabilities * ops.one_hot(targets["hero"], logits.shape[2]), axis=2)


class DraftNetworkTrainer:
    """The `Trainer` of the `default` recipe. It learns both tasks at once: next choices and team completions."""

    def __init__(self, drafts: Drafts, history: History, seed: int, params: Hyperparameters | None = None) -> None:
        keras.utils.set_random_seed(seed)
        self.drafts = drafts
        self.history = history
        self.rng = np.random.default_rng(seed)
        self.params = params or Hyperparameters.for_matches(len(drafts))

        keep_rate = 1 - self.params.dropout
        is_kept = self.rng.random((DROPOUT_POOL_SIZE, self.params.hidden_size)) < keep_rate
        self.dropout_masks = is_kept.astype(np.float32) / np.float32(keep_rate)

        sample_inputs, _ = self._batch(np.arange(1))
        stage_size = sample_inputs["stage"].shape[2]
        feature_count = sample_inputs["features"].shape[1]
        self.model = DraftNetwork(len(history.heroes), stage_size, feature_count, self.params)

    def fit(self, match_count: int) -> Weights:
        params = self.params
        return self._train(match_count, params.steps, params.learning_rate, params.half_lives)

    def refit(self) -> Weights:
        params = self.params
        return self._train(len(self.drafts), params.refit_steps, params.refit_learning_rate, params.refit_half_lives)

    def _train(self, match_count: int, steps: int, learning_rate: float, half_lives: tuple[float, float]) -> Weights:
        optimizer = adamw(steps, learning_rate, self.params.weight_decay)
        fit(self.model, optimizer, masked_cross_entropy, self._batches(match_count, steps, half_lives), steps)
        return {name: weight.numpy() for name, weight in self.model.named.items()}

    def _batches(self, match_count: int, steps: int, half_lives: tuple[float, float]) -> Iterator[Batch]:
        first, last = half_lives
        # One more than the steps, since the training loop prefetches.
        for half_life in np.geomspace(first, last, steps + 1):
            yield self._batch(self._sample_rows(match_count, half_life))

    def _sample_rows(self, match_count: int, half_life: float) -> np.ndarray:
        """Draw matches by age, from an exponential distribution that is truncated at the oldest match."""
        quantiles = self.rng.random(self.params.batch_size) * (1 - 0.5 ** (match_count / half_life))
        ages = (-half_life * np.log2(1 - quantiles)).astype(int)
        newest = match_count - 1
        return newest - ages.clip(max=newest)

    def _batch(self, rows: np.ndarray) -> Batch:
        drafts = self.drafts[rows]
        questions = mask_at_random(next_choices(drafts).concatenate(completions(drafts)), self.rng)
        staleness = self.rng.integers(0, self.params.max_staleness + 1, len(rows))
        inputs = inputs_of(questions, self.history, time=(rows - staleness).clip(0))
        inputs["dropout"] = self.dropout_masks[self.rng.integers(DROPOUT_POOL_SIZE, size=questions.task.size)]
        targets = {
            "taken": questions.taken(self.history.heroes).astype(np.float32),
            "hero": hero_index(self.history.heroes, questions.target).astype(np.int32),
        }
        return inputs, targets
