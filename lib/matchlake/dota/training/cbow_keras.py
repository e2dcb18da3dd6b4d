"""The blog's model: CBOW over each team's five picks, with one embedding and negative sampling."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from matchlake.dota.model.draft_network import Weights
from matchlake.dota.model.drafts import NO_ENTRY, TEAM_SIZE, Drafts, index_in
from matchlake.dota.model.history import History
from matchlake.lake.models.networks import fit, keras

DIMENSIONS, NEGATIVES, BATCH, EPOCHS = 10, 5, 32, 20


def examples(drafts: Drafts, heroes: np.ndarray, frequency: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One row for each pick: its four allies, itself, then its negatives, as indices into `heroes`.

    Negatives are drawn without replacement by frequency to the power 0.75, never from the heroes that the draft took.
    """
    order = np.argsort(np.where(drafts.is_pick, drafts.side, 2), axis=1, kind="stable")[:, : 2 * TEAM_SIZE]
    teams = index_in(heroes, np.take_along_axis(drafts.hero, order, axis=1)).reshape(-1, TEAM_SIZE)
    rotations = (np.arange(TEAM_SIZE)[:, None] + np.arange(TEAM_SIZE)) % TEAM_SIZE
    weights = (frequency**0.75 + 1e-9) * (1 - drafts.marks(heroes, drafts.hero != NO_ENTRY))
    # The largest few of weight over an exponential draw are such a sample.
    keys = weights.repeat(2 * TEAM_SIZE, axis=0) / random.standard_exponential((len(teams) * TEAM_SIZE, len(heroes)))
    negatives = np.argpartition(-keys, NEGATIVES, axis=1)[:, :NEGATIVES]
    return np.hstack([teams[:, rotations].reshape(-1, TEAM_SIZE), negatives]).astype(np.int32)


def network(heroes: int) -> Any:
    indices = keras.Input((TEAM_SIZE + NEGATIVES,), dtype="int32")
    vectors = keras.layers.Embedding(heroes + 1, DIMENSIONS, name="embedding")(indices)
    context = keras.ops.mean(vectors[:, : TEAM_SIZE - 1], axis=1, keepdims=True)
    return keras.Model(indices, keras.ops.sigmoid(keras.ops.sum(context * vectors[:, TEAM_SIZE - 1 :], axis=2)))


class Trainer:
    def __init__(self, drafts: Drafts, history: History, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        self.drafts, self.heroes, self.random = drafts, history.heroes, np.random.default_rng(seed)
        self.model = network(len(self.heroes))

    def fit(self, matches: int) -> Weights:
        return self._run(self.drafts[:matches], EPOCHS)

    def refit(self) -> Weights:
        return self._run(self.drafts, 1)

    def _run(self, drafts: Drafts, epochs: int) -> Weights:
        frequency = drafts.marks(self.heroes, drafts.is_pick).sum(axis=0)
        is_target = np.tile(np.arange(1 + NEGATIVES) == 0, (BATCH, 1)).astype(np.float32)

        def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            while True:
                chunks = (drafts[start : start + 2000] for start in range(0, len(drafts), 2000))
                rows = self.random.permutation(
                    np.vstack([examples(chunk, self.heroes, frequency, self.random) for chunk in chunks])
                )
                for batch in rows[: len(rows) // BATCH * BATCH].reshape(-1, BATCH, rows.shape[1]):
                    yield batch, is_target

        steps = epochs * (2 * TEAM_SIZE * len(drafts) // BATCH)
        fit(self.model, keras.optimizers.RMSprop(), keras.losses.binary_crossentropy, batches(), steps)
        embedding = self.model.get_layer("embedding").get_weights()[0]
        embedding[-1] = 0  # For heroes added later.
        return {"embedding": embedding}
