"""Logistic regression by Newton's method, in two halves: sums that any part of the rows can give, and a step."""

import numpy as np

# Arrays by name, which can be added up over parts of the rows.
type Sums = dict[str, np.ndarray]


def derivatives(features: np.ndarray, won: np.ndarray, expected: np.ndarray) -> Sums:
    scaled = features * np.sqrt(expected * (1 - expected))[:, None]
    return {"gradient": (won - expected) @ features, "hessian": (scaled.T @ scaled).astype(float)}


def newton_step(weights: np.ndarray, sums: Sums, penalties: np.ndarray) -> np.ndarray:
    """`penalties` are those of a ridge, one for each weight."""
    return weights + np.linalg.solve(sums["hessian"] + np.diag(penalties), sums["gradient"] - penalties * weights)
