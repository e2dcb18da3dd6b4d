"""A trained Dota model, served by numpy alone."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from matchlake.dota.model import draft_network
from matchlake.dota.model.draft_network import Weights
from matchlake.dota.model.drafts import ALLY, Questions, index_in
from matchlake.dota.model.history import History
from matchlake.lake.models.registry import StoredModel, pack, unpack

EMBEDDING_SIZE = 16


@dataclass(frozen=True)
class DraftModel:
    recipe: str
    weights: Weights
    # As it stood after the last match trained on.
    history: History

    @property
    def heroes(self) -> np.ndarray:
        return self.history.heroes

    @cached_property
    def embedding(self) -> np.ndarray:
        """The blog's own vectors; or what a hero, as an ally, adds to the network's first layer, compressed."""
        vectors = self.weights["embedding"][:-1]
        if self.recipe == "blog":
            return vectors
        size = vectors.shape[1]
        effects = _directions(vectors @ self.weights["first"][ALLY * size : (ALLY + 1) * size])
        components, strengths, _ = np.linalg.svd(effects, full_matrices=False)
        return (components * strengths)[:, :EMBEDDING_SIZE]

    def logits(self, questions: Questions) -> np.ndarray:
        """(drafts, questions, heroes); minus infinity for a hero that is taken."""
        if self.recipe == "blog":
            allies = questions.relations[:, :, ALLY].astype(np.float32)
            context = allies @ self.weights["embedding"][index_in(self.heroes, questions.hero)]
            scores = context / allies.sum(axis=2, keepdims=True).clip(1) @ self.embedding.T
        else:
            now = np.zeros(len(questions.hero), int)
            scores = draft_network.logits(self.weights, draft_network.inputs_of(questions, self.history, now))
        return np.where(questions.taken(self.heroes), -np.inf, scores)

    @cached_property
    def directions(self) -> np.ndarray:
        return _directions(self.embedding)

    def similarities(self) -> np.ndarray:
        """Cosines between all heroes; minus infinity from a hero to itself."""
        return np.where(np.eye(len(self.heroes), dtype=bool), -np.inf, self.directions @ self.directions.T)

    def files(self) -> dict[str, bytes]:
        return {
            "weights.npz": pack(self.weights),
            "history.npz": pack({f.name: getattr(self.history, f.name) for f in fields(History)}),
        }

    @classmethod
    def load(cls, stored: StoredModel) -> "DraftModel":
        weights, history = (unpack((stored.folder / name).read()) for name in ("weights.npz", "history.npz"))
        return cls(stored.manifest["recipe"], weights, History(**history))


def _directions(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
