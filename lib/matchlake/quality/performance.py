"""How a model does on games as their labels arrive, and whether that is worse than in its validation."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import METRICS
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.tables.schema import Table
from matchlake.quality.observer import Metric, Outcomes, by_bucket
from matchlake.quality.sequential import ORDINARY_Z, Mean, critical_z
from matchlake.quality.windows import Windows

PERFORMANCE = Table("ops.performance")
FALSE_ALARM_RATE = 0.01
# With fewer, one odd game decides the mean and its error alike.
MIN_GAMES = 20


@dataclass(frozen=True)
class Drop:
    expected: float
    realised: float
    games: float


def in_validation(lake: Lake, model: StoredModel, metric: Metric) -> Mean | None:
    """None if the validation had too few games for an interval."""
    rows = lake.read_arrow(METRICS, model_id=model.id, stage="validation", **metric.validation).to_pylist()
    if not rows or rows[0]["low"] is None:
        return None
    row = rows[0]
    return Mean(row["value"], (row["high"] - row["low"]) / (2 * ORDINARY_Z), row["groups"])


def add(windows: Windows, outcomes: Outcomes, metric: Metric, games: float, now: datetime) -> None:
    sums = by_bucket(outcomes)[["rows", metric.column]]
    windows.add(sums.rename_axis(columns="sum").unstack(), games, now)


def in_window(windows: Windows, metric: Metric, window: int = -1) -> Mean:
    sums = windows.counts.iloc[:, window]
    return Mean.of(sums[metric.column], sums["rows"])


def largest_drop(windows: Windows, metric: Metric, expected: Mean, tolerance: float) -> Drop | None:
    """The worst window among those that fall short by more than the tolerance, and by more than chance explains."""
    drops = []
    for window, games in enumerate(windows.games):
        if games < MIN_GAMES:
            continue
        realised = in_window(windows, metric, window)
        shortfall = expected.value - realised.value if metric.is_higher_better else realised.value - expected.value
        z = critical_z(games, FALSE_ALARM_RATE / len(windows))
        if shortfall > tolerance and shortfall > np.hypot(realised.margin(z), z * expected.standard_error):
            drops.append(Drop(expected.value, realised.value, games))
    return max(drops, key=lambda drop: abs(drop.realised - drop.expected), default=None)
