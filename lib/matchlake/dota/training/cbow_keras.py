"""Trains the `blog` recipe: CBOW over each team's five picks, with one embedding matrix and negative sampling."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from matchlake.dota.model.drafts import TEAM_SIZE, Drafts, hero_index
from matchlake.dota.model.vectors import Weights
from matchlake.lake.models.networks import fit, keras

DIMENSIONS = 10
NEGATIVES = 5
BATCH_SIZE = 32
EPOCHS = 20
CONTEXT_SIZE = TEAM_SIZE - 1
PICKS_PER_MATCH = 2 * TEAM_SIZE
# Sampling negatives takes a float for each example and hero, so examples are made for this many matches at a time.
CHUNK_MATCHES = 2000


def examples(drafts: Drafts, heroes: np.ndarray, pick_counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One row for each pick, of indices into `heroes`: its four allies, the pick itself, then its negatives."""
    # The sort brings Radiant's picks first, then Dire's, then the bans.
    pick_steps = np.argsort(np.where(drafts.is_pick, drafts.side, 2), axis=1, kind="stable")[:, :PICKS_PER_MATCH]
    picks = np.take_along_axis(drafts.hero, pick_steps, axis=1)
    lineups = hero_index(heroes, picks).reshape(-1, TEAM_SIZE)
    # Each of a line-up's five rotations has another hero last, as the target.
    rotations = (np.arange(TEAM_SIZE)[:, None] + np.arange(TEAM_SIZE)) % TEAM_SIZE
    positives = lineups[:, rotations].reshape(-1, TEAM_SIZE)
    return np.hstack([positives, _negatives(drafts, heroes, pick_counts, rng)]).astype(np.int32)


def _negatives(drafts: Drafts, heroes: np.ndarray, pick_counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each pick, distinct heroes that its draft did not take, drawn by pick count to the power 0.75."""
    is_free = 1 - drafts.multi_hot(heroes, drafts.is_step)
    weights = ((pick_counts**0.75 + 1e-9) * is_free).repeat(PICKS_PER_MATCH, axis=0)
    # Weighted sampling without replacement: divide by exponential noise, and keep the largest.
    keys = weights / rng.standard_exponential(weights.shape)
    return np.argpartition(-keys, NEGATIVES, axis=1)[:, :NEGATIVES]


def network(hero_count: int) -> Any:
    """From a row of `examples` to a probability for the target and for each negative."""
    indices = keras.Input((TEAM_SIZE + NEGATIVES,), dtype="int32")
    vectors = keras.layers.Embedding(hero_count + 1, DIMENSIONS, name="embedding")(indices)
    context = keras.ops.mean(vectors[:, :CONTEXT_SIZE], axis=1, keepdims=True)
    candidates = vectors[:, CONTEXT_SIZE:]
    return keras.Model(indices, keras.ops.sigmoid(keras.ops.sum(context * candidates, axis=2)))


class CbowTrainer:
    """The `Trainer` of the `blog` recipe."""

    def __init__(self, drafts: Drafts, heroes: np.ndarray, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        self.drafts = drafts
        self.heroes = heroes
        self.rng = np.random.default_rng(seed)
        self.model = network(len(heroes))

    def fit(self, match_count: int) -> Weights:
        return self._train(self.drafts[:match_count], EPOCHS)

    def refit(self, new_matches: int) -> Weights:
        return self._train(self.drafts, epochs=1)

    def _train(self, drafts: Drafts, epochs: int) -> Weights:
        steps = epochs * (PICKS_PER_MATCH * len(drafts) // BATCH_SIZE)
        fit(self.model, keras.optimizers.RMSprop(), keras.losses.binary_crossentropy, self._batches(drafts), steps)
        embedding = self.model.get_layer("embedding").get_weights()[0]
        embedding[-1] = 0  # For heroes added later.
        return {"embedding": embedding}

    def _batches(self, drafts: Drafts) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Full batches without end. Each epoch has new negatives and a new order."""
        pick_counts = drafts.multi_hot(self.heroes, drafts.is_pick).sum(axis=0)
        labels = np.zeros((BATCH_SIZE, 1 + NEGATIVES), np.float32)
        labels[:, 0] = 1
        chunks = [drafts[start : start + CHUNK_MATCHES] for start in range(0, len(drafts), CHUNK_MATCHES)]
        while True:
            rows = np.vstack([examples(chunk, self.heroes, pick_counts, self.rng) for chunk in chunks])
            rows = self.rng.permutation(rows)
            for start in range(0, len(rows) - BATCH_SIZE + 1, BATCH_SIZE):
                yield rows[start : start + BATCH_SIZE], labels
