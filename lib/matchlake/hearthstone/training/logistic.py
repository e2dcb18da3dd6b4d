"""The stack's logistic regression, which is built to learn from few games.

It leans on the key features, whose weights change as a game goes on, and holds every other column near zero until
many games speak for it. scikit-learn's takes neither a penalty for each column nor targets between 0 and 1.
"""

from typing import Any

import numpy as np
from scipy import linalg, special

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.standing import KEY_FEATURES
from matchlake.hearthstone.model.transforms import arcsinh_scale, lateness
from matchlake.lake.models.registry import pack

# L2 penalties on standardised columns, where each row is a game of its own.
KEY_PENALTY = 0.2
LATE_PENALTY = 1.0
FEATURE_PENALTY = 25.0
CARD_PENALTY = 250.0
ITERATIONS = 15


def parameters(encoder: FeatureEncoder, rows_per_game: float) -> dict[str, Any]:
    """A game's rows say little more than one of them, so the penalties grow with their number."""
    names = encoder.matrix_columns
    key_columns = [names.index(name) for name in KEY_FEATURES]
    penalties = np.full(len(names), FEATURE_PENALTY)
    penalties[len(names) - len(encoder.card_columns) - len(encoder.extras) :] = CARD_PENALTY
    penalties[key_columns] = KEY_PENALTY
    return {
        "key_columns": key_columns,
        "turn_column": names.index("turn"),
        "penalties": rows_per_game * np.append(penalties, np.full(len(key_columns), LATE_PENALTY)),
    }


def fit(matrix: np.ndarray, targets: np.ndarray, parameters: dict[str, Any]) -> tuple[bytes, np.ndarray]:
    """The weights to store, and each column's importance."""
    key_columns, turn_column, width = parameters["key_columns"], parameters["turn_column"], matrix.shape[1]
    inputs, mean, scale = standardise(arcsinh_scale(matrix))
    late_inputs = inputs[:, key_columns] * lateness(matrix[:, [turn_column]])
    inputs = np.hstack([inputs, late_inputs, np.ones((len(inputs), 1))], dtype=np.float32)
    fitted = _minimise_loss(inputs, targets.astype(np.float32), np.append(parameters["penalties"], 0))

    # The standardisation is folded into the stored weights.
    coefficients, late_coefficients = fitted[:width] / scale, fitted[width:-1] / scale[key_columns]
    arrays = {
        "coefficients": coefficients,
        "intercept": fitted[-1] - mean @ coefficients,
        "late_coefficients": late_coefficients,
        "late_intercept": -mean[key_columns] @ late_coefficients,
        "key_columns": np.array(key_columns),
        "turn_column": np.array(turn_column),
    }
    return pack(arrays), np.abs(fitted[:width])


def standardise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The standardised matrix, and each column's mean and scale."""
    mean = matrix.mean(axis=0)
    scale = matrix.std(axis=0) + 0.05  # The constant keeps a rare card's column from being blown up to unit variance.
    return (matrix - mean) / scale, mean, scale


def _minimise_loss(inputs: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Newton's method with Böhning's bound for the Hessian: it is factorised once, and every step lowers the loss."""
    bound = linalg.cho_factor((inputs.T @ inputs) / 4 + np.diag(penalties))
    coefficients = np.zeros(inputs.shape[1], np.float32)
    for _ in range(ITERATIONS):
        gradient = inputs.T @ (special.expit(inputs @ coefficients) - targets) + penalties * coefficients
        coefficients -= linalg.cho_solve(bound, gradient)
    return coefficients
