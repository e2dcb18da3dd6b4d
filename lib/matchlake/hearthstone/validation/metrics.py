"""AUC, log loss and accuracy with bootstrap intervals over groups, and curves. All come from `binning`'s histograms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from matchlake.hearthstone.validation.binning import ALL_GROUPS, SUMS, count_groups

TITLES = {"auc": "AUC", "log_loss": "log loss", "accuracy": "accuracy"}
MIN_GROUPS_FOR_INTERVAL = 10
BOOTSTRAP_RESAMPLES = 400
ROC_POINTS = 100
CALIBRATION_POINTS = 20


@dataclass(frozen=True)
class _Histograms:
    """Histograms as matrices: a row for each bucket, a column for each of `bins`, which ascend."""

    bins: np.ndarray
    rows: np.ndarray
    wins: np.ndarray
    loss: np.ndarray

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "_Histograms":
        buckets, bucket_index = np.unique(table["bucket"], return_inverse=True)
        bins, bin_index = np.unique(table["bin"], return_inverse=True)

        def matrix_of(column: str) -> np.ndarray:
            matrix = np.zeros((len(buckets), len(bins)))
            matrix[bucket_index, bin_index] = table[column].to_numpy()
            return matrix

        return cls(bins, matrix_of("rows"), matrix_of("wins"), matrix_of("loss"))

    def metrics(self, bucket_weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric, once for each row of `bucket_weights`, which says how often each bucket counts."""
        rows = bucket_weights @ self.rows
        wins = bucket_weights @ self.wins
        loss = bucket_weights @ self.loss
        defeats = rows - wins
        # A win outranks the defeats in lower bins, and half of those in its own.
        defeats_outranked = defeats.cumsum(axis=1) - defeats / 2
        with np.errstate(invalid="ignore"):  # With one outcome there is no AUC.
            auc = (wins * defeats_outranked).sum(axis=1) / (wins.sum(axis=1) * defeats.sum(axis=1))
        correct = np.where(self.bins >= 0, wins, defeats).sum(axis=1)
        row_count = rows.sum(axis=1)
        return {"auc": auc, "log_loss": loss.sum(axis=1) / row_count, "accuracy": correct / row_count}


def compute(bins: pd.DataFrame) -> pd.DataFrame:
    """A table of metrics: one row for each slice and metric, with its 95% interval from `low` to `high`."""
    rows = []
    for (name, value), slice_bins in bins.groupby(["slice", "slice_value"]):
        for row in _slice_metrics(slice_bins):
            rows.append({"slice": name, "slice_value": value} | row)
    return pd.DataFrame(rows).astype({"low": float, "high": float})


def curves(bins: pd.DataFrame) -> pd.DataFrame:
    """The points of the ROC curve and of the calibration curve."""
    descending = bins[(bins.slice == "all") & (bins.bucket == ALL_GROUPS)].sort_values("bin", ascending=False)
    share_of_rows = descending.rows.cumsum() / descending.rows.sum()
    roc = _roc_curve(descending, share_of_rows)
    calibration = _calibration_curve(descending, share_of_rows)
    return pd.concat(
        [
            roc.assign(curve="roc", point=range(len(roc))),
            calibration.assign(curve="calibration", point=range(len(calibration))),
        ]
    )


def overall(table: pd.DataFrame) -> dict[str, float]:
    """From a table of metrics, each one's value over all rows."""
    return table[table.slice == "all"].set_index("metric").value.to_dict()


def by_slice(table: pd.DataFrame, slice_name: str) -> dict[str, dict[str, float]]:
    """From a table of metrics, each one's value for each value of a slice."""
    groups = table[table.slice == slice_name].groupby("slice_value")
    return {str(value): rows.set_index("metric").value.to_dict() for value, rows in groups}


def calibration(bins: pd.DataFrame) -> pd.DataFrame:
    """For each tenth of the probabilities, from `low` up: its rows, their mean prediction, and the share won."""
    fine = bins[(bins.slice == "all") & (bins.bucket == ALL_GROUPS)]
    tenths = fine.groupby(np.floor(10 * fine.probability / fine.rows) / 10)[SUMS].sum()
    figures = {"rows": tenths.rows.astype(int), "predicted": tenths.probability / tenths.rows}
    return pd.DataFrame(figures | {"won": tenths.wins / tenths.rows}).reset_index(names="low")


def headline(table: pd.DataFrame, slice_name: str = "all", slice_value: str = "all", sizes: bool = True) -> str:
    """From a table of metrics, one slice as a line of text. `sizes` adds its counts of rows and groups."""
    by_metric = table[(table.slice == slice_name) & (table.slice_value == slice_value)].set_index("metric")
    texts = []
    for metric, title in TITLES.items():
        if metric not in by_metric.index:
            continue
        row = by_metric.loc[metric]
        text = f"{title} {row.value:.4f}"
        if metric == "auc" and pd.notna(row.low):
            text += f" ({row.low:.3f} to {row.high:.3f})"
        texts.append(text)
    line = ", ".join(texts)
    if sizes:
        line += f"; {by_metric.rows.iloc[0]:,} rows in {by_metric.groups.iloc[0]:,} groups"
    return line


def _slice_metrics(slice_bins: pd.DataFrame) -> list[dict[str, Any]]:
    all_groups = _Histograms.from_table(slice_bins[slice_bins.bucket == ALL_GROUPS])
    by_bucket = _Histograms.from_table(slice_bins[slice_bins.bucket >= 0])
    estimates = all_groups.metrics(np.ones((1, 1)))
    resampled = by_bucket.metrics(_bootstrap_weights(len(by_bucket.rows)))
    row_count = int(all_groups.rows.sum())
    group_count = count_groups(slice_bins)
    rows = []
    for metric, (value,) in estimates.items():
        if np.isnan(value):
            continue
        low, high = None, None
        if group_count >= MIN_GROUPS_FOR_INTERVAL:
            low, high = np.nanpercentile(resampled[metric], [2.5, 97.5])
        rows.append(
            {"metric": metric, "value": value, "low": low, "high": high, "rows": row_count, "groups": group_count}
        )
    return rows


def _bootstrap_weights(buckets: int) -> np.ndarray:
    """How often each resample draws each bucket."""
    equally_likely = np.full(buckets, 1 / buckets)
    return np.random.default_rng(0).multinomial(buckets, equally_likely, BOOTSTRAP_RESAMPLES).astype(float)


def _roc_curve(descending: pd.DataFrame, share_of_rows: pd.Series) -> pd.DataFrame:
    defeats = descending.rows - descending.wins
    false_positive_rate = defeats.cumsum() / defeats.sum()
    true_positive_rate = descending.wins.cumsum() / descending.wins.sum()
    points = pd.DataFrame({"x": false_positive_rate, "y": true_positive_rate})
    origin = pd.DataFrame({"x": [0.0], "y": [0.0]})
    return pd.concat([origin, points.groupby(np.ceil(share_of_rows * ROC_POINTS)).last()])


def _calibration_curve(descending: pd.DataFrame, share_of_rows: pd.Series) -> pd.DataFrame:
    """The win rate against the mean prediction, in each quantile of the predictions from the lowest up."""
    quantiles = descending.groupby(np.ceil(share_of_rows * CALIBRATION_POINTS))[SUMS].sum()[::-1]
    return pd.DataFrame({"x": quantiles.probability / quantiles.rows, "y": quantiles.wins / quantiles.rows})
