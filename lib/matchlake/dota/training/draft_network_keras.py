"""Trains the default model, on the driver."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matchlake.dota.model import draft_network
from matchlake.dota.model.draft_network import GATE_SCALE, HABITS, Weights
from matchlake.dota.model.drafts import (
    ENEMY_BAN,
    LATEST_ALLY,
    OWN_BAN,
    RELATIONS,
    SOME_BAN,
    UNAVAILABLE,
    Drafts,
    Questions,
    completions,
    index_in,
    next_choices,
)
from matchlake.dota.model.history import History
from matchlake.lake.models.networks import adamw, fit, keras, named_weights, tf

ops = keras.ops


@dataclass(frozen=True)
class Settings:
    dimensions: int = 32
    width: int = 160
    batch: int = 48
    steps: int = 3000
    refit_steps: int = 600
    learning_rate: float = 0.008
    refit_rate: float = 0.004
    weight_decay: float = 0.3
    dropout: float = 0.15
    # Matches are drawn with a weight that halves every so many matches back; it narrows as training goes on.
    half_lives: tuple[float, float, float] = (15000, 3000, 700)
    # A model answers for some time after its training, so it learns from a meta that is up to this many matches old.
    staleness: int = 500

    @classmethod
    def for_matches(cls, count: int) -> "Settings":
        steps = int(np.clip(0.5 * count**0.85, 100, cls.steps))
        return cls(steps=steps, refit_steps=steps // 5, staleness=min(cls.staleness, count // 5))


class DraftNetwork(keras.Model):
    def __init__(self, heroes: int, stages: int, features: int, settings: Settings) -> None:
        super().__init__()
        width, known = settings.width, RELATIONS * settings.dimensions + stages
        shapes = {
            # The last row is for padding and for heroes added later; it stays zero.
            "embedding": ((heroes + 1, settings.dimensions), 0.05),
            "first": ((known, width), known**-0.5),
            "first_bias": ((width,), 0.0),
            "second": ((width, width), 0.5 * width**-0.5),
            "second_bias": ((width,), 0.0),
            "gates": ((width, features), 0.0),
            "stage_gates": ((stages, features), 0.0),
            "output": ((width, heroes), 0.01),
        }
        self.named = named_weights(self, shapes)
        self.is_hero = (np.arange(heroes + 1) < heroes).astype(np.float32)[:, None]
        self.named["embedding"].assign(self.named["embedding"] * self.is_hero)
        self.built = True

    def call(self, inputs: dict[str, Any]) -> Any:
        weights = self.named
        drafts, questions, _, steps = inputs["relations"].shape
        sums = ops.reshape(inputs["relations"], (drafts, -1, steps)) @ tf.gather(
            weights["embedding"] * self.is_hero, inputs["hero"]
        )
        stage = ops.reshape(inputs["stage"], (drafts * questions, -1))
        known = ops.concatenate([ops.reshape(sums, (drafts * questions, -1)), stage], axis=1)
        hidden = ops.relu(known @ weights["first"] + weights["first_bias"])
        hidden = (hidden + ops.relu(hidden @ weights["second"] + weights["second_bias"])) * inputs.get("dropout", 1.0)
        gates = ops.reshape(
            (hidden @ weights["gates"] + stage @ weights["stage_gates"]) * GATE_SCALE, (drafts, questions, -1)
        )
        meta, own, other = gates[:, :, : -2 * HABITS], gates[:, :, -2 * HABITS : -HABITS], gates[:, :, -HABITS:]
        swap = inputs["is_dire"] * (other - own)
        direct = ops.reshape(hidden @ weights["output"], (drafts, questions, -1))
        return direct + ops.concatenate([meta, own + swap, other - swap], axis=2) @ inputs["features"]


class Trainer:
    def __init__(self, drafts: Drafts, history: History, seed: int, settings: Settings | None = None) -> None:
        keras.utils.set_random_seed(seed)
        self.drafts, self.history, self.random = drafts, history, np.random.default_rng(seed)
        self.settings = settings or Settings.for_matches(len(drafts))
        # Dropout masks are drawn from a pool: fresh random numbers would take a third of each step.
        kept = 1 - self.settings.dropout
        self.masks = (self.random.random((4096, self.settings.width)) < kept).astype(np.float32) / np.float32(kept)
        inputs, _ = self._batch(np.arange(1))
        self.model = DraftNetwork(
            len(history.heroes), inputs["stage"].shape[2], inputs["features"].shape[1], self.settings
        )

    def fit(self, matches: int) -> Weights:
        """On the first so many matches."""
        settings = self.settings
        return self._run(matches, settings.steps, settings.learning_rate, settings.half_lives[:2])

    def refit(self) -> Weights:
        """Go on through the newest match."""
        settings = self.settings
        return self._run(len(self.drafts), settings.refit_steps, settings.refit_rate, settings.half_lives[1:])

    def _run(self, matches: int, steps: int, learning_rate: float, half_lives: tuple[float, ...]) -> Weights:
        def batches() -> Iterator[Any]:
            for half_life in np.geomspace(half_lives[0], half_lives[1], steps + 1):
                # An exponential age, cut off at the oldest match.
                drawn = self.random.random(self.settings.batch) * (1 - 0.5 ** (matches / half_life))
                yield self._batch(matches - 1 - (-half_life * np.log2(1 - drawn)).astype(int).clip(max=matches - 1))

        def loss(targets: dict[str, Any], logits: Any) -> Any:
            chances = ops.log_softmax(logits - 1e4 * targets["taken"])
            return -ops.sum(chances * ops.one_hot(targets["answer"], logits.shape[2]), axis=2)

        fit(self.model, adamw(steps, learning_rate, self.settings.weight_decay), loss, batches(), steps)
        return {name: weight.numpy() for name, weight in self.model.named.items()}

    def _batch(self, rows: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        drafts, heroes = self.drafts[rows], self.history.heroes
        questions = self._blurred(next_choices(drafts).joined(completions(drafts)))
        seen = (rows - self.random.integers(0, self.settings.staleness + 1, len(rows))).clip(0)
        targets = {
            "taken": questions.taken(heroes).astype(np.float32),
            "answer": index_in(heroes, questions.answer).astype(np.int32),
        }
        dropout = self.masks[self.random.integers(len(self.masks), size=questions.task.size)]
        return draft_network.inputs_of(questions, self.history, seen) | {"dropout": dropout}, targets

    def _blurred(self, questions: Questions) -> Questions:
        """People often give no order, no teams, and only some of the bans. Some drafts are shown that way."""
        relations, count = questions.relations, len(questions.hero)
        rows = np.flatnonzero(self.random.random(count) < 0.08)
        is_told = self.random.random((len(rows), 1, relations.shape[3])) < self.random.choice(
            [0, 0.5, 1, 1], (len(rows), 1, 1)
        )
        relations[rows, :, SOME_BAN] = (relations[rows, :, OWN_BAN] | relations[rows, :, ENEMY_BAN]) & is_told
        relations[rows, :, UNAVAILABLE] &= is_told
        relations[rows, :, OWN_BAN] = relations[rows, :, ENEMY_BAN] = relations[rows, :, LATEST_ALLY:] = False
        return replace(questions, teams=questions.teams * (self.random.random((count, 2)) > 0.15))
