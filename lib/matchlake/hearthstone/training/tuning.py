"""Bayesian optimisation of one member's parameters, on a small sample and then a larger one, inside one task."""

import json
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import roc_auc_score

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.fitting import MemberSpec
from matchlake.hearthstone.training.learners import Parameters, require_both_outcomes
from matchlake.hearthstone.training.settings import Settings

SMALL_ROWS = 10_000
LARGE_ROWS = 100_000
# The trials that a search needs before the Gaussian process takes over.
STARTUP_TRIALS = 3
# The next trial is the most promising of this many random points.
CANDIDATES = 2000
# Each parameter's range, searched on a log scale; whole numbers if its ends are.
SearchSpace = dict[str, tuple[float, float]]


class ExpectedImprovementSampler(optuna.samplers.RandomSampler):
    """Proposes trials by scikit-learn's Gaussian process. Optuna's own GPSampler needs PyTorch."""

    def __init__(self, search_space: SearchSpace, seed: int) -> None:
        super().__init__(seed)
        self.search_space = search_space
        self.random = np.random.default_rng(seed)

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, BaseDistribution]:
        return _distributions(self.search_space)

    def sample_relative(self, study: Any, trial: Any, search_space: dict[str, BaseDistribution]) -> Parameters:
        finished = [past for past in study.trials if past.value is not None]
        if len(finished) < STARTUP_TRIALS:
            return {}  # Optuna then samples at random.
        # The process works in the unit cube, which spans the logarithms of the ranges.
        low, high = np.log(list(self.search_space.values())).T
        tried = np.log([[past.params[name] for name in self.search_space] for past in finished])
        scores = np.array([past.value for past in finished])
        candidates = self.random.random((CANDIDATES, len(self.search_space)))
        improvement = _expected_improvement((tried - low) / (high - low), scores, candidates)
        best = np.exp(low + candidates[np.argmax(improvement)] * (high - low))

        parameters = {}
        for name, value in zip(self.search_space, best.tolist(), strict=True):
            is_integer = isinstance(search_space[name], IntDistribution)
            parameters[name] = round(value) if is_integer else value
        return parameters


def search(
    search_space: SearchSpace,
    objective: Callable[[Parameters], float],
    trials: int,
    seed: int,
    start_with: Sequence[Parameters] = (),
) -> list[Any]:
    """Maximise the objective. Returns Optuna's trials, in the order in which they ran."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=ExpectedImprovementSampler(search_space, seed))
    for parameters in start_with:
        study.enqueue_trial(parameters)
    for _ in range(trials):
        trial = study.ask(_distributions(search_space))
        study.tell(trial, objective(trial.params))
    return study.trials


def tune(
    batch: LabelledBatch, spec: MemberSpec, search_space: SearchSpace, encoder: FeatureEncoder, settings: Settings
) -> tuple[str, Parameters, list[dict[str, Any]]]:
    """The member's name, the parameters that gave the best validation AUC, and the rows for `ops.trials`.

    Two thirds of the trials use the small sample; its best start the search on the large.
    """
    training, validation = batch.inner_split(by_row=settings.split == "rows")
    require_both_outcomes(validation.labels)
    validation_matrix = encoder.matrix(validation.snapshots)
    trial_rows: list[dict[str, Any]] = []

    def validation_auc(rows: LabelledBatch, parameters: Parameters) -> float:
        started = time.monotonic()
        member = spec.with_parameters(parameters).fit(rows, encoder, settings.seed)
        auc = roc_auc_score(validation.labels, member.matrix_logits(validation_matrix))
        trial_rows.append(
            {
                "member": spec.name,
                "trial": len(trial_rows),
                "rows": len(rows),
                "parameters": json.dumps(parameters),
                "auc": auc,
                "seconds": time.monotonic() - started,
            }
        )
        return auc

    def ranked_search(max_rows: int, trials: int, start_with: Sequence[Parameters]) -> list[Parameters]:
        objective = partial(validation_auc, training.head(max_rows))
        finished = search(search_space, objective, trials, settings.seed, start_with)
        return [trial.params for trial in sorted(finished, key=lambda trial: -trial.value)]

    large_trials = settings.trials // 3
    best_first = ranked_search(SMALL_ROWS, settings.trials - large_trials, start_with=[])
    if large_trials:
        best_first = ranked_search(LARGE_ROWS, large_trials, start_with=best_first[: min(STARTUP_TRIALS, large_trials)])
    return spec.name, best_first[0], trial_rows


def _distributions(search_space: SearchSpace) -> dict[str, BaseDistribution]:
    distributions: dict[str, BaseDistribution] = {}
    for name, (low, high) in search_space.items():
        if isinstance(low, int) and isinstance(high, int):
            distributions[name] = IntDistribution(low, high, log=True)
        else:
            distributions[name] = FloatDistribution(low, high, log=True)
    return distributions


def _expected_improvement(points: np.ndarray, scores: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """By how much each candidate is expected to beat the best of the scores at these points."""
    kernel = kernels.Matern(0.5, (0.1, 5), nu=2.5) + kernels.WhiteKernel(0.05)
    process = GaussianProcessRegressor(kernel, normalize_y=True)
    with warnings.catch_warnings(action="ignore"):  # With so few points, the kernel often ends at a bound.
        mean, deviation = process.fit(points, scores).predict(candidates, return_std=True)
    z = (mean - scores.max()) / deviation
    return deviation * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
