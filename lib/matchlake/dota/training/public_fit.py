"""Fits the win model's part for public matches. Each pass over the matches is a sum, so executors can share it.

A pair of heroes meets too rarely for its own effect to be learnt well. So a regression first learns how roles go
together, where a hero's role is read from whom it is seldom picked with. Each pair then gets what is left, shrunk.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from matchlake.dota.model import positions, skill
from matchlake.dota.model.win_model import HeroEffects, chance, rank_steps
from matchlake.dota.training.newton import Sums, derivatives, newton_step

ROLE_AXES = 6
NEWTON_STEPS = 2
# Those of a ridge. A pair's 100 weighs as much as about 400 matches that showed no effect.
BIAS_PENALTY = 0.01
HERO_PENALTY = 10
RANK_PENALTY = 300
ROLE_PENALTY = 3000
ALLY_PENALTY = 400
ENEMY_PENALTY = 100


@dataclass(frozen=True)
class Lineups:
    """Some matches with results."""

    # (matches, heroes), multi-hot.
    radiant: np.ndarray
    dire: np.ndarray
    radiant_win: np.ndarray
    # NaN where unknown.
    rank_tier: np.ndarray


# Applies a function to each part of some matches, and adds up what it gives.
type Total = Callable[[Callable[[Lineups], Sums]], Sums]


@dataclass(frozen=True)
class _Regression:
    """Its features, and what its weights mean."""

    usual_rank: np.ndarray
    # (heroes, axes): each hero's role.
    vectors: np.ndarray
    # (heroes, heroes)
    affinity: np.ndarray

    @classmethod
    def of(cls, together: np.ndarray, usual_rank: np.ndarray) -> "_Regression":
        picks = np.diag(together)
        affinity = positions.affinity(together)
        popularity = np.log(picks + 1)
        # On one scale: the first axis has a spread of 1, and popularity of a half.
        axes = positions.axes(affinity, ROLE_AXES) * np.sqrt(len(picks))
        vectors = np.column_stack([axes, popularity / (2 * popularity.std() + 1e-9)])
        return cls(
            usual_rank, (vectors - picks / picks.sum() @ vectors).astype(np.float32), affinity.astype(np.float32)
        )

    def features(self, lineups: Lineups) -> np.ndarray:
        """In the order of their weights: the side, heroes, heroes by rank, allies' roles, enemies', and affinity."""
        (ally_i, ally_j), (enemy_i, enemy_j) = self._axis_pairs()
        heroes = lineups.radiant - lineups.dire
        radiant, dire = lineups.radiant @ self.vectors, lineups.dire @ self.vectors
        with_itself = heroes @ (self.vectors[:, ally_i] * self.vectors[:, ally_j])
        allies = radiant[:, ally_i] * radiant[:, ally_j] - dire[:, ally_i] * dire[:, ally_j] - with_itself
        enemies = radiant[:, enemy_i] * dire[:, enemy_j] - radiant[:, enemy_j] * dire[:, enemy_i]
        affinity = (heroes @ self.affinity * (lineups.radiant + lineups.dire)).sum(axis=1)
        by_rank = heroes * rank_steps(lineups.rank_tier, self.usual_rank)[:, None]
        return np.column_stack([np.ones(len(heroes), np.float32), heroes, by_rank, allies, enemies, affinity])

    def penalties(self) -> np.ndarray:
        hero_count, axis_count = self.vectors.shape
        penalties = [BIAS_PENALTY, HERO_PENALTY, RANK_PENALTY, ROLE_PENALTY, HERO_PENALTY]
        return np.repeat(penalties, [1, hero_count, hero_count, axis_count**2, 1])

    def effects(self, weights: np.ndarray, heroes: np.ndarray, shares: np.ndarray) -> HeroEffects:
        """The regression, spelt out for each pair of heroes."""
        ally_cells, enemy_cells = self._axis_pairs()
        sizes = [1, len(heroes), len(heroes), len(ally_cells[0]), len(enemy_cells[0])]
        bias, alone, by_rank, *of_roles, of_affinity = np.split(weights, np.cumsum(sizes))
        ally_weights, enemy_weights = np.zeros((2, self.vectors.shape[1], self.vectors.shape[1]))
        ally_weights[ally_cells], enemy_weights[enemy_cells] = of_roles
        allies = self.vectors @ (ally_weights + ally_weights.T) @ self.vectors.T + 2 * of_affinity * self.affinity
        np.fill_diagonal(allies, 0)
        enemies = self.vectors @ (enemy_weights - enemy_weights.T) @ self.vectors.T
        return HeroEffects(heroes, shares, bias[0], alone, by_rank, self.usual_rank, allies, enemies)

    def _axis_pairs(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        axis_count = self.vectors.shape[1]
        return np.triu_indices(axis_count), np.triu_indices(axis_count, 1)


def fit(total: Total, heroes: np.ndarray) -> HeroEffects:
    counts = total(_counts)
    together = counts["together"]
    regression = _Regression.of(together, usual_rank=counts["rank_tiers"] / counts["ranked"].clip(1))
    penalties, shares = regression.penalties(), np.diag(together) / np.trace(together)
    weights = np.zeros(len(penalties))
    for _ in range(NEWTON_STEPS):
        effects = regression.effects(weights, heroes, shares)
        weights = newton_step(weights, total(partial(_derivatives, regression, effects)), penalties)

    # Each pair takes one step, as if no other did. That is sound only now that the regression has settled.
    effects = regression.effects(weights, heroes, shares)
    sums = total(partial(_pair_derivatives, effects))
    allies = sums["ally_surprise"] / (sums["ally_information"] + ALLY_PENALTY)
    np.fill_diagonal(allies, 0)
    surprise, information = sums["enemy_surprise"], sums["enemy_information"]
    enemies = (surprise - surprise.T) / (information + information.T + ENEMY_PENALTY)

    # A last step of the regression takes back what the pairs now count twice.
    with_pairs = effects.with_more_pairs(allies, enemies)
    weights = newton_step(weights, total(partial(_derivatives, regression, with_pairs)), penalties)
    return regression.effects(weights, heroes, shares).with_more_pairs(allies, enemies)


def measure(total: Total, effects: HeroEffects) -> skill.Skill | None:
    sums = total(partial(_histogram, effects))
    return skill.Skill.of(sums["histogram"]) if sums else None


def _counts(lineups: Lineups) -> Sums:
    together = (lineups.radiant.T @ lineups.radiant + lineups.dire.T @ lineups.dire).astype(float)
    return {
        "together": together,
        "rank_tiers": np.nansum(lineups.rank_tier),
        "ranked": np.isfinite(lineups.rank_tier).sum(),
    }


def _derivatives(regression: _Regression, effects: HeroEffects, lineups: Lineups) -> Sums:
    return derivatives(regression.features(lineups), lineups.radiant_win, _expected(effects, lineups))


def _pair_derivatives(effects: HeroEffects, lineups: Lineups) -> Sums:
    """For each pair's own effect: the gradient, and the diagonal of the Hessian."""
    radiant, dire, expected = lineups.radiant, lineups.dire, _expected(effects, lineups)
    surprise, information = lineups.radiant_win - expected, expected * (1 - expected)
    return {
        "ally_surprise": (radiant.T * surprise) @ radiant - (dire.T * surprise) @ dire,
        "ally_information": (radiant.T * information) @ radiant + (dire.T * information) @ dire,
        "enemy_surprise": (radiant.T * surprise) @ dire,
        "enemy_information": (radiant.T * information) @ dire,
    }


def _histogram(effects: HeroEffects, lineups: Lineups) -> Sums:
    return {"histogram": skill.histogram(_expected(effects, lineups), lineups.radiant_win)}


def _expected(effects: HeroEffects, lineups: Lineups) -> np.ndarray:
    return chance(effects.logits(lineups.radiant, lineups.dire, lineups.rank_tier)).astype(np.float32)
