"""The `default` and `fast` recipes: members are cross-validated on five folds, blended, and refitted on all folds."""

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
from matchlake.hearthstone.training.fitting import FitJob, MemberSpec, fit_across_executors, fit_in_tasks
from matchlake.hearthstone.training.results import TrainingResult
from matchlake.hearthstone.training.sample import Sample, Subset
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation.splits import FOLD_SHARES, NEWEST_FOLD
from matchlake.lake.lake import Lake
from matchlake.lake.spark import cluster

log = logging.getLogger(__name__)

FOLDS = range(len(FOLD_SHARES))
# A game's snapshots are nearly alike, so a sample teaches nearly as much as all of them.
NETWORK_ROWS = 800_000
LIGHTGBM_ROWS = 200_000
LOGISTIC_SHARD_ROWS = 100_000
# SynapseML loads one value at a time. The columns that the folds used most do as well as all of them.
LIGHTGBM_COLUMNS = 96


@dataclass(frozen=True)
class StackConfig:
    """Which members a stack has beside LightGBM, and how much work goes into them."""

    has_logistic: bool
    has_network: bool
    # The rows that each fold's LightGBM and regression are fitted on.
    fold_rows: int
    # The rows that the blend is fitted and measured on.
    holdout_rows: int
    max_trees: int | None = None


# Beside the network the trees have a small say, but without a limit they would take half of the time in scoring.
FULL_ENSEMBLE = StackConfig(has_logistic=True, has_network=True, fold_rows=80_000, holdout_rows=150_000, max_trees=150)
LIGHTGBM_ALONE = StackConfig(has_logistic=False, has_network=False, fold_rows=30_000, holdout_rows=50_000)


@dataclass(frozen=True)
class CrossValidated:
    """A member to ship, and for each fold a stand-in that was fitted without that fold."""

    final: Member
    by_fold: dict[int, Member]

    def map(self, change: Callable[[Member], Member]) -> "CrossValidated":
        return CrossValidated(change(self.final), {fold: change(member) for fold, member in self.by_fold.items()})


def train(lake: Lake, sample: Sample, settings: Settings, config: StackConfig) -> TrainingResult:
    """Where rows have an order in their game, the members learn from bootstrapped targets."""
    folds = [*FOLDS, NEWEST_FOLD] if sample.has_newest else list(FOLDS)
    # In a split by row, a target would carry the values of held-out rows.
    if not sample.has_order or settings.is_leaky:
        return _train(lake, sample, settings, config, folds, "binary")
    log.info("Bootstrapping the targets")
    jobs = {fold: logistic_job(sample, fold, config.fold_rows) for fold in folds}
    by_fold = fit_in_tasks(sample, jobs, settings.seed)
    bootstrapped = sample.by_game(partial(bootstrapping.with_targets, encoder=sample.encoder, by_fold=by_fold))
    try:
        return _train(lake, bootstrapped, settings, config, folds, "cross_entropy")
    finally:
        bootstrapped.unpersist()


def _train(
    lake: Lake, sample: Sample, settings: Settings, config: StackConfig, folds: list[int], objective: str
) -> TrainingResult:
    """Fit the members, then calibrate their blend on out-of-fold predictions."""
    log.info("Fitting five folds")
    members = _fit_on_executors(lake, sample, config, folds, objective, settings.seed)

    # The network is trained on the driver, from the same rows that the holdout is taken from.
    needs_all = config.has_network or settings.focus
    collected = sample.collect(sample.subset(NETWORK_ROWS if needs_all else config.holdout_rows))
    of_interest = collected.of_dataset(settings.focus) if settings.focus else collected
    holdout = of_interest.head(config.holdout_rows).sorted_by_part()
    if config.has_network:
        members.append(CrossValidated(*fit_card_networks(sample, collected, holdout, folds, settings.seed)))
    if states := secret_bonus.states_to_play_from(lake, holdout, sample.encoder):
        plays = secret_bonus.SecretPlays.imagine(sample.encoder, states)
        members = [member.map(plays.with_bonus) for member in members]

    def out_of_fold_logits(snapshots: EncodedSnapshots, fold: int) -> np.ndarray:
        return member_logits([member.by_fold[fold] for member in members], sample.encoder, snapshots)

    route = calibration.UncalibratedRoute(Route([member.final.name for member in members]), out_of_fold_logits)
    validation = calibration.validate(sample.encoder, holdout, known=route, unseen=route, seed=settings.seed)
    return TrainingResult([member.final for member in members], validation)


def logistic_spec(encoder: FeatureEncoder, sampled_share: float) -> MemberSpec:
    """The regression, for a fit on this share of each game's rows."""
    return MemberSpec("logistic", "logistic", logistic.parameters(encoder, 1 + ROWS_PER_GAME * sampled_share))


def logistic_job(sample: Sample, fold: int, max_rows: int) -> FitJob:
    subset = sample.without_fold(fold, max_rows)
    return FitJob(logistic_spec(sample.encoder, subset.max_key), [subset], fold)


def lightgbm_spec(rows: int, final_rows: int, max_trees: int | None) -> MemberSpec:
    """LightGBM for a fit on `rows` rows, where the shipped model is fitted on `final_rows`.

    Small trees with random thresholds generalise best to other decks. Fewer rows get fewer, smaller trees.
    """
    trees = _tree_count(rows)
    if max_trees is not None:
        trees = min(trees, max_trees)
    parameters = {
        "num_iterations": trees,
        # Fewer trees take longer steps: the final model inherits the folds' calibration, so all must be as confident.
        "learning_rate": 0.12 * (_tree_count(final_rows) / trees) ** 0.75,
        "num_leaves": int(np.clip(rows**0.5 / 28, 4, 16)),
        "min_data_in_leaf": int(np.clip(rows / 100, 5, 200)),
        "feature_fraction": 0.3,
        "extra_trees": True,
        "max_bin": 63,
        "bin_construct_sample_cnt": 10_000,
    }
    return MemberSpec("lightgbm", "lightgbm", parameters)


def _tree_count(rows: int) -> int:
    return max(int(0.65 * rows**0.5), 30)


def _fit_on_executors(
    lake: Lake, sample: Sample, config: StackConfig, folds: list[int], objective: str, seed: int
) -> list[CrossValidated]:
    """LightGBM, and the logistic regression if the stack has one. All fits but the final LightGBM share one stage."""
    final_subset = sample.subset(LIGHTGBM_ROWS)

    def lightgbm_for(subset: Subset) -> MemberSpec:
        spec = lightgbm_spec(sample.size(subset), sample.size(final_subset), config.max_trees)
        return spec.with_parameters({"objective": objective})

    jobs: dict[tuple[str, int | None], FitJob] = {}
    for fold in folds:
        subset = sample.without_fold(fold, config.fold_rows)
        jobs["lightgbm", fold] = FitJob(lightgbm_for(subset), [subset], fold)
    if config.has_logistic:
        jobs |= {("logistic", fold): logistic_job(sample, fold, config.fold_rows) for fold in folds}
        shards = _logistic_shards(lake, sample)
        jobs["logistic", None] = FitJob(logistic_spec(sample.encoder, shards[0].max_key), shards)
    fitted = fit_in_tasks(sample, jobs, seed)

    columns = _most_important_columns([fitted["lightgbm", fold] for fold in FOLDS])
    final_spec = replace(lightgbm_for(final_subset), transform=columns)
    fitted["lightgbm", None] = fit_across_executors(sample, final_spec, final_subset, seed)
    names = ["lightgbm", "logistic"] if config.has_logistic else ["lightgbm"]
    return [CrossValidated(fitted[name, None], {fold: fitted[name, fold] for fold in folds}) for name in names]


def _logistic_shards(lake: Lake, sample: Sample) -> list[Subset]:
    """More slots take more shards, so a larger cluster sees more of the data in the same time."""
    count = max(1, sample.size(sample.subset(NETWORK_ROWS)) // LOGISTIC_SHARD_ROWS)
    if count > 2:
        count = max(2, cluster.capacity(lake.spark, wanted=count).slots)
    return sample.subset(count * LOGISTIC_SHARD_ROWS).shards(count)


def _most_important_columns(members: list[Member]) -> ColumnTransform:
    importance = np.mean([member.importance for member in members], axis=0)
    best_first = np.argsort(-importance, kind="stable")
    return ColumnTransform(np.sort(best_first[:LIGHTGBM_COLUMNS]).tolist())
