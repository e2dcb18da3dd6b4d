"""A hero's position in a team, as line-ups show it: heroes that vie for one position are seldom picked together."""

import numpy as np

from matchlake.dota.model.drafts import TEAM_SIZE, Drafts
from matchlake.dota.model.meta import decay

# In matches. Heroes change positions from patch to patch.
HALF_LIFE = 1000
PRIOR_COUNT = 4


def affinity(together: np.ndarray) -> np.ndarray:
    """(heroes, heroes): the log of how often two were picked together, over how often chance would have it."""
    pairs = together - np.diag(np.diag(together))
    of_hero = pairs.sum(axis=1)
    expected = np.outer(of_hero, of_hero) / of_hero.sum()
    log_ratios = np.log((pairs + PRIOR_COUNT) / (expected + PRIOR_COUNT))
    np.fill_diagonal(log_ratios, 0)
    return log_ratios


def axes(affinities: np.ndarray, count: int) -> np.ndarray:
    """(heroes, count). Rivals lie together on the eigenvectors with the lowest values. The first has length 1."""
    values, vectors = np.linalg.eigh(affinities)
    return vectors[:, :count] * np.sqrt(np.abs(values[:count]) / max(abs(values[0]), 1e-9))


def recent(drafts: Drafts, heroes: np.ndarray) -> np.ndarray:
    """(heroes, 4), from the newest of these drafts. Four axes tell five positions apart."""
    (weights,) = decay([HALF_LIFE], np.arange(len(drafts))[::-1])
    radiant, dire = drafts.lineups(heroes)
    together = (radiant.T * weights) @ radiant + (dire.T * weights) @ dire
    return axes(affinity(together), TEAM_SIZE - 1)
