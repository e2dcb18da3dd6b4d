"""Compares two models by their own validations, for when no game is new to both."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import StoredModel
from matchlake.quality.observer import Metric, Outcomes, by_bucket
from matchlake.quality.performance import in_validation
from matchlake.quality.sequential import Mean

FILE = "validation.parquet"
# Two models were validated on the same games if they agree in these, and in their datasets and counts of rows.
DECISIVE_SETTINGS = ("focus", "patches", "scheduled")


@dataclass(frozen=True)
class Difference:
    """A new model's figure less an older one's, with its 95% interval."""

    metric: str
    new: float
    old: float
    low: float
    high: float
    is_paired: bool
    # `better` or `worse`, if the interval shows it.
    verdict: str | None

    def __str__(self) -> str:
        figures = f"{self.metric} {self.new:.4f} against {self.old:.4f} ({self.low:+.4f} to {self.high:+.4f}, at 95%)"
        if self.is_paired:
            return f"It is {self.verdict or 'not shown to differ'} on the same held-out games: {figures}"
        return f"It is {self.verdict or 'not shown to differ'} in validation, each on its own games: {figures}"


def files(outcomes: Outcomes) -> dict[str, bytes]:
    """What a model keeps of its validation, by file name."""
    return {FILE: by_bucket(outcomes).to_parquet()}


def compare(lake: Lake, metric: Metric, new: StoredModel, old: StoredModel) -> Difference | None:
    """None if either validation is leaky, or has too few games for an interval."""
    if new.manifest["is_leaky"] or old.manifest["is_leaky"]:
        return None
    is_paired = _games_of(new) == _games_of(old) and all((model.folder / FILE).exists() for model in (new, old))
    means = _paired(metric, new, old) if is_paired else _unpaired(lake, metric, new, old)
    if not means or math.isnan(means[1].margin()):
        return None
    value, difference = means
    low, high = difference.value - difference.margin(), difference.value + difference.margin()
    is_better = (difference.value > 0) == metric.is_higher_better
    verdict = None if low <= 0 <= high else "better" if is_better else "worse"
    return Difference(metric.title, value, value - difference.value, low, high, is_paired, verdict)


def _games_of(model: StoredModel) -> list[Any]:
    manifest = model.manifest
    settings = [manifest["settings"].get(name) for name in DECISIVE_SETTINGS]
    return [sorted(manifest["datasets"]), manifest["labelled_rows"], manifest.get("grouping"), settings]


def _paired(metric: Metric, new: StoredModel, old: StoredModel) -> tuple[float, Mean] | None:
    """Bucket by bucket. Recipes sample different numbers of a game's rows, so it is the means that are paired."""
    sums = [pd.read_parquet(pa.BufferReader((model.folder / FILE).read())) for model in (new, old)]
    of_new, of_old = sums[0].align(sums[1], join="inner", axis=0)
    if of_new.empty:
        return None
    old_sums = of_old[metric.column] / of_old.rows * of_new.rows
    return Mean.of(of_new[metric.column], of_new.rows).value, Mean.of(of_new[metric.column] - old_sums, of_new.rows)


def _unpaired(lake: Lake, metric: Metric, new: StoredModel, old: StoredModel) -> tuple[float, Mean] | None:
    of_new, of_old = in_validation(lake, new, metric), in_validation(lake, old, metric)
    if not of_new or not of_old:
        return None
    error = math.hypot(of_new.standard_error, of_old.standard_error)
    return of_new.value, Mean(of_new.value - of_old.value, error, min(of_new.groups, of_old.groups))
