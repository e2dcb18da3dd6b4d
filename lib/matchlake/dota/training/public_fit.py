"""Fits the win model's part for public matches. Each pass over the matches is a sum, so executors can share it.

A pair of heroes meets too rarely for its own effect to be learnt well. So a regression first learns how roles go
together, where a hero's role is read from whom it is seldom picked with. Each pair then gets what is left, shrunk.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from matchlake.dota.model import positions, skill
from matchlake.dota.model.win_model import HeroEffects, chance
from matchlake.dota.training.newton import Sums, derivatives, newton_step

ROLE_AXES = 6
NEWTON_STEPS = 3
# Those of a ridge. A pair's 200 weighs as much as about 800 matches that showed no effect.
BIAS_PENALTY = 0.01
HERO_PENALTY = 10
ROLE_PENALTY = 3000
ALLY_PENALTY = 600
ENEMY_PENALTY = 200


@dataclass(frozen=True)
class Lineups:
    """Some matches with results."""

    # (matches, heroes), multi-hot.
    radiant: np.ndarray
    dire: np.ndarray
    radiant_win: np.ndarray


# Applies a function to each part of some matches, and adds up what it gives.
type Total = Callable[[Callable[[Lineups], Sums]], Sums]


@dataclass(frozen=True)
class _Roles:
    # (heroes, axes)
    vectors: np.ndarray
    # (heroes, heroes)
    affinity: np.ndarray

    @classmethod
    def of(cls, together: np.ndarray) -> "_Roles":
        picks = np.diag(together)
        affinity = positions.affinity(together)
        popularity = np.log(picks + 1)
        # On one scale: the first axis has a spread of 1, and popularity of a half.
        axes = positions.axes(affinity, ROLE_AXES) * np.sqrt(len(picks))
        vectors = np.column_stack([axes, popularity / (2 * popularity.std() + 1e-9)])
        return cls((vectors - picks / picks.sum() @ vectors).astype(np.float32), affinity.astype(np.float32))

    def features(self, lineups: Lineups) -> np.ndarray:
        """In the order that `effects` takes their weights: the side, heroes, allies' roles, enemies', and affinity."""
        (ally_i, ally_j), (enemy_i, enemy_j) = self._axis_pairs()
        heroes = lineups.radiant - lineups.dire
        radiant, dire = lineups.radiant @ self.vectors, lineups.dire @ self.vectors
        with_itself = heroes @ (self.vectors[:, ally_i] * self.vectors[:, ally_j])
        allies = radiant[:, ally_i] * radiant[:, ally_j] - dire[:, ally_i] * dire[:, ally_j] - with_itself
        enemies = radiant[:, enemy_i] * dire[:, enemy_j] - radiant[:, enemy_j] * dire[:, enemy_i]
        affinity = (heroes @ self.affinity * (lineups.radiant + lineups.dire)).sum(axis=1)
        return np.column_stack([np.ones(len(heroes), np.float32), heroes, allies, enemies, affinity])

    def penalties(self) -> np.ndarray:
        hero_count, axis_count = self.vectors.shape
        return np.repeat([BIAS_PENALTY, HERO_PENALTY, ROLE_PENALTY, HERO_PENALTY], [1, hero_count, axis_count**2, 1])

    def effects(self, weights: np.ndarray, heroes: np.ndarray, shares: np.ndarray) -> HeroEffects:
        """The regression, spelt out for each pair of heroes."""
        ally_cells, enemy_cells = self._axis_pairs()
        sizes = [1, len(heroes), len(ally_cells[0]), len(enemy_cells[0])]
        bias, alone, *of_roles, of_affinity = np.split(weights, np.cumsum(sizes))
        ally_weights, enemy_weights = np.zeros((2, self.vectors.shape[1], self.vectors.shape[1]))
        ally_weights[ally_cells], enemy_weights[enemy_cells] = of_roles
        allies = self.vectors @ (ally_weights + ally_weights.T) @ self.vectors.T + 2 * of_affinity * self.affinity
        np.fill_diagonal(allies, 0)
        enemies = self.vectors @ (enemy_weights - enemy_weights.T) @ self.vectors.T
        return HeroEffects(heroes, shares, bias[0], alone, allies, enemies)

    def _axis_pairs(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        axis_count = self.vectors.shape[1]
        return np.triu_indices(axis_count), np.triu_indices(axis_count, 1)


def fit(total: Total, heroes: np.ndarray) -> HeroEffects:
    together = total(_picked_together)["together"]
    roles = _Roles.of(together)
    penalties = roles.penalties()
    weights = np.zeros(len(penalties))
    for _ in range(NEWTON_STEPS):
        weights = newton_step(weights, total(partial(_derivatives, roles, weights)), penalties)
    effects = roles.effects(weights, heroes, shares=np.diag(together) / np.trace(together))

    left = total(partial(_left_to_pairs, effects))
    allies = left["ally_surprise"] / (left["ally_information"] + ALLY_PENALTY)
    np.fill_diagonal(allies, 0)
    surprise, information = left["enemy_surprise"], left["enemy_information"]
    enemies = (surprise - surprise.T) / (information + information.T + ENEMY_PENALTY)
    return replace(effects, allies=effects.allies + allies, enemies=effects.enemies + enemies)


def measure(total: Total, effects: HeroEffects) -> skill.Skill | None:
    sums = total(partial(_histogram, effects))
    return skill.Skill.of(sums["histogram"]) if sums else None


def _picked_together(lineups: Lineups) -> Sums:
    return {"together": (lineups.radiant.T @ lineups.radiant + lineups.dire.T @ lineups.dire).astype(float)}


def _derivatives(roles: _Roles, weights: np.ndarray, lineups: Lineups) -> Sums:
    return derivatives(roles.features(lineups), lineups.radiant_win, weights)


def _left_to_pairs(effects: HeroEffects, lineups: Lineups) -> Sums:
    """The gradient for each pair's own effect, and the diagonal of the Hessian."""
    radiant, dire = lineups.radiant, lineups.dire
    expected = chance(effects.logits(radiant, dire)).astype(np.float32)
    surprise, information = lineups.radiant_win - expected, expected * (1 - expected)
    return {
        "ally_surprise": (radiant.T * surprise) @ radiant - (dire.T * surprise) @ dire,
        "ally_information": (radiant.T * information) @ radiant + (dire.T * information) @ dire,
        "enemy_surprise": (radiant.T * surprise) @ dire,
        "enemy_information": (radiant.T * information) @ dire,
    }


def _histogram(effects: HeroEffects, lineups: Lineups) -> Sums:
    return {"histogram": skill.histogram(chance(effects.logits(lineups.radiant, lineups.dire)), lineups.radiant_win)}
