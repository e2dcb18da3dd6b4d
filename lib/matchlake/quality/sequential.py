"""Tests and intervals that stay valid however often they are looked at.

An ordinary test that is repeated as games arrive finds something sooner or later. These use Robbins's normal mixture
instead: the chance that it *ever* errs is what an ordinary test has at a single look.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

# The mixture's scale, in games. With this one it costs least between a hundred games and a few thousand.
MIXTURE_GAMES = 10
MIN_GROUPS = 5
# For a 95% interval that is looked at once.
ORDINARY_Z = 1.96


@dataclass(frozen=True)
class Mean:
    """A mean over rows. Its standard error is clustered by group, since the rows of one game are nearly alike."""

    value: float
    standard_error: float
    groups: int

    @classmethod
    def of(cls, sums: pd.Series, rows: pd.Series) -> "Mean":
        """From each group's sum and its count of rows."""
        value = sums.sum() / rows.sum()
        groups = int((rows > 0).sum())
        if groups < MIN_GROUPS:
            return cls(float(value), np.nan, groups)
        variance = ((sums - value * rows) ** 2).sum() * groups / (groups - 1)
        return cls(float(value), float(np.sqrt(variance) / rows.sum()), groups)

    def margin(self, z: float = ORDINARY_Z) -> float:
        """Half the width of an interval, by Student's t at the level of this z. NaN if the groups are too few."""
        return float(-special.stdtrit(self.groups - 1, special.ndtr(-z)) * self.standard_error)

    def as_columns(self, name: str) -> dict[str, float]:
        """The value, and the ends of its 95% interval."""
        return {name: self.value, f"{name}_low": self.value - self.margin(), f"{name}_high": self.value + self.margin()}


def critical_z(games: float, error_rate: float) -> float:
    """The standard errors that a mean exceeds, on either side and at any look, with at most this probability."""
    scale = games / MIXTURE_GAMES
    return float(np.sqrt((1 + 1 / scale) * (np.log1p(scale) - 2 * np.log(error_rate))))


def anytime_p_value(p_value: np.ndarray, games: np.ndarray | float) -> np.ndarray:
    """An ordinary test's p-value, corrected for having been looked at after every game."""
    scale = games / MIXTURE_GAMES
    z_squared = special.chdtri(1, p_value)
    return np.sqrt(1 + scale) * np.exp(-z_squared / 2 * scale / (1 + scale))
