"""The `blend` method: each member is fitted without each of five folds, and a blend of those fits is calibrated.

What is shipped is made as what was measured. The folds' regressions and networks are averaged; any other member is
fitted once more in the very same way, with no fold left out.
"""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.profiling import ROWS_PER_GAME
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.transforms import ColumnTransform
from matchlake.hearthstone.model.win_model import Route
from matchlake.hearthstone.training import (
    boosting,
    bootstrapping,
    calibration,
    card_network_folds,
    held_out,
    logistic,
    secret_bonus,
)
from matchlake.hearthstone.training.fitting import (
    Job,
    MemberSpec,
    across_executors,
    in_tasks,
    joined,
    matching_columns,
    rows_that_fit,
    run_jobs,
)
from matchlake.hearthstone.training.learners import CARD_NETWORK, LIGHTGBM, LOGISTIC, Learner, Parameters, mean_weights
from matchlake.hearthstone.training.recipe_files import Blend
from matchlake.hearthstone.training.results import TrainingResult
from matchlake.hearthstone.training.sample import Sample, Subset
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation.splits import FOLD_SHARES, NEWEST_FOLD
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import pack, unpack

log = logging.getLogger(__name__)

FOLDS = range(len(FOLD_SHARES))
# The most rows that one task fits. A regression on more is the mean of its shards; LightGBM takes all the executors.
LOGISTIC_SHARD_ROWS = 100_000
LIGHTGBM_TASK_ROWS = 400_000
# A few hundred coefficients learn nothing from more.
MAX_LOGISTIC_ROWS = 1_000_000
MAX_LEARNING_RATE = 0.3
# A member's fits, by the fold that each leaves out. The one to ship is under None.
type Fits = dict[int | None, Member]


def train(lake: Lake, sample: Sample, settings: Settings, blend: Blend, learners: dict[str, Learner]) -> TrainingResult:
    """Where rows have an order in their game, the members that can do so learn from bootstrapped targets."""
    folds = [*FOLDS, NEWEST_FOLD] if sample.has_newest else list(FOLDS)
    stack = _Stack(lake, sample, settings, blend, learners, folds, objective="binary")
    # In a split by row, a target would carry the values of held-out rows.
    if not sample.has_order or settings.is_leaky:
        return stack.train()
    log.info("Bootstrapping the targets")
    by_fold = run_jobs(sample, {fold: stack.regression("logistic", fold, blend.bootstrap_rows) for fold in folds})
    with sample.by_game(partial(bootstrapping.with_targets, encoder=sample.encoder, by_fold=by_fold)) as bootstrapped:
        return replace(stack, sample=bootstrapped, objective="cross_entropy").train()


def logistic_spec(encoder: FeatureEncoder, sampled_share: float) -> MemberSpec:
    """The regression, for a fit on this share of each game's rows."""
    return MemberSpec("logistic", LOGISTIC, logistic.parameters(encoder, 1 + ROWS_PER_GAME * sampled_share))


def lightgbm_parameters(rows: int, settings: Parameters) -> Parameters:
    """Fewer rows get fewer, smaller trees. Where the settings allow fewer trees still, those take longer steps."""
    given = dict(settings)
    usual_trees = max(int(0.65 * rows**0.5), 30)
    max_trees = given.pop("max_trees", usual_trees)
    trees = given.get("num_iterations", min(usual_trees, max_trees))
    return {
        "num_iterations": trees,
        "learning_rate": min(0.12 * (usual_trees / trees) ** 0.75, MAX_LEARNING_RATE),
        "num_leaves": int(np.clip(rows**0.5 / 28, 4, 32)),
        "min_data_in_leaf": int(np.clip(rows / 100, 5, max(200, rows / 1000))),
    } | given


@dataclass(frozen=True)
class _Stack:
    lake: Lake
    sample: Sample
    settings: Settings
    blend: Blend
    # By member.
    learners: dict[str, Learner]
    folds: list[int]
    # LightGBM's.
    objective: str

    def train(self) -> TrainingResult:
        """Fit the members, then calibrate their blend on out-of-fold predictions."""
        sample, settings, names = self.sample, self.settings, list(self.blend.members)
        members = self._fit_members()
        judges = held_out.Judges({fold: members[fold] for fold in FOLDS}, names, members.get(NEWEST_FOLD))
        log.info("Predicting the held-out rows")
        logits = held_out.predict(sample, sample.subset(self.blend.holdout_rows), judges, settings.seed, settings.focus)
        members, logits = secret_bonus.added(self.lake, sample.encoder, members, logits)
        return TrainingResult(members[None], calibration.validate(logits, Route(names), Route(names)))

    def regression(self, name: str, fold: int, rows: int) -> Job[Member]:
        subset = self.sample.without_fold(fold, rows)
        shards = subset.shards(math.ceil(self.sample.size(subset) / LOGISTIC_SHARD_ROWS))
        spec = replace(logistic_spec(self.sample.encoder, shards[0].share), name=name)
        job = in_tasks(self.sample, spec, shards, self.settings.seed, fold)
        return Job(job.tasks, _mean_regression)

    def _fit_members(self) -> secret_bonus.Members:
        """All their tasks share one stage. The networks take longest, so they start first."""
        names = sorted(self.blend.members, key=lambda name: self.learners[name] != CARD_NETWORK)
        fits = run_jobs(self.sample, {name: self._job(name) for name in names})
        return {fold: [fits[name][fold] for name in self.blend.members] for fold in [*self.folds, None]}

    def _job(self, name: str) -> Job[Fits]:
        sample, member, learner = self.sample, self.blend.members[name], self.learners[name]
        columns = matching_columns(sample.encoder, member.columns) if member.columns else None
        spec = MemberSpec(name, learner, member.settings, ColumnTransform(columns), member.top_columns)
        subset = sample.subset(member.rows)
        if learner == CARD_NETWORK:
            return card_network_folds.job(sample, spec, subset, self.folds, self.settings)
        if learner == LIGHTGBM:
            return self._lightgbm_job(spec, sample.size(subset))
        log.info("Fitting %s", name)
        if learner == LOGISTIC:
            return self._logistic_job(name, min(member.rows, MAX_LOGISTIC_ROWS))
        return Job.of_each({fold: self._in_one_task(spec, fold, member.rows) for fold in [*self.folds, None]})

    def _logistic_job(self, name: str, rows: int) -> Job[Fits]:
        of_folds = Job.of_each({fold: self.regression(name, fold, rows) for fold in self.folds})
        seen = self.sample.size(Subset(None, 0, self.sample.without_fold(0, rows).max_key))

        def finish(results: list[Member]) -> Fits:
            fits = of_folds.finish(results)
            return {None: replace(_mean_regression([fits[fold] for fold in FOLDS]), rows=seen)} | fits

        return Job(of_folds.tasks, finish)

    def _lightgbm_job(self, spec: MemberSpec, wanted: int) -> Job[Fits]:
        sample, spark = self.sample, self.lake.spark
        rows = rows_that_fit(sample, spec, wanted) if wanted > LIGHTGBM_TASK_ROWS else wanted
        log.info("Fitting %s on about %s rows, by %s", spec.name, f"{rows:,}", boosting.describe_engine(spark))
        spec = replace(spec, parameters=lightgbm_parameters(rows, spec.parameters) | {"objective": self.objective})
        jobs = {}
        for fold in [*self.folds, None]:
            if rows > LIGHTGBM_TASK_ROWS or (fold is None and boosting.engine(spark) == "SynapseML"):
                jobs[fold] = across_executors(sample, spec, sample.without_fold(fold, rows), self.settings.seed, fold)
            else:
                jobs[fold] = self._in_one_task(spec, fold, rows)
        return Job.of_each(jobs)

    def _in_one_task(self, spec: MemberSpec, fold: int | None, rows: int) -> Job[Member]:
        return in_tasks(self.sample, spec, [self.sample.without_fold(fold, rows)], self.settings.seed, fold)


def _mean_regression(regressions: list[Member]) -> Member:
    """The mean of their weights gives the mean of their logits, and is as quick to score as one of them."""
    member = joined(regressions)
    return replace(member, weights=[pack(mean_weights(list(map(unpack, member.weights))))])
