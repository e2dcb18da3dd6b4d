"""A trained draft model, served by numpy alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matchlake.dota.model import cbow, draft_network, first_format
from matchlake.dota.model.drafts import Drafts, hero_index
from matchlake.dota.model.history import RECENT_MATCHES, History
from matchlake.dota.model.questions import Questions
from matchlake.dota.model.vectors import Weights, centre_and_normalise
from matchlake.lake.models.registry import StoredModel, pack, unpack

WEIGHTS_FILE = "weights.npz"
RECENT_FILE = "recent_drafts.npz"


@dataclass(frozen=True)
class Architecture:
    """How a recipe's weights are served."""

    # From the weights, their heroes and the newest training drafts.
    embeddings: Callable[[Weights, np.ndarray, Drafts], np.ndarray]
    # From the weights, their heroes and the questions, if it reads no history.
    frozen_logits: Callable[[Weights, np.ndarray, Questions], np.ndarray] | None = None


ARCHITECTURES = {"default": Architecture(draft_network.embeddings), "blog": Architecture(cbow.embeddings, cbow.logits)}
FIRST_FORMAT = Architecture(first_format.embeddings, first_format.logits)


@dataclass(frozen=True)
class DraftModel:
    """Ranks the heroes for a question about a draft, and gives each hero an embedding."""

    architecture: Architecture
    # The vocabulary: sorted hero ids, in the order of every axis of heroes.
    heroes: np.ndarray
    weights: Weights
    # Its newest training drafts: the history that it has without a lake.
    recent: Drafts

    @property
    def reads_history(self) -> bool:
        return self.architecture.frozen_logits is None

    @cached_property
    def embeddings(self) -> np.ndarray:
        """(heroes, dimensions)"""
        return self.architecture.embeddings(self.weights, self.heroes, self.recent)

    @cached_property
    def unit_embeddings(self) -> np.ndarray:
        return centre_and_normalise(self.embeddings)

    def similarities(self) -> np.ndarray:
        """(heroes, heroes): cosine similarities; minus infinity from a hero to itself."""
        cosines = self.unit_embeddings @ self.unit_embeddings.T
        np.fill_diagonal(cosines, -np.inf)
        return cosines

    def heroes_with(self, drafts: Drafts) -> np.ndarray:
        """The heroes that it can rank after these drafts. A new one is ranked by its place in the history alone."""
        return np.union1d(self.heroes, drafts.hero_ids()) if self.reads_history else self.heroes

    def history(self, later: Drafts) -> History:
        """The history after its own drafts and these."""
        drafts = self.recent.union(later)[-RECENT_MATCHES:]
        return History.after(drafts, self.heroes_with(drafts))

    def logits(self, questions: Questions, history: History, time: np.ndarray | None = None) -> np.ndarray:
        """(drafts, questions, the history's heroes), as of each draft's time; by default after the whole history.

        It is minus infinity for a hero that is taken, or that neither the model nor the history knows by then.
        """
        is_out = questions.taken(history.heroes)
        if self.architecture.frozen_logits:
            return np.where(is_out, -np.inf, self.architecture.frozen_logits(self.weights, self.heroes, questions))
        if time is None:
            time = np.full(len(questions.hero), len(history.drafts))
        is_unknown = ~np.isin(history.heroes, self.heroes) & (history.first_seen > time[:, None])
        logits = draft_network.logits(self.with_heroes(history.heroes).weights, history, questions, time)
        return np.where(is_out | is_unknown[:, None], -np.inf, logits)

    def with_heroes(self, heroes: np.ndarray) -> "DraftModel":
        """The same network, with a larger vocabulary."""
        weights = draft_network.with_heroes(self.weights, hero_index(self.heroes, heroes))
        return replace(self, heroes=heroes, weights=weights)

    def files(self) -> dict[str, bytes]:
        """What `load` reads, by file name."""
        return {WEIGHTS_FILE: pack(self.weights | {"heroes": self.heroes}), RECENT_FILE: pack(vars(self.recent))}

    @staticmethod
    def is_in(stored: StoredModel) -> bool:
        """A model that was trained on public matches alone has only win chances."""
        return (stored.folder / WEIGHTS_FILE).exists()

    @classmethod
    def load(cls, stored: StoredModel) -> "DraftModel":
        architecture = ARCHITECTURES[stored.manifest["recipe"]]
        arrays = unpack((stored.folder / WEIGHTS_FILE).read())
        if (stored.folder / RECENT_FILE).exists():
            recent = Drafts(**unpack((stored.folder / RECENT_FILE).read()))
        else:
            arrays |= unpack((stored.folder / first_format.HISTORY_FILE).read())
            architecture, recent = architecture if architecture.frozen_logits else FIRST_FORMAT, Drafts.empty()
        return cls(architecture, arrays.pop("heroes"), arrays, recent)
