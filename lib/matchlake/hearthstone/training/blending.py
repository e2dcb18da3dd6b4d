"""The stack's second layer: a logistic blend of the members' logits, which also calibrates them."""

import numpy as np
from scipy import optimize, special, stats

# The blend's L2 penalties. With a game's 50 rows counting as one, they are priors with a standard deviation of 0.5
# for a weight, and of 0.1 for the bias, since the members know the base rate already.
WEIGHT_PENALTY = 100
BIAS_PENALTY = 2500


def fit_blend(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and bias of a logistic regression with no negative weight, shrunk toward a plain average."""
    row_count, member_count = logits.shape
    labels = labels.astype(float)
    # The bias is the last coefficient.
    inputs = np.column_stack([logits, np.ones(row_count)])
    average = np.append(np.full(member_count, 1 / member_count), 0)
    penalty = np.append(np.full(member_count, WEIGHT_PENALTY), BIAS_PENALTY)
    bounds = [(0, None)] * member_count + [(None, None)]

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        blended = inputs @ coefficients
        deviation = coefficients - average
        loss = log_losses(blended, labels).sum() + (penalty * deviation) @ deviation
        gradient = inputs.T @ (special.expit(blended) - labels) + 2 * penalty * deviation
        return loss / row_count, gradient / row_count

    coefficients = optimize.minimize(loss_and_gradient, average, jac=True, bounds=bounds).x
    return coefficients[:-1], float(coefficients[-1])


def out_of_fold(logits: np.ndarray, labels: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Each part's logits, by a blend that was fitted on the other parts."""
    blended = np.zeros(len(labels))
    for part in np.unique(parts):
        is_in_part = parts == part
        weights, bias = fit_blend(logits[~is_in_part], labels[~is_in_part])
        blended[is_in_part] = logits[is_in_part] @ weights + bias
    return blended


def choose_members(logits: np.ndarray, labels: np.ndarray, parts: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The columns to blend, and their blend's `out_of_fold` logits.

    It is all of them, unless that loses to one alone: few games cannot tell a blend to ignore the others. Then the
    weakest go, one by one.
    """
    columns = list(range(logits.shape[1]))
    blended = out_of_fold(logits, labels, parts)
    if len(columns) == 1:
        return columns, blended
    alone = np.array([_loss_and_misordering(out_of_fold(logits[:, [at]], labels, parts), labels) for at in columns])
    while len(columns) > 1 and (_loss_and_misordering(blended, labels) > alone.min(axis=0)).any():
        columns.remove(max(columns, key=lambda column: alone[column, 0]))
        blended = out_of_fold(logits[:, columns], labels, parts)
    return columns, blended


def log_losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's."""
    # Spelt out, because numpy does not vectorise `logaddexp`.
    return np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - logits * labels


def _loss_and_misordering(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The log loss, and a number that falls as the AUC rises."""
    return np.array([log_losses(logits, labels).mean(), -stats.rankdata(logits) @ labels])
