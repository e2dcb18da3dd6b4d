"""The trained members of an ensemble, and the engines that serve them from their open formats."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy import special

from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model import card_network, classifiers
from matchlake.hearthstone.model.transforms import ColumnTransform, arcsinh_scale, lateness
from matchlake.lake.models.registry import unpack
from matchlake.lake.plugins import Part

# From a matrix, or from an encoder and its snapshots, to one prediction for each row.
Predictor = Callable[..., np.ndarray]
# For fewer, it takes longer to wake the threads than they save.
MIN_ROWS_FOR_THREADS = 100


@dataclass(frozen=True)
class Engine:
    """How one kind of member is stored and served."""

    extension: str
    # From one shard's stored weights, and a user's member's part, to its predictor.
    load: Callable[..., Predictor]
    # From the shards' predictions to the member's logits.
    combine: Callable[[list[np.ndarray]], np.ndarray]
    # Whether the predictor takes the dense matrix, or else the encoder and the snapshots.
    reads_matrix: bool = True
    # What `load` imports: a model needs only the libraries that it uses.
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Member:
    """One trained model of the ensemble."""

    name: str
    # A key of ENGINES.
    engine: str
    trained_by: str
    rows: int
    # One stored model for each shard of the training rows.
    weights: list[bytes] = field(repr=False)
    transform: ColumnTransform = field(default_factory=ColumnTransform)
    # Each column's share of the member's gain or weight, where the engine tells.
    importance: list[float] = field(default_factory=list, repr=False)
    # Added to the logit for each of the player's secrets.
    secret_bonus: float = 0.0
    # If it is a user's own.
    part: Part | None = None

    def logits(self, encoder: FeatureEncoder, snapshots: EncodedSnapshots, matrix: np.ndarray) -> np.ndarray:
        """Predict for snapshots. `matrix` is their dense matrix, which the caller builds once for all members."""
        logits = self.matrix_logits(matrix) if ENGINES[self.engine].reads_matrix else self._predict(encoder, snapshots)
        if not self.secret_bonus:
            return logits
        return logits + self.secret_bonus * encoder.feature(snapshots, "player_secret_count")

    def matrix_logits(self, matrix: np.ndarray) -> np.ndarray:
        """Predict from a matrix alone, which every engine but the card network can."""
        return self._predict(self.transform.apply(matrix))

    def predictors(self) -> list[Predictor]:
        """One for each shard."""
        return [_cached_predictor(self.engine, shard, self.part) for shard in self.weights]

    def _predict(self, *inputs: object) -> np.ndarray:
        return ENGINES[self.engine].combine([predict(*inputs) for predict in self.predictors()])


@lru_cache(maxsize=64)
def _cached_predictor(engine: str, weights: bytes, part: Part | None) -> Predictor:
    return ENGINES[engine].load(weights, part) if part else ENGINES[engine].load(weights)


def _load_lightgbm(weights: bytes) -> Predictor:
    import lightgbm

    booster = lightgbm.Booster(model_str=weights.decode())

    def predict(matrix: np.ndarray) -> np.ndarray:
        threads = 1 if len(matrix) < MIN_ROWS_FOR_THREADS else 0  # Zero is all that there are.
        return np.asarray(booster.predict(matrix, raw_score=True, num_threads=threads))

    return predict


def _load_xgboost(weights: bytes) -> Predictor:
    import xgboost

    booster = xgboost.Booster(model_file=bytearray(weights))
    return lambda matrix: booster.inplace_predict(matrix, predict_type="margin")


def _load_forest(weights: bytes) -> Predictor:
    """A forest predicts the probability of a win, where the others predict its logit."""
    import treelite

    forest = treelite.Model.deserialize_bytes(weights)
    return lambda matrix: treelite.gtil.predict(forest, matrix, nthread=1)[:, 0, -1]


def _load_linear(weights: bytes) -> Predictor:
    arrays = unpack(weights)

    def predict(matrix: np.ndarray) -> np.ndarray:
        inputs = arcsinh_scale(matrix) if arrays["curved"] else matrix
        return inputs @ arrays["coefficients"] + arrays["intercept"]

    return predict


def _load_logistic(weights: bytes) -> Predictor:
    """Each key feature has a second coefficient, by which its first changes as the game goes on."""
    arrays = unpack(weights)

    def predict(matrix: np.ndarray) -> np.ndarray:
        inputs = arcsinh_scale(matrix)
        change = inputs[:, arrays["key_columns"]] @ arrays["late_coefficients"] + arrays["late_intercept"]
        throughout = inputs @ arrays["coefficients"] + arrays["intercept"]
        return throughout + lateness(matrix[:, arrays["turn_column"]]) * change

    return predict


def _load_card_network(weights: bytes) -> Predictor:
    arrays = unpack(weights)
    return lambda encoder, snapshots: card_network.logits(arrays, encoder, snapshots).mean(axis=1)


def _mean_logit(logits: list[np.ndarray]) -> np.ndarray:
    return np.mean(logits, axis=0)


def _logit_of_mean_probability(probabilities: list[np.ndarray]) -> np.ndarray:
    # A forest can be unanimous, and the logit of 0 or 1 is infinite.
    return special.logit(np.mean(probabilities, axis=0).clip(1e-3, 1 - 1e-3))


ENGINES = {
    "lightgbm": Engine("txt", _load_lightgbm, _mean_logit, libraries=("lightgbm",)),
    "xgboost": Engine("ubj", _load_xgboost, _mean_logit, libraries=("xgboost",)),
    "forest": Engine("treelite", _load_forest, _logit_of_mean_probability, libraries=("treelite",)),
    "linear": Engine("npz", _load_linear, _mean_logit),
    "logistic": Engine("npz", _load_logistic, _mean_logit),
    "card_network": Engine("npz", _load_card_network, _mean_logit, reads_matrix=False),
    "skops": Engine("skops", classifiers.load, _logit_of_mean_probability, libraries=("skops", "sklearn")),
}
