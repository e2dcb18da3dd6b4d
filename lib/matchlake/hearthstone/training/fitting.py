"""Fits an ensemble's members to subsets of the sample: many at once in tasks, or one across the executors."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.transforms import ColumnTransform
from matchlake.hearthstone.training import boosting
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.learners import FitResult, Learner, Parameters, require_both_outcomes
from matchlake.hearthstone.training.sample import Sample, Subset, Task
from matchlake.lake.errors import UsageError

log = logging.getLogger(__name__)

# The short fit that chooses a member's `top_columns`.
PILOT_ROWS = 20_000
PILOT_PARAMETERS = {"num_iterations": 60, "learning_rate": 0.2}


@dataclass(frozen=True)
class MemberSpec:
    """A member that is yet to be fitted."""

    name: str
    learner: Learner
    parameters: Parameters
    transform: ColumnTransform = field(default_factory=ColumnTransform)
    top_columns: int | None = None

    def with_parameters(self, parameters: Parameters) -> "MemberSpec":
        """The same spec, with these parameters added or changed."""
        return replace(self, parameters=self.parameters | parameters)

    def inputs(self, batch: LabelledBatch, encoder: FeatureEncoder) -> np.ndarray:
        """The matrix that the member learns from."""
        return np.concatenate([self.transform.apply(encoder.matrix(chunk)) for chunk in batch.snapshots.chunks()])

    def narrowed(self, batch: LabelledBatch, encoder: FeatureEncoder, seed: int, fold: int | None) -> "MemberSpec":
        """The spec with its top columns chosen, by a short fit on the first rows."""
        if not self.top_columns:
            return self
        pilot = self.with_parameters(PILOT_PARAMETERS)._fit(batch.head(PILOT_ROWS), encoder, seed, fold)
        transform = self.transform.most_important(pilot.importance, self.top_columns)
        return replace(self, transform=transform, top_columns=None)

    def fit(self, batch: LabelledBatch, encoder: FeatureEncoder, seed: int, fold: int | None = None) -> Member:
        """Fit it to one batch, in this process. `fold` is the one that the batch leaves out, if any."""
        spec = self.narrowed(batch, encoder, seed, fold)
        return spec.to_member(spec._fit(batch, encoder, seed, fold))

    def to_member(self, fit: FitResult, trained_by: str = "pandas UDF") -> Member:
        return Member(
            name=self.name,
            engine=self.learner.engine,
            trained_by=trained_by,
            rows=fit.rows,
            weights=[fit.weights],
            transform=self.transform,
            importance=(fit.importance / max(fit.importance.sum(), 1e-12)).tolist(),
            part=self.learner.part,
        )

    def _fit(self, batch: LabelledBatch, encoder: FeatureEncoder, seed: int, fold: int | None) -> FitResult:
        require_both_outcomes(batch.labels)
        assert self.learner.fit
        targets = batch.targets(fold) if self.learner.takes_soft_targets else batch.labels
        return self.learner.fit(self.inputs(batch, encoder), targets, self.parameters, seed)


@dataclass(frozen=True)
class Job[Result]:
    """Tasks that can run beside any others, and what the driver then makes of their results."""

    tasks: list[Task[Any]]
    finish: Callable[[list[Any]], Result]

    @staticmethod
    def of_each[Key, Each](jobs: Mapping[Key, "Job[Each]"]) -> "Job[dict[Key, Each]]":
        """One job that gives each of these jobs' results, under its key."""

        def finish(results: list[Any]) -> dict[Key, Each]:
            remaining = iter(results)
            return {key: job.finish([next(remaining) for _ in job.tasks]) for key, job in jobs.items()}

        return Job([task for job in jobs.values() for task in job.tasks], finish)


def run_jobs[Key, Result](sample: Sample, jobs: Mapping[Key, Job[Result]]) -> dict[Key, Result]:
    """All their tasks share one Spark stage."""
    together = Job.of_each(jobs)
    return together.finish(sample.run_tasks(together.tasks))


def in_tasks(sample: Sample, spec: MemberSpec, shards: list[Subset], seed: int, fold: int | None = None) -> Job[Member]:
    """The member that averages a fit on each of these shards, which leave out this fold."""
    fit = partial(spec.fit, encoder=sample.encoder, fold=fold)
    return Job([(shard, partial(fit, seed=seed + number)) for number, shard in enumerate(shards)], joined)


def across_executors(
    sample: Sample, spec: MemberSpec, subset: Subset, seed: int, fold: int | None = None
) -> Job[Member]:
    """One LightGBM model of the whole subset. Its only task is to choose the columns."""

    def fit(chosen: MemberSpec) -> Member:
        spark, row_count = sample.batches.sparkSession, sample.size(subset)
        log.info("Fitting %s on about %s rows, across the executors", spec.name, f"{row_count:,}")
        to_examples = partial(_examples, spec=chosen, encoder=sample.encoder, fold=fold)
        examples = sample.map(subset, to_examples, boosting.EXAMPLES_SCHEMA)
        return chosen.to_member(boosting.fit(examples, row_count, spec.parameters, seed), boosting.engine(spark))

    if not spec.top_columns:
        return Job([], lambda _: fit(spec))
    first_rows = replace(subset, max_key=subset.max_key * min(PILOT_ROWS / sample.size(subset), 1))
    narrow = partial(spec.narrowed, encoder=sample.encoder, seed=seed, fold=fold)
    return Job([(first_rows, narrow)], lambda specs: fit(specs[0]))


def rows_that_fit(sample: Sample, spec: MemberSpec, wanted: int) -> int:
    """How many of these rows a fit across the executors can take."""
    width = len(spec.transform.columns or sample.encoder.matrix_columns)
    width = min(width, spec.top_columns or width)
    if wanted <= boosting.ROWS_PER_TASK:
        return wanted
    rows = min(wanted, boosting.max_rows(sample.batches.sparkSession, wanted, width))
    if rows < wanted:
        log.warning("The executors have the memory to fit %s on %s rows, not %s", spec.name, f"{rows:,}", f"{wanted:,}")
    return rows


def joined(shards: list[Member]) -> Member:
    """The member that averages these, which read the same columns."""
    return replace(
        shards[0],
        rows=sum(shard.rows for shard in shards),
        weights=[weights for shard in shards for weights in shard.weights],
        importance=np.mean([shard.importance for shard in shards], axis=0).tolist(),
    )


def matching_columns(encoder: FeatureEncoder, patterns: list[str]) -> list[int]:
    """The columns of the dense matrix that have one of these names, in which `*` stands for anything."""
    columns: set[int] = set()
    for pattern in patterns:
        expression = re.compile(".*".join(map(re.escape, pattern.split("*"))))
        matches = [index for index, name in enumerate(encoder.matrix_columns) if expression.fullmatch(name)]
        if not matches:
            raise UsageError(f"the recipe names the column {pattern!r}, and there is none; see ops.importances")
        columns.update(matches)
    return sorted(columns)


def _examples(batch: LabelledBatch, spec: MemberSpec, encoder: FeatureEncoder, fold: int | None) -> pa.RecordBatch:
    return boosting.examples(spec.inputs(batch, encoder), batch.targets(fold))
