"""What every recipe is given and returns, and the steps that they share."""

import logging
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model.members import Fit, Member, View
from matchlake.hearthstone.training import boosting
from matchlake.hearthstone.training.calibration import Validation
from matchlake.hearthstone.training.learners import LEARNERS, Parameters, require_both_outcomes
from matchlake.hearthstone.training.sample import Block, Rows, Sample
from matchlake.hearthstone.validation.splits import Split

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    recipe: str = "default"
    split: Split = "games"
    max_rows: int | None = None
    seed: int = 0
    trees: int = 100
    trials: int = 12
    # A scheduled run leaves out the groups that it compares models on.
    scheduled: bool = False


@dataclass(frozen=True)
class Plan:
    """A member that is yet to be fitted."""

    name: str
    engine: str
    parameters: Parameters
    view: View = field(default_factory=View)

    def fit(self, space: FeatureEncoder, block: Block, seed: int) -> Fit:
        require_both_outcomes(block.won)
        return LEARNERS[self.engine](self.view(space.matrix(block.states)), block.won, self.parameters, seed)

    def member(self, fits: list[Fit], trained_by: str = "pandas UDF") -> Member:
        rows = sum(fit.rows for fit in fits)
        importance = np.mean([fit.importance / max(fit.importance.sum(), 1e-12) for fit in fits], axis=0)
        return Member(
            self.name, self.engine, trained_by, rows, [fit.weights for fit in fits], self.view, importance.tolist()
        )


@dataclass(frozen=True)
class Trained:
    members: list[Member]
    validation: Validation
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)


def fit_in_tasks(sample: Sample, jobs: list[tuple[Plan, list[Rows]]], seed: int) -> list[Member]:
    """A member for each job, from one fit on each of its shards. All the fits share one Spark stage."""
    space = sample.space
    tasks = [
        (rows, lambda block, plan=plan, shard=shard: plan.fit(space, block, seed + shard))
        for plan, shards in jobs
        for shard, rows in enumerate(shards)
    ]
    fits = iter(sample.fit(tasks))  # type: ignore[arg-type]
    return [plan.member([next(fits) for _ in shards]) for plan, shards in jobs]


def fit_across_executors(sample: Sample, plan: Plan, rows: Rows, seed: int) -> Member:
    log.info("Fitting %s on about %s rows, by %s", plan.name, f"{sample.size(rows):,}", boosting.engine())
    space = sample.space
    examples = sample.map(
        rows, lambda block: boosting.examples(plan.view(space.matrix(block.states)), block.won), boosting.EXAMPLES
    )
    return plan.member([boosting.fit(examples, sample.size(rows), plan.parameters, seed)], boosting.engine())


def in_order_of_part(block: Block) -> Block:
    return block.take(np.argsort(block.part, kind="stable"))
