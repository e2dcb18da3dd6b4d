"""A trained model of who wins, served by numpy alone. It has a part for league matches, for public ones, or both."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from matchlake.dota.model.drafts import TEAM_SIZE
from matchlake.dota.model.skill import Skill
from matchlake.lake.models.registry import StoredModel, pack, unpack

PARTS_FILE = "win_model.json"
EFFECTS_FILE = "public_effects.npz"
# In rank tiers: two medals.
RANK_STEP = 20


@dataclass(frozen=True)
class HeroEffects:
    """What heroes add to the log odds that Radiant wins."""

    # The sorted ids, and each hero's share of all picks.
    heroes: np.ndarray
    shares: np.ndarray
    # The log odds with equal line-ups.
    bias: np.ndarray
    # (heroes,): at the usual rank tier, and the change for each step of rank above it.
    alone: np.ndarray
    by_rank: np.ndarray
    usual_rank: np.ndarray
    # (heroes, heroes): for two on one team; and for the first, when it faces the second.
    allies: np.ndarray
    enemies: np.ndarray

    @classmethod
    def of_each_alone(cls, heroes: np.ndarray, shares: np.ndarray, alone: np.ndarray) -> "HeroEffects":
        zero, no_pairs = np.zeros(()), np.zeros((len(heroes), len(heroes)))
        return cls(heroes, shares, zero, alone, np.zeros(len(heroes)), zero, no_pairs, no_pairs)

    def with_more_pairs(self, allies: np.ndarray, enemies: np.ndarray) -> "HeroEffects":
        return replace(self, allies=self.allies + allies, enemies=self.enemies + enemies)

    def even(self) -> "HeroEffects":
        """The same heroes, all with no effect."""
        return self.of_each_alone(self.heroes, self.shares, np.zeros(len(self.heroes)))

    def logits(self, radiant: np.ndarray, dire: np.ndarray, rank_tier: np.ndarray) -> np.ndarray:
        """From multi-hot line-ups. A place that is open, or has a hero new to the model, gets an average hero."""
        # In the line-ups' own precision: training passes over millions in single.
        shares, alone, by_rank, pairs = (
            values.astype(radiant.dtype)
            for values in (self.shares, self.alone, self.by_rank, self.allies + self.enemies)
        )
        radiant, dire = (side + (TEAM_SIZE - side.sum(axis=1, keepdims=True)) * shares for side in (radiant, dire))
        lead = radiant - dire
        # `allies` is symmetric and `enemies` antisymmetric, so one product counts each pair of either kind twice.
        of_pairs = np.vecdot(lead @ pairs, radiant + dire) / 2
        return self.bias + lead @ alone + rank_steps(rank_tier, self.usual_rank) * (lead @ by_rank) + of_pairs


class LeaguePart(msgspec.Struct, frozen=True):
    """Weights for what is read from the lake. Those of a term that has shown no skill are zero."""

    # For Radiant, and for its edges in heroes' form, in team strength and in experience.
    bias: float
    form: float
    strength: float
    experience: float
    skill_of_heroes: Skill | None
    skill_with_teams: Skill | None

    def base_logit(self, team_edges: np.ndarray | None = None) -> Any:
        """The log odds before any hero is picked. With nothing to go by, the chance is even."""
        if team_edges is not None and self.strength:
            return self.bias + team_edges @ [self.strength, self.experience]
        return self.bias if self.form else 0.0


class PublicPart(msgspec.Struct, frozen=True):
    datasets: list[str]
    # The highest id in them, also of a match that was left out.
    last_stored_id: int
    # How many matches it was fitted on.
    matches: int
    # The newest of them.
    match_id: int
    start_time: int | None
    patch: str
    skill: Skill | None


class _Parts(msgspec.Struct):
    league: LeaguePart | None
    public: PublicPart | None


@dataclass(frozen=True)
class WinModel:
    league: LeaguePart | None = None
    public: PublicPart | None = None
    public_effects: HeroEffects | None = None

    def files(self) -> dict[str, bytes]:
        """What `load` reads, by file name."""
        files = {PARTS_FILE: msgspec.json.encode(_Parts(self.league, self.public))}
        return files | ({EFFECTS_FILE: pack(vars(self.public_effects))} if self.public_effects else {})

    @classmethod
    def load(cls, stored: StoredModel) -> "WinModel":
        """A model from lake format 1 has no part."""
        if not (stored.folder / PARTS_FILE).exists():
            return cls()
        parts = msgspec.json.decode((stored.folder / PARTS_FILE).read(), type=_Parts)
        effects = HeroEffects(**unpack((stored.folder / EFFECTS_FILE).read())) if parts.public else None
        return cls(parts.league, parts.public, effects)


def chance(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def rank_steps(rank_tier: np.ndarray, usual_rank: np.ndarray) -> np.ndarray:
    """An unknown rank, which is NaN, counts as the usual one."""
    return np.nan_to_num((rank_tier - usual_rank) / RANK_STEP).astype(np.float32)
