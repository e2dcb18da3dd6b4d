"""A trained Dota model, served by numpy alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matchlake.dota.model import cbow, draft_network
from matchlake.dota.model.history import History
from matchlake.dota.model.questions import Questions
from matchlake.dota.model.vectors import Weights, centre_and_normalise
from matchlake.lake.models.registry import StoredModel, pack, unpack

WEIGHTS_FILE = "weights.npz"
HISTORY_FILE = "history.npz"


@dataclass(frozen=True)
class Architecture:
    """How a recipe's weights are served."""

    logits: Callable[[Weights, History, Questions], np.ndarray]
    embeddings: Callable[[Weights], np.ndarray]
    uses_teams: bool


ARCHITECTURES = {
    "default": Architecture(draft_network.logits, draft_network.embeddings, uses_teams=True),
    "blog": Architecture(cbow.logits, cbow.embeddings, uses_teams=False),
}


@dataclass(frozen=True)
class DraftModel:
    """Ranks the heroes for a question about a draft, and gives each hero an embedding."""

    recipe: str
    weights: Weights
    # As it stood after the last training match.
    history: History

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.recipe]

    @property
    def heroes(self) -> np.ndarray:
        """The vocabulary: sorted hero ids, in the order of every axis of heroes."""
        return self.history.heroes

    @cached_property
    def embeddings(self) -> np.ndarray:
        """(heroes, dimensions)"""
        return self.architecture.embeddings(self.weights)

    @cached_property
    def unit_embeddings(self) -> np.ndarray:
        return centre_and_normalise(self.embeddings)

    def logits(self, questions: Questions) -> np.ndarray:
        """(drafts, questions, heroes); minus infinity for a hero that is taken."""
        logits = self.architecture.logits(self.weights, self.history, questions)
        return np.where(questions.taken(self.heroes), -np.inf, logits)

    def similarities(self) -> np.ndarray:
        """(heroes, heroes): cosine similarities; minus infinity from a hero to itself."""
        cosines = self.unit_embeddings @ self.unit_embeddings.T
        np.fill_diagonal(cosines, -np.inf)
        return cosines

    def files(self) -> dict[str, bytes]:
        """What `load` reads, by file name."""
        return {WEIGHTS_FILE: pack(self.weights), HISTORY_FILE: pack(self.history.to_arrays())}

    @classmethod
    def load(cls, stored: StoredModel) -> "DraftModel":
        weights = unpack((stored.folder / WEIGHTS_FILE).read())
        history = History.from_arrays(unpack((stored.folder / HISTORY_FILE).read()))
        return cls(stored.manifest["recipe"], weights, history)
