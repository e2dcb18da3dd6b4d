"""How a model does on games as their labels arrive, and whether that is worse than it should be."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import METRICS, StoredModel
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
    # Where that figure is from.
    basis: str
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


def overall(windows: Windows, metric: Metric) -> Mean:
    return _mean(windows.counts.iloc[:, -1], metric)


def largest_drop(windows: Windows, metric: Metric, validation: Mean | None, tolerance: float) -> Drop | None:
    """The worst window among those that fall short by more than the tolerance, and by more than chance explains.

    Each is also compared with the games before it: a validation that spanned a patch sets too low a bar.
    """
    drops, counts, all_games = [], windows.counts, windows.games[-1]
    for window, games in enumerate(windows.games):
        if games < MIN_GAMES:
            continue
        realised = _mean(counts.iloc[:, window], metric)
        bars = {"in its validation": validation} if validation else {}
        if all_games - games >= MIN_GAMES:
            bars["on the games before"] = _mean(counts.iloc[:, -1] - counts.iloc[:, window], metric)
        z = critical_z(games, FALSE_ALARM_RATE / (2 * len(windows)))
        for basis, expected in bars.items():
            shortfall = expected.value - realised.value if metric.is_higher_better else realised.value - expected.value
            if shortfall > tolerance and shortfall > np.hypot(realised.margin(z), expected.margin(z)):
                drops.append(Drop(expected.value, basis, realised.value, games))
    return max(drops, key=lambda drop: abs(drop.realised - drop.expected), default=None)


def _mean(sums: pd.Series, metric: Metric) -> Mean:
    return Mean.of(sums[metric.column], sums["rows"])
