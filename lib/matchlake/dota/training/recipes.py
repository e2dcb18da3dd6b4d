"""How each recipe is trained. How it is served is in `model.draft_model.ARCHITECTURES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.vectors import Weights


class Trainer(Protocol):
    """Trains one network in two stages, so that it can be validated in between."""

    def fit(self, match_count: int) -> Weights:
        """Train on the oldest `match_count` matches."""

    def refit(self, new_matches: int) -> Weights:
        """Train further, on all matches. So many of them are new to it."""


@dataclass(frozen=True)
class Recipe:
    # The network's name in the model's manifest.
    member: str
    # From the drafts, their heroes and a seed.
    new_trainer: Callable[[Drafts, np.ndarray, int], Trainer]


# Keras takes seconds to import, so the trainers are imported only when one is needed.
def _draft_network_trainer(drafts: Drafts, heroes: np.ndarray, seed: int) -> Trainer:
    from matchlake.dota.training.draft_network_keras import DraftNetworkTrainer

    return DraftNetworkTrainer(drafts, heroes, seed)


def _cbow_trainer(drafts: Drafts, heroes: np.ndarray, seed: int) -> Trainer:
    from matchlake.dota.training.cbow_keras import CbowTrainer

    return CbowTrainer(drafts, heroes, seed)


RECIPES = {
    "default": Recipe("draft_network", _draft_network_trainer),
    "blog": Recipe("cbow", _cbow_trainer),
}
