"""The built-in learners. A fit takes a matrix and labels, in one task, and returns weights in an open format."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from matchlake.hearthstone.training import logistic, setting_checks
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.models.registry import pack
from matchlake.lake.plugins import Part

Parameters = dict[str, Any]
# Left to itself, LightGBM first times both ways of building its histograms.
LIGHTGBM_DEFAULTS: Parameters = {"force_col_wise": True}
L1_SELECTION_ROWS = 30_000


@dataclass(frozen=True)
class FitResult:
    """One fitted model, in the form in which its engine stores it."""

    weights: bytes
    rows: int
    # One for each column of the matrix that it was fitted on.
    importance: np.ndarray


@dataclass(frozen=True)
class Learner:
    """What a recipe's member is fitted by, whether it is built in or a user's own."""

    # The key, in ENGINES, of what serves the result.
    engine: str
    # From a matrix, its targets, the settings and a seed. The card network has none: it reads the cards themselves.
    fit: Callable[[np.ndarray, np.ndarray, Parameters, int], FitResult] | None
    # Refuses settings that it cannot use.
    check: Callable[[Parameters], None]
    # Whether a target may lie between 0 and 1.
    takes_soft_targets: bool = False
    part: Part | None = None


def require_both_outcomes(labels: np.ndarray) -> None:
    if len(np.unique(labels)) < 2:
        raise MatchlakeError("a part of the split has only wins or only losses; ingest more games of both outcomes")


def mean_weights(models: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """One model from several of the same shape. Arrays of whole numbers are indices, which they share."""
    return {
        name: np.mean([model[name] for model in models], axis=0) if values.dtype.kind == "f" else values
        for name, values in models[0].items()
    }


def fit_lightgbm(matrix: np.ndarray, labels: np.ndarray, parameters: Parameters, seed: int) -> FitResult:
    import lightgbm

    parameters = {"objective": "binary", "verbose": -1, "seed": seed} | LIGHTGBM_DEFAULTS | parameters
    booster = lightgbm.train(parameters, lightgbm.Dataset(matrix, labels))
    return FitResult(booster.model_to_string().encode(), len(labels), booster.feature_importance("gain"))


def fit_xgboost(matrix: np.ndarray, labels: np.ndarray, parameters: Parameters, seed: int) -> FitResult:
    import xgboost

    model = xgboost.XGBClassifier(random_state=seed, importance_type="total_gain", **parameters).fit(matrix, labels)
    return FitResult(bytes(model.get_booster().save_raw("ubj")), len(labels), model.feature_importances_)


def fit_forest(matrix: np.ndarray, labels: np.ndarray, parameters: Parameters, seed: int) -> FitResult:
    """A random forest; with the parameter `extra_trees`, extremely randomised trees."""
    import treelite
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    parameters = dict(parameters)
    classifier = ExtraTreesClassifier if parameters.pop("extra_trees", False) else RandomForestClassifier
    model = classifier(random_state=seed, **parameters).fit(matrix, labels)
    return FitResult(treelite.sklearn.import_model(model).serialize_bytes(), len(labels), model.feature_importances_)


def fit_linear(matrix: np.ndarray, labels: np.ndarray, parameters: Parameters, seed: int) -> FitResult:
    """Logistic regression with the inverse L2 strength `C`. With `l1`, an L1 fit first selects the columns."""
    from sklearn.linear_model import LogisticRegression

    inputs, mean, scale = logistic.standardise(matrix)

    is_selected = np.ones(inputs.shape[1], bool)
    with warnings.catch_warnings(action="ignore"):  # Stopping short of convergence is part of the regularisation.
        if "l1" in parameters:
            is_selected = _select_by_l1(inputs, labels, parameters["l1"], seed)
        model = LogisticRegression(C=parameters.get("C", 1.0), max_iter=60).fit(inputs[:, is_selected], labels)

    standardised_coefficients = np.zeros(len(is_selected), np.float32)
    standardised_coefficients[is_selected] = model.coef_[0]
    # The standardisation is folded into the stored weights.
    coefficients = standardised_coefficients / scale
    arrays = {
        "coefficients": coefficients,
        "intercept": model.intercept_[0] - mean @ coefficients,
        "curved": np.array(False),
    }
    return FitResult(pack(arrays), len(labels), np.abs(standardised_coefficients))


def fit_logistic(matrix: np.ndarray, labels: np.ndarray, parameters: Parameters, seed: int) -> FitResult:
    weights, importance = logistic.fit(matrix, labels, parameters)
    return FitResult(weights, len(labels), importance)


def _select_by_l1(inputs: np.ndarray, labels: np.ndarray, inverse_strength: float, seed: int) -> np.ndarray:
    """Mark the columns that an L1 fit gives a weight; all of them, if it gives none."""
    from sklearn.linear_model import LogisticRegression

    lasso = LogisticRegression(l1_ratio=1, solver="liblinear", C=inverse_strength, tol=1e-2, random_state=seed)
    lasso.fit(inputs[:L1_SELECTION_ROWS], labels[:L1_SELECTION_ROWS])  # Rows come in random order.
    has_weight = lasso.coef_[0] != 0
    if not has_weight.any():
        return np.ones_like(has_weight)
    return has_weight


LIGHTGBM = Learner("lightgbm", fit_lightgbm, partial(setting_checks.lightgbm, fit_lightgbm), takes_soft_targets=True)
LOGISTIC = Learner("logistic", fit_logistic, setting_checks.logistic, takes_soft_targets=True)
CARD_NETWORK = Learner("card_network", None, setting_checks.card_network, takes_soft_targets=True)
FOREST = Learner("forest", fit_forest, partial(setting_checks.forest, fit_forest))
LEARNERS = {
    "lightgbm": LIGHTGBM,
    "logistic": LOGISTIC,
    "card_network": CARD_NETWORK,
    "forest": FOREST,
    "xgboost": Learner("xgboost", fit_xgboost, partial(setting_checks.xgboost, fit_xgboost)),
    "linear": Learner("linear", fit_linear, partial(setting_checks.linear, fit_linear)),
}
