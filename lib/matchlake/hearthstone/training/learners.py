"""Learners that fit in one task. Each takes a matrix and labels, and returns weights in an open format."""

import warnings
from typing import Any

import numpy as np

from matchlake.hearthstone.model.members import Fit, linear_terms
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.models.registry import pack

Parameters = dict[str, Any]


def require_both_outcomes(won: np.ndarray) -> None:
    if len(np.unique(won)) < 2:
        raise MatchlakeError("a part of the split has only wins or only losses; ingest more games of both outcomes")


def lightgbm(matrix: np.ndarray, won: np.ndarray, parameters: Parameters, seed: int) -> Fit:
    import lightgbm

    settings = {"objective": "binary", "verbose": -1, "seed": seed, "force_col_wise": True} | parameters
    booster = lightgbm.train(settings, lightgbm.Dataset(matrix, won))
    return Fit(booster.model_to_string().encode(), len(won), booster.feature_importance("gain"))


def xgboost(matrix: np.ndarray, won: np.ndarray, parameters: Parameters, seed: int) -> Fit:
    import xgboost

    model = xgboost.XGBClassifier(random_state=seed, importance_type="total_gain", **parameters).fit(matrix, won)
    return Fit(bytes(model.get_booster().save_raw("ubj")), len(won), model.feature_importances_)


def forest(matrix: np.ndarray, won: np.ndarray, parameters: Parameters, seed: int) -> Fit:
    import treelite
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    settings = dict(parameters)
    kind = ExtraTreesClassifier if settings.pop("extra", False) else RandomForestClassifier
    model = kind(random_state=seed, **settings).fit(matrix, won)
    return Fit(treelite.sklearn.import_model(model).serialize_bytes(), len(won), model.feature_importances_)


def linear(matrix: np.ndarray, won: np.ndarray, parameters: Parameters, seed: int) -> Fit:
    """Logistic regression; with `l1`, on the columns that an L1 fit of that strength selects."""
    from sklearn.linear_model import LogisticRegression

    curved = parameters.get("curved", False)
    terms = linear_terms(matrix, curved)
    # The added constant keeps a rare card's column from being blown up to unit variance.
    mean, spread = terms.mean(axis=0), terms.std(axis=0) + 0.05
    terms = (terms - mean) / spread
    chosen = np.ones(terms.shape[1], bool)
    with warnings.catch_warnings(action="ignore"):  # Stopping short of convergence is part of the regularisation.
        if "l1" in parameters:
            some = slice(30_000)  # Rows come in random order.
            lasso = LogisticRegression(l1_ratio=1, solver="liblinear", C=parameters["l1"], tol=1e-2, random_state=seed)
            selected = lasso.fit(terms[some], won[some]).coef_[0] != 0
            chosen = selected if selected.any() else chosen
        model = LogisticRegression(C=parameters["C"], max_iter=60).fit(terms[:, chosen], won)
    standardised = np.zeros(len(chosen), np.float32)
    standardised[chosen] = model.coef_[0]
    coefficients = standardised / spread
    arrays = {
        "coefficients": coefficients,
        "intercept": model.intercept_[0] - mean @ coefficients,
        "curved": np.array(curved),
    }
    return Fit(pack(arrays), len(won), np.abs(standardised))


LEARNERS = {learner.__name__: learner for learner in (lightgbm, xgboost, forest, linear)}
