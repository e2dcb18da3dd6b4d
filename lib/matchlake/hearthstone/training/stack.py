"""The `blend` method: members are cross-validated on five folds, blended, and refitted on all folds."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.profiling import ROWS_PER_GAME
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.transforms import ColumnTransform
from matchlake.hearthstone.model.win_model import Route, member_logits
from matchlake.hearthstone.training import bootstrapping, calibration, logistic, secret_bonus
from matchlake.hearthstone.training.card_network_folds import fit_card_networks
from matchlake.hearthstone.training.fitting import (
    FitJob,
    MemberSpec,
    fit_across_executors,
    fit_in_tasks,
    matching_columns,
)
from matchlake.hearthstone.training.learners import CARD_NETWORK, LIGHTGBM, LOGISTIC, Learner, Parameters
from matchlake.hearthstone.training.recipe_files import Blend
from matchlake.hearthstone.training.results import TrainingResult
from matchlake.hearthstone.training.sample import Sample, Subset
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation.splits import FOLD_SHARES, NEWEST_FOLD
from matchlake.lake.lake import Lake
from matchlake.lake.spark import cluster

log = logging.getLogger(__name__)

FOLDS = range(len(FOLD_SHARES))


@dataclass(frozen=True)
class CrossValidated:
    """A member to ship, and for each fold a stand-in that was fitted without that fold."""

    final: Member
    by_fold: dict[int, Member]

    def map(self, change: Callable[[Member], Member]) -> "CrossValidated":
        return CrossValidated(change(self.final), {fold: change(member) for fold, member in self.by_fold.items()})


def train(lake: Lake, sample: Sample, settings: Settings, blend: Blend, learners: dict[str, Learner]) -> TrainingResult:
    """Where rows have an order in their game, the members that can do so learn from bootstrapped targets."""
    folds = [*FOLDS, NEWEST_FOLD] if sample.has_newest else list(FOLDS)
    stack = _Stack(lake, sample, settings, blend, learners, folds, objective="binary")
    # In a split by row, a target would carry the values of held-out rows.
    if not sample.has_order or settings.is_leaky:
        return stack.train()
    log.info("Bootstrapping the targets")
    subsets = {fold: sample.without_fold(fold, blend.bootstrap_rows) for fold in folds}
    jobs = {fold: FitJob(logistic_spec(sample.encoder, rows.max_key), [rows], fold) for fold, rows in subsets.items()}
    by_fold = fit_in_tasks(sample, jobs, settings.seed)
    bootstrapped = sample.by_game(partial(bootstrapping.with_targets, encoder=sample.encoder, by_fold=by_fold))
    try:
        return replace(stack, sample=bootstrapped, objective="cross_entropy").train()
    finally:
        bootstrapped.unpersist()


def logistic_spec(encoder: FeatureEncoder, sampled_share: float) -> MemberSpec:
    """The regression, for a fit on this share of each game's rows."""
    return MemberSpec("logistic", LOGISTIC, logistic.parameters(encoder, 1 + ROWS_PER_GAME * sampled_share))


def lightgbm_parameters(rows: int, final_rows: int, settings: Parameters) -> Parameters:
    """For a fit on `rows` rows, where the shipped model has `final_rows`. Fewer rows get fewer, smaller trees."""
    given = dict(settings)
    max_trees = given.pop("max_trees", np.inf)
    trees, final_trees = (given.get("num_iterations", min(_tree_count(n), max_trees)) for n in (rows, final_rows))
    # Fewer trees take longer steps: the final model inherits the folds' calibration, so all must be as confident.
    final_rate = given.pop("learning_rate", 0.12 * (_tree_count(final_rows) / final_trees) ** 0.75)
    return {
        "num_iterations": trees,
        "learning_rate": final_rate * (final_trees / trees) ** 0.75,
        "num_leaves": int(np.clip(rows**0.5 / 28, 4, 16)),
        "min_data_in_leaf": int(np.clip(rows / 100, 5, 200)),
    } | given


def _tree_count(rows: int) -> int:
    return max(int(0.65 * rows**0.5), 30)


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
        sample, settings, blend = self.sample, self.settings, self.blend
        networks = {
            name: blend.members[name].rows for name, learner in self.learners.items() if learner == CARD_NETWORK
        }
        fitted = self._fit_on_executors([name for name in blend.members if name not in networks])

        # A network is trained on the driver, from the same rows that the holdout is taken from.
        rows = sample.population if settings.focus else max([blend.holdout_rows, *networks.values()])
        collected = sample.collect(sample.subset(rows))
        of_interest = collected.of_dataset(settings.focus) if settings.focus else collected
        holdout = of_interest.head(blend.holdout_rows).sorted_by_part()
        for name, network_rows in networks.items():
            subset = sample.subset(network_rows)
            batch = collected if subset == sample.subset(rows) else subset.select(collected)
            fits = fit_card_networks(self._spec(name, subset), sample, batch, holdout, self.folds, settings.seed)
            fitted[name] = CrossValidated(*fits)

        members = [fitted[name] for name in blend.members]
        if states := secret_bonus.states_to_play_from(self.lake, holdout, sample.encoder):
            plays = secret_bonus.SecretPlays.imagine(sample.encoder, states)
            members = [member.map(plays.with_bonus) for member in members]

        def out_of_fold_logits(snapshots: EncodedSnapshots, fold: int) -> np.ndarray:
            return member_logits([member.by_fold[fold] for member in members], sample.encoder, snapshots)

        route = calibration.UncalibratedRoute(Route(list(blend.members)), out_of_fold_logits)
        validation = calibration.validate(sample.encoder, holdout, known=route, unseen=route, seed=settings.seed)
        return TrainingResult([member.final for member in members], validation)

    def _fit_on_executors(self, names: list[str]) -> dict[str, CrossValidated]:
        """All fits share one stage, but for a final LightGBM, which takes the whole cluster."""
        sample, seed = self.sample, self.settings.seed
        jobs: dict[tuple[str, int | None], FitJob] = {}
        for name in names:
            member = self.blend.members[name]
            for fold in self.folds:
                subset = sample.without_fold(fold, member.fold_rows or member.rows)
                jobs[name, fold] = FitJob(self._spec(name, subset), [subset], fold)
            if self.learners[name] != LIGHTGBM:
                shards = self._shards(member.rows) if member.sharded else [sample.subset(member.rows)]
                jobs[name, None] = FitJob(self._spec(name, shards[0]), shards)
        if not jobs:
            return {}
        log.info("Fitting five folds of %s", ", ".join(names))
        fitted = fit_in_tasks(sample, jobs, seed)

        for name in names:
            if self.learners[name] == LIGHTGBM:
                member = self.blend.members[name]
                subset = sample.subset(member.rows)
                spec = self._spec(name, subset)
                if member.top_columns:
                    importance = np.mean([fitted[name, fold].importance for fold in FOLDS], axis=0)
                    spec = replace(spec, transform=spec.transform.most_important(importance, member.top_columns))
                fitted[name, None] = fit_across_executors(sample, spec, subset, seed)
        return {
            name: CrossValidated(fitted[name, None], {fold: fitted[name, fold] for fold in self.folds})
            for name in names
        }

    def _spec(self, name: str, subset: Subset) -> MemberSpec:
        """The member, for a fit on this subset."""
        sample, member, learner = self.sample, self.blend.members[name], self.learners[name]
        if learner == LOGISTIC:
            return replace(logistic_spec(sample.encoder, subset.max_key), name=name)
        parameters = member.settings
        if learner == LIGHTGBM:
            final_rows = sample.size(sample.subset(member.rows))
            parameters = lightgbm_parameters(sample.size(subset), final_rows, parameters) | {
                "objective": self.objective
            }
        columns = matching_columns(sample.encoder, member.columns) if member.columns else None
        return MemberSpec(name, learner, parameters, ColumnTransform(columns))

    def _shards(self, rows: int) -> list[Subset]:
        """More slots take more shards, so a larger cluster sees more of the data in the same time."""
        count = max(1, self.sample.size(self.sample.subset(self.sample.population)) // rows)
        if count > 2:
            count = max(2, cluster.capacity(self.lake.spark, wanted=count).slots)
        return self.sample.subset(count * rows).shards(count)
