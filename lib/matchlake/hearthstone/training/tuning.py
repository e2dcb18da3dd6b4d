"""Gaussian-process tuning of one member, on a small sample and then a larger one. It runs inside one task."""

import json
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import roc_auc_score

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.training.learners import Parameters, require_both_outcomes
from matchlake.hearthstone.training.plans import Plan
from matchlake.hearthstone.training.sample import Block

SMALL_ROWS, LARGE_ROWS = 10_000, 100_000
RANDOM_TRIALS = 3
# Each parameter's range, searched on a log scale; whole numbers if its ends are.
Ranges = dict[str, tuple[float, float]]


class ExpectedImprovement(optuna.samplers.RandomSampler):
    """Optuna's own GPSampler needs PyTorch; this one uses scikit-learn's Gaussian process."""

    def __init__(self, ranges: Ranges, seed: int) -> None:
        super().__init__(seed)
        self.ranges, self.random = ranges, np.random.default_rng(seed)

    def sample_relative(self, study: Any, trial: Any, search_space: dict[str, BaseDistribution]) -> Parameters:
        done = [past for past in study.trials if past.value is not None]
        if len(done) < RANDOM_TRIALS:
            return {}
        low, high = np.log(list(self.ranges.values())).T
        tried = (np.log([[past.params[name] for name in self.ranges] for past in done]) - low) / (high - low)
        scores = np.array([past.value for past in done])
        process = GaussianProcessRegressor(
            kernels.Matern(0.5, (0.1, 5), nu=2.5) + kernels.WhiteKernel(0.05), normalize_y=True
        )
        candidates = self.random.random((2000, len(low)))
        with warnings.catch_warnings(action="ignore"):  # With so few points, the kernel often ends at a bound.
            mean, spread = process.fit(tried, scores).predict(candidates, return_std=True)
        z = (mean - scores.max()) / spread
        best = np.exp(low + candidates[np.argmax(spread * (z * stats.norm.cdf(z) + stats.norm.pdf(z)))] * (high - low))
        return {
            name: round(value) if isinstance(ends[0], int) else value
            for (name, ends), value in zip(self.ranges.items(), best.tolist(), strict=True)
        }

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, BaseDistribution]:
        return distributions(self.ranges)


def distributions(ranges: Ranges) -> dict[str, BaseDistribution]:
    kinds: dict[type, Any] = {int: optuna.distributions.IntDistribution, float: optuna.distributions.FloatDistribution}
    return {name: kinds[type(low)](low, high, log=True) for name, (low, high) in ranges.items()}


def search(
    ranges: Ranges, score: Callable[[Parameters], float], trials: int, seed: int, first: Sequence[Parameters] = ()
) -> list[Any]:
    """The trials in order, starting with those in `first`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=ExpectedImprovement(ranges, seed))
    for parameters in first:
        study.enqueue_trial(parameters)
    for _ in range(trials):
        trial = study.ask(distributions(ranges))
        study.tell(trial, score(trial.params))
    return study.trials


def inner_split(block: Block, by_row: bool) -> np.ndarray:
    """Marks a quarter of the groups, or of the rows."""
    units = np.arange(len(block)) if by_row else np.unique(block.labels.group, return_inverse=True)[1]
    return units % 4 == 0


def tune(
    plan: Plan, ranges: Ranges, space: FeatureEncoder, block: Block, trials: int, by_row: bool, seed: int
) -> tuple[list[dict[str, Any]], Parameters]:
    """Rows for `ops.trials`, and the best parameters.

    Two thirds of the trials use the small sample; its best start the search on the large.
    """
    is_out = inner_split(block, by_row)
    fitting, judging = block.take(~is_out), block.take(is_out)
    require_both_outcomes(judging.won)
    matrix = space.matrix(judging.states)
    rows: list[dict[str, Any]] = []
    best: list[Parameters] = []
    for size, count in ((SMALL_ROWS, trials - trials // 3), (LARGE_ROWS, trials // 3)):
        some = fitting.take(np.arange(min(size, len(fitting))))

        def score(parameters: Parameters, some: Block = some) -> float:
            started = time.monotonic()
            candidate = replace(plan, parameters=plan.parameters | parameters)
            auc = roc_auc_score(judging.won, candidate.member([candidate.fit(space, some, seed)]).matrix_logits(matrix))
            row = {"member": plan.name, "trial": len(rows), "rows": len(some), "parameters": json.dumps(parameters)}
            rows.append(row | {"auc": auc, "seconds": time.monotonic() - started})
            return auc

        found = search(ranges, score, count, seed, best[: min(RANDOM_TRIALS, count)])
        best = [trial.params for trial in sorted(found, key=lambda trial: -trial.value)] or best
    return rows, best[0]
