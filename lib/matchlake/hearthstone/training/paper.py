"""The `two_layers` method: Deja's stack, and his conservative model for snapshots with unseen cards.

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

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.transforms import ColumnTransform
from matchlake.hearthstone.model.win_model import Route
from matchlake.hearthstone.training import boosting, calibration, held_out, tuning
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.fitting import (
    Job,
    MemberSpec,
    across_executors,
    in_tasks,
    matching_columns,
    rows_that_fit,
    run_jobs,
)
from matchlake.hearthstone.training.learners import FOREST, LIGHTGBM, Learner
from matchlake.hearthstone.training.recipe_files import TwoLayers
from matchlake.hearthstone.training.results import TrainingResult
from matchlake.hearthstone.training.sample import Sample
from matchlake.hearthstone.training.settings import Settings
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake

log = logging.getLogger(__name__)

# Which parts of `splits.PAPER_SHARES` are A, B and C.
A_PARTS = (0,)
B_PARTS = (1, 2, 3, 4)
C_PART = 5
SHARD_ROWS = 200_000
HOLDOUT_ROWS = 150_000
MAX_CORRELATION = 0.95
TUNING_TREES = 20


def train(
    lake: Lake, sample: Sample, settings: Settings, layers: TwoLayers, learners: dict[str, Learner]
) -> TrainingResult:
    """Prune the columns, tune and fit the first layer, then stack the second on it."""
    log.info("Pruning and scaling columns")
    prune = partial(_prune_and_scale_batch, encoder=sample.encoder)
    (transform,) = sample.run_tasks([(sample.subset(tuning.LARGE_ROWS, A_PARTS), prune)])
    specs = {
        name: MemberSpec(name, learners[name], member.settings, _narrowed(transform, member.columns, sample.encoder))
        for name, member in layers.members.items()
        if not member.like
    }
    tuned, trials = _tune(sample, specs, layers, settings)
    first_layer = _fit_first_layer(sample, specs | tuned, layers, settings)

    conservative_spec = MemberSpec("conservative", LIGHTGBM, layers.conservative, transform)
    (conservative,) = run_jobs(sample, {0: _lightgbm_on_a(sample, conservative_spec, None, settings.seed)}).values()
    second_spec = MemberSpec("second_layer", LIGHTGBM, layers.second_layer)
    second_layer, validation = _stack_and_validate(lake, sample, first_layer, conservative, second_spec, settings.seed)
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


def _narrowed(transform: ColumnTransform, patterns: list[str] | None, encoder: FeatureEncoder) -> ColumnTransform:
    if not patterns:
        return transform
    outputs = np.flatnonzero(np.isin(transform.columns or [], matching_columns(encoder, patterns)))
    if not len(outputs):
        raise UsageError(f"none of the columns {', '.join(patterns)} is left after pruning; name more")
    return transform.select(outputs)


def _tune(
    sample: Sample, specs: dict[str, MemberSpec], layers: TwoLayers, settings: Settings
) -> tuple[dict[str, MemberSpec], pd.DataFrame]:
    """Tune each member that has a search, in a task of its own. Returns them by name, and the rows for `ops.trials`."""
    subset = sample.subset(tuning.LARGE_ROWS * 4 // 3, A_PARTS)  # A quarter goes to validation.
    tasks = []
    for name, spec in specs.items():
        if search_space := layers.members[name].search:
            trial_spec = spec.with_parameters({"n_estimators": TUNING_TREES}) if spec.learner == FOREST else spec
            tune = partial(tuning.tune, spec=trial_spec, search_space=search_space, encoder=sample.encoder)
            tasks.append((subset, partial(tune, settings=settings)))
    if not tasks:
        return {}, pd.DataFrame()
    log.info("Tuning %d member(s), %d trials each", len(tasks), settings.trials)
    tuned, trials = {}, []
    for name, parameters, member_trials in sample.run_tasks(tasks):
        tuned[name] = specs[name].with_parameters(parameters)
        trials += member_trials
    return tuned, pd.DataFrame(trials)


def _fit_first_layer(
    sample: Sample, specs: dict[str, MemberSpec], layers: TwoLayers, settings: Settings
) -> list[Member]:
    """These members; then each that is `like` one of them, on the columns that the other relied on most."""
    members = _fit_on_a(sample, specs, layers, settings)
    alike = {}
    for name, member in layers.members.items():
        if member.like and member.top_columns:
            other, importance = specs[member.like], np.array(members[member.like].importance)
            transform = other.transform.most_important(importance, member.top_columns)
            transform = _narrowed(transform, member.columns, sample.encoder)
            alike[name] = replace(other, name=name, transform=transform).with_parameters(member.settings)
    members |= _fit_on_a(sample, alike, layers, settings)
    return [members[name] for name in layers.members]


def _fit_on_a(sample: Sample, specs: dict[str, MemberSpec], layers: TwoLayers, settings: Settings) -> dict[str, Member]:
    """LightGBM is fitted across the executors, and any other learner once on each shard."""
    jobs = {}
    for name, spec in specs.items():
        rows = layers.members[name].rows
        subset = sample.subset(rows or sample.population, A_PARTS)
        shards = subset.shards(math.ceil(sample.size(subset) / SHARD_ROWS))
        if spec.learner == LIGHTGBM:
            jobs[name] = _lightgbm_on_a(sample, spec, rows, settings.seed)
        elif spec.learner == FOREST:
            trees = math.ceil(spec.parameters.get("n_estimators", settings.trees) / len(shards))
            jobs[name] = in_tasks(sample, spec.with_parameters({"n_estimators": trees}), shards, settings.seed)
        else:
            jobs[name] = in_tasks(sample, spec, shards, settings.seed)
    if jobs:
        log.info("Fitting %s on A", ", ".join(jobs))
    return run_jobs(sample, jobs)


def _lightgbm_on_a(sample: Sample, spec: MemberSpec, max_rows: int | None, seed: int) -> Job[Member]:
    rows = rows_that_fit(sample, spec, sample.size(sample.subset(max_rows or sample.population, A_PARTS)))
    return across_executors(sample, spec, sample.subset(rows, A_PARTS), seed)


def _stack_and_validate(
    lake: Lake, sample: Sample, first_layer: list[Member], conservative: Member, second: MemberSpec, seed: int
) -> tuple[Member, calibration.Validation]:
    """Fit the second layer on B, and calibrate both routes on B and C."""
    log.info("Predicting B and C")
    parts, names = (*B_PARTS, C_PART), [member.name for member in first_layer]
    judges = held_out.Judges(dict.fromkeys(parts, (*first_layer, conservative)), [conservative.name])
    holdout = held_out.predict(sample, sample.subset(HOLDOUT_ROWS, parts), judges, seed)
    inputs = holdout.of(held_out.PLAIN, names).astype(np.float32)

    log.info("Fitting the second layer on B")
    # C alone may be two or three groups, so each part of B takes a turn as C too. The one fitted on B is shipped.
    second_layer_without = {}
    stacked = np.zeros(len(inputs))
    for part in sorted({*holdout.parts.tolist(), C_PART}):
        is_in_part = holdout.parts == part
        layer = _fit_second_layer(lake, second, inputs[~is_in_part], holdout.labels[~is_in_part], seed)
        second_layer_without[part] = layer
        stacked[is_in_part] = layer.matrix_logits(inputs)[is_in_part]
    holdout.logits[held_out.PLAIN, second.name] = stacked
    validation = calibration.validate(holdout, Route(names, second_layer=second.name), Route([conservative.name]))
    return second_layer_without[C_PART], validation


def _fit_second_layer(lake: Lake, spec: MemberSpec, logits: np.ndarray, labels: np.ndarray, seed: int) -> Member:
    # Whole games share a leaf if it is small, and the layer then learns their outcomes.
    spec = replace(spec, parameters={"min_data_in_leaf": max(5, len(labels) // 100)} | spec.parameters)
    examples = lake.to_spark(pa.table(boosting.examples(logits, labels)))
    return spec.to_member(boosting.fit(examples, len(labels), spec.parameters, seed), boosting.engine(lake.spark))
