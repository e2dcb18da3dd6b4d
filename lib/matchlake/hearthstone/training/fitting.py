"""Fits an ensemble's members to subsets of the sample: many at once in tasks, or one across the executors."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.transforms import ColumnTransform
from matchlake.hearthstone.training import boosting
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.learners import FitResult, Learner, Parameters, require_both_outcomes
from matchlake.hearthstone.training.sample import Sample, Subset
from matchlake.lake.errors import UsageError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MemberSpec:
    """A member that is yet to be fitted."""

    name: str
    learner: Learner
    parameters: Parameters
    transform: ColumnTransform = field(default_factory=ColumnTransform)

    def with_parameters(self, parameters: Parameters) -> "MemberSpec":
        """The same spec, with these parameters added or changed."""
        return replace(self, parameters=self.parameters | parameters)

    def inputs(self, batch: LabelledBatch, encoder: FeatureEncoder) -> np.ndarray:
        """The matrix that the member learns from."""
        return self.transform.apply(encoder.matrix(batch.snapshots))

    def fit(self, batch: LabelledBatch, encoder: FeatureEncoder, seed: int, fold: int | None = None) -> FitResult:
        """Fit it to one batch, in this process. `fold` is the one that the batch leaves out, if any."""
        require_both_outcomes(batch.labels)
        assert self.learner.fit
        targets = batch.targets(fold) if self.learner.takes_soft_targets else batch.labels
        return self.learner.fit(self.inputs(batch, encoder), targets, self.parameters, seed)

    def to_member(self, shards: list[FitResult], trained_by: str = "pandas UDF") -> Member:
        """The member that averages these fits."""
        importance_shares = [shard.importance / max(shard.importance.sum(), 1e-12) for shard in shards]
        return Member(
            name=self.name,
            engine=self.learner.engine,
            trained_by=trained_by,
            rows=sum(shard.rows for shard in shards),
            weights=[shard.weights for shard in shards],
            transform=self.transform,
            importance=np.mean(importance_shares, axis=0).tolist(),
            part=self.learner.part,
        )


@dataclass(frozen=True)
class FitJob:
    """A member to fit once on each of these shards."""

    spec: MemberSpec
    shards: list[Subset]
    # The fold that they leave out.
    fold: int | None = None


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


def fit_in_tasks[Key](sample: Sample, jobs: Mapping[Key, FitJob], seed: int) -> dict[Key, Member]:
    """Each job's member, under the job's key. Every shard is one task, and all share one Spark stage."""
    tasks = []
    for job in jobs.values():
        for number, shard in enumerate(job.shards):
            tasks.append((shard, partial(job.spec.fit, encoder=sample.encoder, seed=seed + number, fold=job.fold)))
    results = iter(sample.run_tasks(tasks))
    members = {}
    for key, job in jobs.items():
        members[key] = job.spec.to_member([next(results) for _ in job.shards])
    return members


def fit_across_executors(sample: Sample, spec: MemberSpec, subset: Subset, seed: int) -> Member:
    """Fit one LightGBM model to the whole subset."""
    row_count = sample.size(subset)
    spark = sample.batches.sparkSession
    log.info("Fitting %s on about %s rows, by %s", spec.name, f"{row_count:,}", boosting.describe_engine(spark))
    examples = sample.map(subset, partial(_examples, spec=spec, encoder=sample.encoder), boosting.EXAMPLES_SCHEMA)
    return spec.to_member([boosting.fit(examples, row_count, spec.parameters, seed)], boosting.engine(spark))


def _examples(batch: LabelledBatch, spec: MemberSpec, encoder: FeatureEncoder) -> pa.RecordBatch:
    return boosting.examples(spec.inputs(batch, encoder), batch.targets())
