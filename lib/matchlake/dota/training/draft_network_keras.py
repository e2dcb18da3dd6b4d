"""Trains the `default` recipe with Keras, on the driver. `model.draft_network` is the network."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from matchlake.dota.model import draft_network, habits, meta, precedents
from matchlake.dota.model.draft_network import GATE_SCALE, PAIR_MASK, STAGE_SIZE, Arrays
from matchlake.dota.model.drafts import Drafts, hero_index
from matchlake.dota.model.history import History
from matchlake.dota.model.questions import BAN, COMPLETE, PICK, RELATION_COUNT, TASK_COUNT, completions, next_choices
from matchlake.dota.model.vectors import Weights
from matchlake.dota.training.masking import mask_at_random
from matchlake.lake.models.networks import adamw, fit, keras

EMBEDDING_SIZE = 32
HIDDEN_SIZE = 160
BATCH_MATCHES = 32
WEIGHT_DECAY = 0.3
DROPOUT = 0.15
# Dropout masks are drawn from a pool: fresh random numbers would take a third of each step.
DROPOUT_POOL_SIZE = 4096
# A draft has fewer teams to complete than next choices.
COMPLETION_WEIGHT = 2.5
STARTING_HALF_LIVES = (60, 300)
CHECKPOINT_MATCHES = 10
# A lake is not always up to date, so this share of the drafts see a history that is so many matches old.
STALE_SHARE = 0.25
STALE_MATCHES = (7, 700)


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    # A match's sampling weight halves with every so many matches of age. The half-life shrinks from the first value
    # to the second as training goes on.
    half_lives: tuple[float, float]

    @classmethod
    def from_scratch(cls, match_count: int) -> "Schedule":
        return cls(int(np.clip(0.5 * match_count**0.85, 100, 2200)), 0.005, (15_000, 1500))

    @classmethod
    def further(cls, new_matches: int) -> "Schedule":
        half_life = max(new_matches / 2, 1000)
        return cls(int(np.clip(0.6 * new_matches, 30, 300)), 0.001, (half_life, 1000))


class DraftNetwork(keras.Model):
    """Holds the weights of `draft_network.forward` while they are trained."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.named = {name: self.add_weight(values.shape, "zeros", name=name) for name, values in weights.items()}
        for name, values in weights.items():
            self.named[name].assign(values)
        # The embedding's last row is for padding and for unknown heroes; this mask keeps it zero.
        self.embedding_mask = np.ones((len(weights["embedding"]), 1), np.float32)
        self.embedding_mask[-1] = 0
        self.built = True

    def call(self, inputs: Arrays) -> Any:
        weights = self.named | {"embedding": self.named["embedding"] * self.embedding_mask}
        return draft_network.forward(weights, inputs, keras.ops)


def masked_cross_entropy(targets: Arrays, logits: Any) -> Any:
    """Softmax cross-entropy over the heroes that are not taken. A padded question has no target, and costs 0."""
    ops = keras.ops
    log_probabilities = ops.log_softmax(logits - 1e4 * targets["taken"])
    return -ops.sum(log_probabilities * ops.one_hot(targets["hero"], logits.shape[2]), axis=2) * targets["weight"]


def initial_weights(hero_count: int, rng: np.random.Generator) -> Weights:
    context_size = RELATION_COUNT * EMBEDDING_SIZE + STAGE_SIZE
    # Each weight's shape, and the standard deviation of its values.
    shapes = {
        "embedding": ((hero_count + 1, EMBEDDING_SIZE), 0.05),
        "first": ((context_size, HIDDEN_SIZE), context_size**-0.5),
        "first_bias": ((HIDDEN_SIZE,), 0.0),
        "second": ((HIDDEN_SIZE, HIDDEN_SIZE), 0.5 * HIDDEN_SIZE**-0.5),
        "second_bias": ((HIDDEN_SIZE,), 0.0),
        "output": ((HIDDEN_SIZE, hero_count), 0.01),
    }
    gate_counts = {
        "gates": meta.FEATURES + 2 * habits.FEATURES,
        "pair_gates": PAIR_MASK.size,
        "precedent_gates": precedents.ROLES,
    }
    for name, count in gate_counts.items():
        shapes |= {name: ((HIDDEN_SIZE, count), 0.0), f"stage_{name}": ((STAGE_SIZE, count), 0.0)}
    weights = {name: rng.normal(0, spread, shape).astype(np.float32) for name, (shape, spread) in shapes.items()}
    weights["embedding"][-1] = 0
    # It starts as the recent rates alone: a few hundred matches would teach it their heroes, but not to follow rates.
    by_task = weights["stage_gates"][-TASK_COUNT:]
    for task, channel in ((PICK, meta.PICKS), (BAN, meta.BANS), (COMPLETE, meta.PICKS)):
        for half_life in STARTING_HALF_LIVES:
            by_task[task, meta.feature_index(half_life, channel)] = 1 / len(STARTING_HALF_LIVES) / GATE_SCALE
    return weights


class DraftNetworkTrainer:
    """The `Trainer` of the `default` recipe. It learns both tasks at once: next choices and team completions."""

    def __init__(self, drafts: Drafts, heroes: np.ndarray, seed: int, weights: Weights | None = None) -> None:
        self.history = History(drafts, heroes, np.arange(0, len(drafts), CHECKPOINT_MATCHES))
        self.rng = np.random.default_rng(seed)
        self.model = DraftNetwork(weights or initial_weights(len(heroes), self.rng))
        self._masks = (self.rng.random((DROPOUT_POOL_SIZE, HIDDEN_SIZE)) >= DROPOUT) / np.float32(1 - DROPOUT)

    def fit(self, match_count: int) -> Weights:
        return self._train(match_count, Schedule.from_scratch(match_count))

    def refit(self, new_matches: int) -> Weights:
        return self._train(len(self.history.drafts), Schedule.further(new_matches))

    def _train(self, match_count: int, schedule: Schedule) -> Weights:
        optimizer = adamw(schedule.steps, schedule.learning_rate, WEIGHT_DECAY)
        # Batches are made beside the training step, and the threads of their products would fight it for the cores.
        with threadpool_limits(1, "blas"):
            fit(self.model, optimizer, masked_cross_entropy, self._batches(match_count, schedule), schedule.steps)
        return {name: weight.numpy() for name, weight in self.model.named.items()}

    def _batches(self, match_count: int, schedule: Schedule) -> Iterator[tuple[Arrays, Arrays]]:
        # One more than the steps, since the training loop prefetches.
        for half_life in np.geomspace(*schedule.half_lives, schedule.steps + 1):
            yield self._batch(self._sample_rows(match_count, half_life))

    def _sample_rows(self, match_count: int, half_life: float) -> np.ndarray:
        """Draw matches by age, from an exponential distribution that is truncated at the oldest match."""
        quantiles = self.rng.random(BATCH_MATCHES) * (1 - 0.5 ** (match_count / half_life))
        ages = (-half_life * np.log2(1 - quantiles)).astype(int)
        newest = match_count - 1
        return newest - ages.clip(max=newest)

    def _batch(self, rows: np.ndarray) -> tuple[Arrays, Arrays]:
        rng, drafts, heroes = self.rng, self.history.drafts[rows], self.history.heroes
        questions = mask_at_random(next_choices(drafts).concatenate(completions(drafts)), rng)
        least, most = np.log(STALE_MATCHES)
        staleness = np.exp(rng.uniform(least, most, len(rows))) * (rng.random(len(rows)) < STALE_SHARE)
        time = (rows - staleness.astype(int)).clip(0)
        inputs = draft_network.inputs_of(questions, heroes) | self.history.inputs(questions, time)
        inputs["dropout"] = self._masks[rng.integers(DROPOUT_POOL_SIZE, size=questions.task.size)]
        targets = {
            "taken": questions.taken(heroes).astype(np.float32),
            "hero": hero_index(heroes, questions.target).astype(np.int32),
            "weight": np.where(questions.task == COMPLETE, COMPLETION_WEIGHT, 1).astype(np.float32),
        }
        return inputs, targets
