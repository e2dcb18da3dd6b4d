"""Refuses settings that a built-in learner would ignore, or fail on only after Spark's work is done."""

import re
import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from matchlake.hearthstone.model.card_network import Hyperparameters
from matchlake.lake.errors import UsageError
from matchlake.lake.silence import silenced

Settings = dict[str, Any]
# A learner's `fit`.
Fit = Callable[[np.ndarray, np.ndarray, Settings, int], Any]
# No recipe may change these.
SET_ELSEWHERE = frozenset({"random_state", "importance_type", "objective"})


def lightgbm(fit: Fit, settings: Settings) -> None:
    """LightGBM passes over a name that it does not know, and over an alias where the main name is set too."""
    model = _try(fit, {"num_iterations": 1}).weights.decode()
    _require_known(
        settings, set(re.findall(r"^\[(\w+): ", model, re.MULTILINE)) - SET_ELSEWHERE, "LightGBM's main names"
    )
    for name, value in settings.items():
        if isinstance(value, list | dict):  # It would be a value for each column, and those are not known yet.
            raise UsageError(f"{name} must be a single value")
    require_count("num_iterations", settings.get("num_iterations", 1))
    _try(fit, settings | {"num_iterations": 1})


def xgboost(fit: Fit, settings: Settings) -> None:
    from xgboost import XGBClassifier

    _require_known(settings, XGBClassifier().get_params().keys() - SET_ELSEWHERE, "XGBClassifier's")
    _try(fit, settings)


def forest(fit: Fit, settings: Settings) -> None:
    from sklearn.ensemble import RandomForestClassifier

    names = {*RandomForestClassifier().get_params(), "extra_trees"} - SET_ELSEWHERE
    _require_known(settings, names, "RandomForestClassifier's, and extra_trees")
    _try(fit, {"n_estimators": 2} | settings)


def linear(fit: Fit, settings: Settings) -> None:
    _require_known(settings, ["C", "l1"], "C and l1")
    _try(fit, settings)


def logistic(settings: Settings) -> None:
    _require_known(settings, [], "none")


def card_network(settings: Settings) -> None:
    defaults = vars(Hyperparameters())
    _require_known(settings, defaults, ", ".join(defaults))
    for name, value in settings.items():
        if isinstance(defaults[name], int):
            require_count(name, value)
        elif not isinstance(value, int | float) or value < 0:
            raise UsageError(f"{name} must be a number, and not negative")


def require_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise UsageError(f"{name} must be a whole number above 0")


def _require_known(settings: Settings, names: Collection[str], description: str) -> None:
    for name in settings.keys() - set(names):
        raise UsageError(f"it has no setting {name!r}; it takes {description}")


def _try(fit: Fit, settings: Settings) -> Any:
    """Fit it to a few made-up rows."""
    matrix = np.random.default_rng(0).random((200, 10), np.float32)
    try:
        with silenced(), warnings.catch_warnings(action="ignore"):
            return fit(matrix, np.arange(len(matrix)) % 2, settings, 0)
    except Exception as error:  # Each library has errors of its own.
        raise UsageError(f"its settings are refused: {str(error).strip().splitlines()[0][:300]}") from error
