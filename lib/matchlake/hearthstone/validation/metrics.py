"""AUC, log loss and accuracy, with intervals over groups, and curves.

All come from counts of predictions in narrow bins. Counts add up, so the executors can make them for any number of
rows, and the driver sees only the bins.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import special

from matchlake.lake.spark.frames import collect

SLICES = ("all", "route", "turn", "hero")
KEY = ["slice", "slice_value", "bundle", "bin"]
SUMS = ["rows", "wins", "probability", "loss"]
# Bins to one unit of the logit. Figures use the fine ones; intervals need counts by group, so they use the coarse.
FINE, COARSE = 2000, 8
WHOLE, GROUP_MARK = -1, -2
# Groups are resampled in this many bundles at most, which leaves an interval as wide as it would be.
BUNDLES = 251
LEAST_GROUPS = 10
RESAMPLES = 400
LAST_TURN = 20


def binned(predictions: pd.DataFrame, slices: Sequence[str] = SLICES) -> pd.DataFrame:
    """From `probability`, `decision`, `group` (an integer), and the slices."""
    probability, won = predictions.probability.to_numpy(float).clip(1e-7, 1 - 1e-7), predictions.decision.to_numpy()
    logit, group = special.logit(probability), predictions.group.to_numpy()
    sums = pd.DataFrame(
        {
            "rows": 1.0,
            "wins": won * 1.0,
            "probability": probability,
            "loss": -np.log(np.where(won, probability, 1 - probability)),
        }
    )
    # The third way of binning lists the groups, so that they can be counted.
    ways = [(WHOLE, np.floor(logit * FINE)), (group % BUNDLES, np.floor(logit * COARSE)), (GROUP_MARK, group)]
    parts = []
    for name in slices:
        values = np.zeros(len(won), int) if name == "all" else predictions[name].to_numpy()
        values = values.clip(max=LAST_TURN) if name == "turn" else values
        for bundle, bins in ways:
            counts = (
                sums.assign(slice_value=values, bundle=bundle, bin=bins.astype(np.int64))
                .groupby(KEY[1:], as_index=False)
                .sum()
            )
            parts.append(
                counts.assign(slice=name, slice_value="all" if name == "all" else counts.slice_value.astype(str))
            )
    # Spark 3.5 cannot take pandas' Arrow-backed strings once they are in several chunks.
    return pd.concat(parts)[KEY + SUMS].astype({"slice": object, "slice_value": object})


def binned_in_spark(predictions: DataFrame, slices: Sequence[str] = SLICES) -> pd.DataFrame:
    def each(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        pending: list[pd.DataFrame] = []
        for frame in frames:
            pending.append(frame)
            if sum(map(len, pending)) > 500_000:
                yield binned(pd.concat(pending), slices)
                pending = []
        if pending:
            yield binned(pd.concat(pending), slices)

    schema = "slice string, slice_value string, bundle long, bin long, " + ", ".join(f"{name} double" for name in SUMS)
    counts = predictions.mapInPandas(each, schema).groupBy(KEY).agg(*(F.sum(name).alias(name) for name in SUMS))
    # The list of groups may be long: only its length goes to the driver.
    is_mark = F.col("bundle") == GROUP_MARK
    marks = counts.withColumns({"bin": F.when(is_mark, 0).otherwise(F.col("bin")), "listed": F.lit(1)})
    return collect(marks.groupBy(KEY).agg(*(F.sum(name).alias(name) for name in (*SUMS, "listed"))))


def metrics(bins: pd.DataFrame) -> pd.DataFrame:
    """One row for each slice and metric."""
    rows: list[dict[str, Any]] = []
    for (name, value), counts in bins.groupby(["slice", "slice_value"]):
        marks = counts[counts.bundle == GROUP_MARK]
        groups = int(marks.listed.sum()) if "listed" in marks else len(marks)
        whole, bundled = _grids(counts[counts.bundle == WHOLE]), _grids(counts[counts.bundle >= 0])
        figures = _figures(np.ones((1, 1)), *whole)
        bundles = len(bundled[1])
        draws = np.random.default_rng(0).multinomial(bundles, np.full(bundles, 1 / bundles), RESAMPLES)
        for metric, resampled in _figures(draws.astype(float), *bundled).items():
            if np.isnan(figure := figures[metric][0]):
                continue
            low, high = np.nanpercentile(resampled, [2.5, 97.5]) if groups >= LEAST_GROUPS else (None, None)
            row = {"slice": name, "slice_value": value, "metric": metric, "value": figure, "low": low, "high": high}
            rows.append(row | {"rows": int(whole[1].sum()), "groups": groups})
    return pd.DataFrame(rows).astype({"low": float, "high": float})


def curves(bins: pd.DataFrame) -> pd.DataFrame:
    counts = bins[(bins.slice == "all") & (bins.bundle == WHOLE)].sort_values("bin", ascending=False)
    losses, share = counts.rows - counts.wins, counts.rows.cumsum() / counts.rows.sum()
    roc = pd.DataFrame({"x": losses.cumsum() / losses.sum(), "y": counts.wins.cumsum() / counts.wins.sum()})
    roc = pd.concat([pd.DataFrame({"x": [0.0], "y": [0.0]}), roc.groupby(np.ceil(share * 100)).last()])
    twentieths = counts.groupby(np.ceil(share * 20))[SUMS].sum()[::-1]
    calibration = pd.DataFrame({"x": twentieths.probability / twentieths.rows, "y": twentieths.wins / twentieths.rows})
    return pd.concat(
        points.assign(curve=name, point=range(len(points)))
        for name, points in (("roc", roc), ("calibration", calibration))
    )


def headline(figures: pd.DataFrame, name: str = "all", value: str = "all", sizes: bool = True) -> str:
    chosen = figures[(figures.slice == name) & (figures.slice_value == value)].set_index("metric")
    texts = [
        f"{title} {row.value:.4f}"
        + (f" ({row.low:.3f} to {row.high:.3f})" if metric == "auc" and pd.notna(row.low) else "")
        for metric, title in (("auc", "AUC"), ("log_loss", "log loss"), ("accuracy", "accuracy"))
        if metric in chosen.index and (row := chosen.loc[metric]) is not None
    ]
    return ", ".join(texts) + f"; {chosen.rows.iloc[0]:,} rows in {chosen.groups.iloc[0]:,} groups" * sizes


def overall(figures: pd.DataFrame) -> dict[str, float]:
    return figures[figures.slice == "all"].set_index("metric").value.to_dict()


def _grids(counts: pd.DataFrame) -> tuple[np.ndarray, ...]:
    """The bins in order; then rows, wins and loss, each with a row for each bundle and a column for each bin."""
    (bundles, bundle), (edges, column) = (np.unique(counts[name], return_inverse=True) for name in ("bundle", "bin"))
    grids = np.zeros((3, len(bundles), len(edges)))
    grids[:, bundle, column] = counts[["rows", "wins", "loss"]].to_numpy().T
    return edges, *grids


def _figures(weights: np.ndarray, edges: np.ndarray, *grids: np.ndarray) -> dict[str, np.ndarray]:
    rows, wins, loss = (weights @ grid for grid in grids)
    losses = rows - wins
    with np.errstate(invalid="ignore"):  # With one outcome there is no AUC.
        auc = (wins * (losses.cumsum(axis=1) - losses / 2)).sum(axis=1) / (wins.sum(axis=1) * losses.sum(axis=1))
    correct = np.where(edges >= 0, wins, losses).sum(axis=1)
    return {"auc": auc, "log_loss": loss.sum(axis=1) / rows.sum(axis=1), "accuracy": correct / rows.sum(axis=1)}
