"""The `paper` recipe: Deja's two-layer stack, and his conservative model for snapshots with unseen cards.

The rows are split into A, on which the first layer is tuned and fitted; B, for the second layer; and C, for testing.
"""

import logging
import math
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import linalg

from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.transforms import ColumnTransform
from matchlake.hearthstone.model.win_model import Route, member_logits
from matchlake.hearthstone.training import boosting, calibration, tuning
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.fitting import FitJob, MemberSpec, fit_across_executors, fit_in_tasks
from matchlake.hearthstone.training.results import TrainingResult
from matchlake.hearthstone.training.sample import Sample, Subset
from matchlake.hearthstone.training.settings import Settings
from matchlake.lake.lake import Lake

log = logging.getLogger(__name__)

# Which parts of `splits.PAPER_SHARES` are A, B and C.
A_PARTS = (0,)
B_PARTS = (1, 2, 3, 4)
C_PART = 5
SHARD_ROWS = 200_000
HOLDOUT_ROWS = 150_000
MAX_CORRELATION = 0.95
TOP_FEATURES = 100
TUNING_TREES = 20

TUNED_MEMBERS = [
    MemberSpec("random_forest", "forest", {"n_estimators": TUNING_TREES}),
    MemberSpec("extra_trees", "forest", {"n_estimators": TUNING_TREES, "extra_trees": True}),
    MemberSpec("xgboost", "xgboost", {"n_estimators": 200, "max_bin": 64}),
    MemberSpec("lightgbm", "lightgbm", {"num_iterations": 200, "max_bin": 63}),
    MemberSpec("logistic", "linear", {}),
]
# By engine.
SEARCH_SPACES: dict[str, tuning.SearchSpace] = {
    "forest": {"min_samples_leaf": (2, 200), "max_features": (0.03, 0.3)},
    "xgboost": {
        "learning_rate": (0.02, 0.5),
        "colsample_bytree": (0.2, 1.0),
        "subsample": (0.4, 1.0),
        "max_depth": (2, 12),
        "min_child_weight": (1.0, 300.0),
    },
    "lightgbm": {
        "learning_rate": (0.02, 0.3),
        "num_leaves": (4, 1000),
        "min_data_in_leaf": (5, 500),
        "feature_fraction": (0.2, 1.0),
    },
    "linear": {"l1": (0.003, 1.0), "C": (0.001, 1.0)},
}
CONSERVATIVE = MemberSpec(
    "conservative", "lightgbm", {"num_iterations": 400, "learning_rate": 0.1, "num_leaves": 10, "max_bin": 63}
)
SECOND_LAYER = MemberSpec("second_layer", "lightgbm", {"num_iterations": 100, "learning_rate": 0.05, "num_leaves": 8})


def train(lake: Lake, sample: Sample, settings: Settings) -> TrainingResult:
    """Prune the columns, tune and fit the first layer, then stack the second on it."""
    log.info("Pruning and scaling columns")
    prune = partial(_prune_and_scale_batch, encoder=sample.encoder)
    (transform,) = sample.run_tasks([(sample.subset(tuning.LARGE_ROWS, A_PARTS), prune)])
    specs, trials = _tune(sample, transform, settings)

    all_of_a = sample.subset(sample.population, A_PARTS)
    first_layer = _fit_first_layer(sample, specs, all_of_a, settings)
    conservative = fit_across_executors(sample, replace(CONSERVATIVE, transform=transform), all_of_a, settings.seed)
    second_layer, validation = _stack_and_validate(lake, sample, first_layer, conservative, settings.seed)
    return TrainingResult([*first_layer, conservative, second_layer], validation, trials)


def prune_and_scale(matrix: np.ndarray) -> ColumnTransform:
    """Drop the columns that are constant, nearly repeat an earlier one, or are a linear mix; standardise the rest."""
    varying = np.flatnonzero(np.ptp(matrix, axis=0) > 0)
    correlation = np.atleast_2d(np.corrcoef(matrix[:, varying], rowvar=False))
    uncorrelated = _uncorrelated_columns(correlation)
    independent = _independent_columns(correlation[np.ix_(uncorrelated, uncorrelated)])
    columns = varying[uncorrelated][independent]
    values = matrix[:, columns].astype(float)
    return ColumnTransform(columns.tolist(), values.mean(axis=0).tolist(), values.std(axis=0).tolist())


def _prune_and_scale_batch(batch: LabelledBatch, encoder: FeatureEncoder) -> ColumnTransform:
    return prune_and_scale(encoder.matrix(batch.snapshots))


def _uncorrelated_columns(correlation: np.ndarray) -> list[int]:
    kept: list[int] = []
    for column in range(len(correlation)):
        if np.all(np.abs(correlation[column, kept]) <= MAX_CORRELATION):
            kept.append(column)
    return kept


def _independent_columns(correlation: np.ndarray) -> np.ndarray:
    """A largest set of linearly independent columns, by a rank-revealing QR decomposition."""
    _, triangle, pivots = linalg.qr(correlation, pivoting=True)
    return np.sort(pivots[np.abs(np.diag(triangle)) > 1e-7])


def _tune(sample: Sample, transform: ColumnTransform, settings: Settings) -> tuple[dict[str, MemberSpec], pd.DataFrame]:
    """Tune each member in a task of its own. Returns the tuned members by name, and the rows for `ops.trials`."""
    column_count = len(transform.columns or [])
    log.info("Tuning five members on the %d columns that remain, %d trials each", column_count, settings.trials)
    subset = sample.subset(tuning.LARGE_ROWS * 4 // 3, A_PARTS)  # A quarter goes to validation.
    tasks = []
    for spec in TUNED_MEMBERS:
        tune = partial(
            tuning.tune,
            spec=replace(spec, transform=transform),
            search_space=SEARCH_SPACES[spec.engine],
            encoder=sample.encoder,
            settings=settings,
        )
        tasks.append((subset, tune))
    specs = {}
    trials = []
    for tuned_spec, member_trials in sample.run_tasks(tasks):
        specs[tuned_spec.name] = tuned_spec
        trials += member_trials
    return specs, pd.DataFrame(trials)


def _fit_first_layer(sample: Sample, specs: dict[str, MemberSpec], subset: Subset, settings: Settings) -> list[Member]:
    """The five tuned members, and a second random forest on the columns that the first relied on most."""
    shards = subset.shards(math.ceil(sample.size(subset) / SHARD_ROWS))
    trees_per_shard = {"n_estimators": math.ceil(settings.trees / len(shards))}
    random_forest = specs["random_forest"].with_parameters(trees_per_shard)
    extra_trees = specs["extra_trees"].with_parameters(trees_per_shard)

    log.info("Fitting the forests, XGBoost and the logistic regression on A, in %d shard(s) each", len(shards))
    sharded = [random_forest, extra_trees, specs["xgboost"], specs["logistic"]]
    members = fit_in_tasks(sample, {spec.name: FitJob(spec, shards) for spec in sharded}, settings.seed)

    log.info("Fitting a second forest on the first's %d most important columns", TOP_FEATURES)
    top_columns = np.sort(np.argsort(members["random_forest"].importance)[-TOP_FEATURES:])
    top_transform = random_forest.transform.select(top_columns)
    top_forest = replace(random_forest, name="top_features_forest", transform=top_transform)
    members |= fit_in_tasks(sample, {top_forest.name: FitJob(top_forest, shards)}, settings.seed)

    return [*members.values(), fit_across_executors(sample, specs["lightgbm"], subset, settings.seed)]


def _stack_and_validate(
    lake: Lake, sample: Sample, first_layer: list[Member], conservative: Member, seed: int
) -> tuple[Member, calibration.Validation]:
    """Fit the second layer on B, and calibrate both routes on B and C."""
    holdout = sample.collect(sample.subset(HOLDOUT_ROWS, (*B_PARTS, C_PART))).sorted_by_part()
    members = [*first_layer, conservative]
    logits = member_logits(members, sample.encoder, holdout.snapshots)
    first_layer_logits = logits[:, : len(first_layer)]

    log.info("Fitting the second layer on B")
    # C alone may be two or three groups, so each part of B takes a turn as C too. The one fitted on B is shipped.
    second_layer_without = {}
    for part in sorted({*holdout.parts.tolist(), C_PART}):
        is_training = holdout.parts != part
        inputs = first_layer_logits[is_training]
        second_layer_without[part] = _fit_second_layer(lake, inputs, holdout.labels[is_training], seed)

    def stacked_logits(snapshots: EncodedSnapshots, part: int) -> np.ndarray:
        # The known route is given the holdout's snapshots unchanged, so their first layer is computed already.
        return second_layer_without[part].matrix_logits(first_layer_logits[holdout.parts == part])[:, None]

    def conservative_logits(snapshots: EncodedSnapshots, part: int) -> np.ndarray:
        return member_logits([conservative], sample.encoder, snapshots)

    known_route = Route([member.name for member in first_layer], second_layer=SECOND_LAYER.name)
    validation = calibration.validate(
        sample.encoder,
        holdout,
        known=calibration.UncalibratedRoute(known_route, stacked_logits),
        unseen=calibration.UncalibratedRoute(Route([conservative.name]), conservative_logits),
        seed=seed,
        leaderboard={member.name: logits[:, column] for column, member in enumerate(members)},
    )
    return second_layer_without[C_PART], validation


def _fit_second_layer(lake: Lake, logits: np.ndarray, labels: np.ndarray, seed: int) -> Member:
    # Whole games share a leaf if it is small, and the layer then learns their outcomes.
    spec = SECOND_LAYER.with_parameters({"min_data_in_leaf": max(5, len(labels) // 100)})
    examples = lake.to_spark(pa.table(boosting.examples(logits, labels)))
    return spec.to_member([boosting.fit(examples, len(labels), spec.parameters, seed)], boosting.engine(lake.spark))
