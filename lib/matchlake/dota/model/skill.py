"""How well win chances did on matches that they were not fitted on."""

import msgspec
import numpy as np

BINS = 2000
MIN_MATCHES = 100
# One-sided, at 95%.
SKILL_Z = 1.645


class Skill(msgspec.Struct, frozen=True):
    matches: int
    log_loss: float
    auc: float
    # The standard error of the log loss.
    error: float
    # The log loss of always answering with Radiant's share of the wins, and the standard error of the gain over it.
    baseline_log_loss: float
    gain_error: float

    @classmethod
    def of(cls, counts: np.ndarray) -> "Skill | None":
        """From a `histogram`. None unless each side has won."""
        losses, wins = counts
        if not losses.any() or not wins.any():
            return None
        matches, share = counts.sum(), wins.sum() / counts.sum()
        chance = (np.arange(BINS + 1) / BINS).clip(0.5 / BINS, 1 - 0.5 / BINS)
        loss = -np.log([1 - chance, chance])
        baseline_loss = -np.log([[1 - share], [share]])
        log_loss, error = _mean_and_error(loss, counts)
        gain, gain_error = _mean_and_error(baseline_loss - loss, counts)
        auc = wins @ (losses.cumsum() - losses / 2) / wins.sum() / losses.sum()
        return cls(int(matches), log_loss, float(auc), error, log_loss + gain, gain_error)

    def __str__(self) -> str:
        return (
            f"AUC {self.auc:.3f} and log loss {self.log_loss:.3f} on {self.matches:,} later matches, "
            f"where Radiant's win rate alone gives {self.baseline_log_loss:.3f}"
        )


def is_shown(skill: Skill | None) -> bool:
    """Whether the gain over the baseline is more than chance explains."""
    if not skill or skill.matches < MIN_MATCHES:
        return False
    return skill.baseline_log_loss - skill.log_loss > SKILL_Z * skill.gain_error


def histogram(chances: np.ndarray, radiant_win: np.ndarray) -> np.ndarray:
    """(2, bins): how many matches Radiant lost and won at each chance. Those of several parts can be added."""
    bins = np.rint(chances * BINS).astype(int)
    return np.array([np.bincount(bins[radiant_win == result], minlength=BINS + 1) for result in (0, 1)], float)


def _mean_and_error(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    mean = np.average(values, weights=counts)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=counts) / counts.sum()))
