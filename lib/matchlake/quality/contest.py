"""Compares two models in pairs, game by game, and decides between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import DataFrame

from matchlake.lake.models.registry import StoredModel
from matchlake.quality.observer import Observer, Outcomes, Size, by_bucket
from matchlake.quality.sequential import ORDINARY_Z, Mean, critical_z

ERROR_RATE = 0.05
# When time is up, the newer model wins if it is shown to be no worse than by this much: it knows the newer games.
NON_INFERIORITY_MARGIN = 0.005
Outcome = Literal["waiting", "promoted", "lost", "undecided", "superseded"]


@dataclass(frozen=True)
class Comparison:
    """Two models' losses on the same rows, and the difference with its interval. Below zero, the challenger leads."""

    champion_loss: float
    challenger_loss: float
    difference: float
    low: float
    high: float

    def reversed(self) -> "Comparison":
        """With the two models in each other's place."""
        return Comparison(self.challenger_loss, self.champion_loss, -self.difference, -self.high, -self.low)

    def __str__(self) -> str:
        losses = f"{self.challenger_loss:.4f} against {self.champion_loss:.4f}"
        if math.isnan(self.low):
            return f"{losses} (too few matchups for an interval)"
        return f"{losses} (the difference is {self.low:+.4f} to {self.high:+.4f}, at 95%)"


@dataclass(frozen=True)
class Trial:
    """Two models, of which the challenger is the newer, and the labelled rows that are new to both."""

    observer: Observer
    champion: StoredModel
    challenger: StoredModel
    rows: DataFrame
    size: Size

    @classmethod
    def of(cls, observer: Observer, datasets: Sequence[str], champion: StoredModel, challenger: StoredModel) -> "Trial":
        rows = observer.test_rows(datasets, champion, challenger)
        return cls(observer, champion, challenger, rows, observer.size(rows))

    def compare(self, is_last_look: bool) -> Comparison:
        champion, challenger = (self.observer.outcomes(self.rows, model) for model in (self.champion, self.challenger))
        return compare(champion, challenger, self.size.games, is_last_look)


def compare(champion: Outcomes, challenger: Outcomes, games: float, is_last_look: bool) -> Comparison:
    """Looks that may be repeated get a wider interval. The last one's time was fixed beforehand, so it needs none."""
    old, new = by_bucket(champion), by_bucket(challenger)
    difference = Mean.of(new.loss - old.loss, old.rows)
    margin = difference.margin(ORDINARY_Z if is_last_look else critical_z(games, ERROR_RATE))
    return Comparison(
        champion_loss=old.loss.sum() / old.rows.sum(),
        challenger_loss=new.loss.sum() / new.rows.sum(),
        difference=difference.value,
        low=difference.value - margin,
        high=difference.value + margin,
    )


def decide(comparison: Comparison | None, is_last_look: bool) -> Outcome:
    """There is no comparison while the games are too few."""
    if comparison and comparison.low > 0:
        return "lost"
    if comparison and comparison.high < (NON_INFERIORITY_MARGIN if is_last_look else 0):
        return "promoted"
    return "undecided" if is_last_look else "waiting"
