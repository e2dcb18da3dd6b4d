"""Preprocessing that is the same in training and in serving."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ColumnTransform:
    """Selects the columns that a member reads (all if None), and standardises them (not if `mean` is None)."""

    columns: list[int] | None = None
    mean: list[float] | None = None
    scale: list[float] | None = None

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        if self.columns is not None:
            matrix = matrix.take(self.columns, axis=1)
        if self.mean is None:
            return matrix
        return (matrix - np.array(self.mean, np.float32)) / np.array(self.scale, np.float32)

    def select(self, outputs: np.ndarray) -> "ColumnTransform":
        """The transform that gives only these of this one's output columns."""

        def chosen(values: list | None) -> list | None:
            return None if values is None else np.array(values)[outputs].tolist()

        return ColumnTransform(chosen(self.columns) or outputs.tolist(), chosen(self.mean), chosen(self.scale))

    def most_important(self, importance: np.ndarray, count: int) -> "ColumnTransform":
        """The same for the output columns of the greatest importance."""
        return self.select(np.sort(np.argsort(-importance, kind="stable")[:count]))


def arcsinh_scale(values: np.ndarray) -> np.ndarray:
    """Compress large values, as a signed logarithm would: a first point of health matters more than a thirtieth."""
    size = np.minimum(np.abs(values) * np.float32(0.25), 50)
    # Spelt out, because numpy seldom vectorises `arcsinh`; and in place, because a new array costs more than its sums.
    result = size * size
    result += 1
    np.sqrt(result, out=result)
    result += size
    np.log(result, out=result)
    return np.copysign(result, values, out=result)


def lateness(turn: np.ndarray) -> np.ndarray:
    """How far a game has come: about -2.5 in its first turn, 0 in its sixth, and 1.2 from its fifteenth."""
    return np.log(turn.clip(1, 15) / np.float32(6)) / np.float32(0.72)
