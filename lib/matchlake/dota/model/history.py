"""Point-in-time features: the meta, pairs, precedents and habits, as they stood before any given match.

Time is counted in matches: at time n, the first n matches have been played.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matchlake.dota.model import meta, pairs, precedents
from matchlake.dota.model.drafts import Drafts, hero_index
from matchlake.dota.model.habits import Habits
from matchlake.dota.model.questions import BAN_RELATIONS, Questions

# Matches before the newest so many have decayed to almost nothing.
RECENT_MATCHES = 10_000
# Pairs are large and change slowly, so they are kept at only one checkpoint in so many.
PAIR_STRIDE = 10


@dataclass(frozen=True)
class History:
    """The running statistics of some drafts, at each of some times."""

    drafts: Drafts
    # The sorted hero ids. They include all that the drafts have.
    heroes: np.ndarray
    # The checkpoints, rising.
    times: np.ndarray

    @classmethod
    def after(cls, drafts: Drafts, heroes: np.ndarray) -> "History":
        """Only the final state, which is all that serving needs."""
        return cls(drafts, heroes, np.array([len(drafts)]))

    def inputs(self, questions: Questions, time: np.ndarray) -> dict[str, np.ndarray]:
        """What the network sees of the past. Each draft gets the last checkpoint that is not after its time."""
        checkpoint = np.searchsorted(self.times, time, side="right") - 1
        assert checkpoint.min() >= 0, "no checkpoint is that early"
        time = self.times[checkpoint]
        rates, base_rates = (values[checkpoint] for values in self._meta)
        hero = hero_index(self.heroes, questions.hero)
        is_ban = questions.relations[:, :, BAN_RELATIONS].any(axis=(1, 2))
        habits = self._habits if questions.teams.any() else Habits.of(Drafts.empty(), self.heroes)
        relations = questions.relations.astype(np.float32)
        of_precedents = [
            precedents.features(self._roles[:until], *of_draft)
            for until, *of_draft in zip(time, hero, relations, base_rates, strict=True)
        ]
        return {
            "features": np.concatenate([rates, habits.features(time, questions.teams, base_rates)], axis=1),
            "pairs": self._pairs[checkpoint[:, None] // PAIR_STRIDE, is_ban.astype(int), hero],
            "precedents": np.stack(of_precedents),
        }

    @cached_property
    def first_seen(self) -> np.ndarray:
        """(heroes,): the time from which each has been in a draft; infinite if it never was."""
        match, hero = np.nonzero(self._roles.any(axis=1))
        first_seen = np.full(len(self.heroes), np.inf)
        np.minimum.at(first_seen, hero, match + 1.0)
        return first_seen

    @cached_property
    def _meta(self) -> tuple[np.ndarray, np.ndarray]:
        return meta.checkpoints(self.drafts, self.heroes, self.times)

    @cached_property
    def _pairs(self) -> np.ndarray:
        return pairs.checkpoints(self.drafts, self.heroes, self.times[::PAIR_STRIDE])

    @cached_property
    def _roles(self) -> np.ndarray:
        return precedents.roles_in(self.drafts, self.heroes)

    @cached_property
    def _habits(self) -> Habits:
        return Habits.of(self.drafts, self.heroes)
