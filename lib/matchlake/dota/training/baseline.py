"""The popularity baseline that a model is compared with. It is stored beside the model."""

from dataclasses import dataclass

import numpy as np

from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.questions import COMPLETE, Questions
from matchlake.lake.models.registry import StoredModel, pack, unpack

BASELINE_FILE = "baseline.npz"
BASELINE_MATCHES = 2000


@dataclass(frozen=True)
class Baseline:
    """Ranks the heroes by how often they were chosen in the newest training matches."""

    # (heroes,): how often each was picked.
    picks: np.ndarray
    # (steps, heroes): how often each was picked or banned at that step.
    at_step: np.ndarray

    @classmethod
    def of(cls, drafts: Drafts, heroes: np.ndarray) -> "Baseline":
        recent = drafts[-BASELINE_MATCHES:]
        picks = recent.multi_hot(heroes, recent.is_pick).sum(axis=0)
        at_step = (recent.hero[:, :, None] == heroes).sum(axis=0)
        return cls(picks, at_step)

    def scores(self, questions: Questions, heroes: np.ndarray) -> np.ndarray:
        """(drafts, questions, heroes), for the questions of either `completions` or `next_choices`."""
        if questions.task[0, 0] == COMPLETE:
            counts = self.picks
        else:
            # A step past the end of the training drafts is taken for their last.
            steps = np.arange(questions.task.shape[1]).clip(max=len(self.at_step) - 1)
            tie_breaker = self.picks / (self.picks.max() + 1)
            counts = self.at_step[steps] + tie_breaker
        return np.where(questions.taken(heroes), -np.inf, counts)

    def files(self) -> dict[str, bytes]:
        """What `load` reads, by file name."""
        return {BASELINE_FILE: pack({"picks": self.picks, "at_step": self.at_step})}

    @classmethod
    def load(cls, stored: StoredModel) -> "Baseline":
        arrays = unpack((stored.folder / BASELINE_FILE).read())
        return cls(arrays["picks"], arrays["at_step"])
