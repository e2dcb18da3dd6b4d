"""A trained first-layer model, and how each kind is served from its open format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy import special

from matchlake.hearthstone.features.encoder import FeatureEncoder, States
from matchlake.hearthstone.model import card_network
from matchlake.lake.models.registry import unpack

EXTENSIONS = {"lightgbm": "txt", "xgboost": "ubj", "forest": "treelite", "linear": "npz", "card_network": "npz"}
Predictor = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class View:
    """The columns of a space's matrix that a member reads (all if None), and how they are scaled."""

    columns: list[int] | None = None
    mean: list[float] | None = None
    scale: list[float] | None = None

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        chosen = matrix if self.columns is None else matrix.take(self.columns, axis=1)
        if self.mean is None:
            return chosen
        return (chosen - np.array(self.mean, np.float32)) / np.array(self.scale, np.float32)

    def narrowed(self, kept: np.ndarray) -> "View":
        return View(*(np.array(values)[kept].tolist() for values in (self.columns, self.mean, self.scale)))


@dataclass(frozen=True)
class Fit:
    """What one task, or one distributed fit, returns."""

    weights: bytes
    rows: int
    # One for each column of the view.
    importance: np.ndarray


@dataclass(frozen=True)
class Member:
    name: str
    engine: str
    trained_by: str
    rows: int
    # One for each shard of the rows; their predictions are averaged.
    weights: list[bytes] = field(repr=False)
    view: View = field(default_factory=View)
    # Each column's share of the member's gain or weight, where the engine tells.
    importance: list[float] = field(default_factory=list, repr=False)

    def logits(self, space: FeatureEncoder, states: States, matrix: np.ndarray) -> np.ndarray:
        if self.engine == "card_network":
            return card_network.logits(_arrays(self.weights[0]), space, states).mean(axis=1)
        return self.matrix_logits(matrix)

    def matrix_logits(self, matrix: np.ndarray) -> np.ndarray:
        seen = self.view(matrix)
        mean = np.mean([predictor(self.engine, weights)(seen) for weights in self.weights], axis=0)
        return special.logit(mean.clip(1e-3, 1 - 1e-3)) if self.engine == "forest" else mean


@lru_cache(maxsize=64)
def predictor(engine: str, weights: bytes) -> Predictor:
    """Gives logits; a forest gives probabilities."""
    if engine == "lightgbm":
        import lightgbm

        booster = lightgbm.Booster(model_str=weights.decode())
        return lambda matrix: np.asarray(booster.predict(matrix, raw_score=True))
    if engine == "xgboost":
        import xgboost

        trees = xgboost.Booster(model_file=bytearray(weights))
        return lambda matrix: trees.inplace_predict(matrix, predict_type="margin")
    if engine == "forest":
        import treelite

        forest = treelite.Model.deserialize_bytes(weights)
        return lambda matrix: treelite.gtil.predict(forest, matrix, nthread=1)[:, 0, -1]
    linear = _arrays(weights)
    return lambda matrix: linear_terms(matrix, bool(linear["curved"])) @ linear["coefficients"] + linear["intercept"]


def linear_terms(matrix: np.ndarray, curved: bool) -> np.ndarray:
    return card_network.softened(matrix) if curved else matrix


_arrays = lru_cache(maxsize=64)(unpack)
