"""Makes a learner of a user's classifier."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from matchlake.hearthstone.model import classifiers
from matchlake.hearthstone.training.learners import FitResult, Learner, Parameters
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.plugins import Part

# So many rows are stored with the classifier, and its importances are measured on them.
EXAMPLE_ROWS = 200


def learner(part: Part) -> Learner:
    return Learner("skops", partial(_fit, part), partial(_check, part), part=part)


def _check(part: Part, settings: Parameters) -> None:
    try:
        classifier = _build(part, settings, seed=0)
    except MatchlakeError as error:
        raise UsageError(str(error)) from error
    can_predict = hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
    if not hasattr(classifier, "fit") or not can_predict:
        raise UsageError("its function must return a classifier with `fit`, and `predict_proba` or `decision_function`")


def _build(part: Part, settings: Parameters, seed: int) -> Any:
    """A new classifier. Any seed that she has left open is the run's."""
    with part.blamed():
        classifier = part.function(**settings)
        if hasattr(classifier, "get_params") and hasattr(classifier, "set_params"):
            given = classifier.get_params(deep=True)
            unseeded = [name for name in given if name.endswith("random_state") and given[name] is None]
            classifier.set_params(**dict.fromkeys(unseeded, seed))
    return classifier


def _fit(part: Part, matrix: np.ndarray, labels: np.ndarray, settings: Parameters, seed: int) -> FitResult:
    some_rows = matrix[:EXAMPLE_ROWS].copy()  # Rows come in random order.
    classifier = _build(part, settings, seed)
    with part.blamed(), warnings.catch_warnings(action="ignore"):
        classifier.fit(matrix, labels)
    weights = classifiers.dump(classifier, some_rows, part)
    return FitResult(weights, len(labels), permutation_importance(classifiers.load(weights, part), some_rows))


def permutation_importance(predict: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """By column, how far the logit moves on average when each row is given another row's value."""

    def logits(rows: np.ndarray) -> np.ndarray:
        return special.logit(predict(rows).clip(1e-6, 1 - 1e-6))

    others = np.roll(matrix, 1, axis=0)
    # Most columns are of rare cards, and stay zero. scikit-learn's own function would predict those rows too.
    row, column = np.nonzero(others != matrix)
    changed = matrix[row]
    changed[np.arange(len(row)), column] = others[row, column]
    moves = np.abs(logits(changed) - logits(matrix)[row]) if len(row) else np.zeros(0)
    return np.bincount(column, weights=np.where(moves > 1e-6, moves, 0), minlength=matrix.shape[1]) / len(matrix)
