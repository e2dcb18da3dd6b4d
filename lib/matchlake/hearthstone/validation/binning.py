"""Histograms of predictions, from which every metric is computed.

Histograms add up, so the executors can make them for any number of rows, and the driver sees only the bins. Each
slice of the rows has three, in one table, told apart by `bucket`:

    ALL_GROUPS   fine bins of the logit over all rows, for the metrics themselves
    0 and up     coarse bins for each hash bucket of groups, for the bootstrap
    GROUP_LIST   a bin for each group, so that the groups can be counted
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import special

from matchlake.lake.spark.frames import collect
from matchlake.quality.observer import Outcomes

SLICE_COLUMNS = ("route", "turn", "hero")
SLICES = ("all", *SLICE_COLUMNS)
# Later turns are in this one's slice.
LAST_TURN = 20
KEY = ["slice", "slice_value", "bucket", "bin"]
SUMS = ["rows", "wins", "probability", "loss"]
SCHEMA = (
    "slice string, slice_value string, bucket long, bin long, rows double, wins double, probability double, loss double"
)
# Bins to one unit of the logit.
FINE_BINS = 2000
COARSE_BINS = 8
ALL_GROUPS = -1
GROUP_LIST = -2
# The bootstrap resamples buckets of groups. That bounds its work, and leaves an interval as wide as it would be.
BUCKETS = 251
# An executor bins about this many rows at a time.
CHUNK_ROWS = 500_000


def bin_predictions(predictions: pd.DataFrame, slices: Sequence[str] = SLICES) -> pd.DataFrame:
    """The histograms of rows with `probability`, `decision`, `group` (an integer), and a column for each slice."""
    probability = predictions.probability.to_numpy(float).clip(1e-7, 1 - 1e-7)
    labels = predictions.decision.to_numpy()
    groups = predictions.group.to_numpy()
    logit = special.logit(probability)
    loss = -np.log(np.where(labels, probability, 1 - probability))
    terms = pd.DataFrame({"rows": 1.0, "wins": labels.astype(float), "probability": probability, "loss": loss})
    buckets_and_bins = [
        (ALL_GROUPS, np.floor(logit * FINE_BINS)),
        (groups % BUCKETS, np.floor(logit * COARSE_BINS)),
        (GROUP_LIST, groups),
    ]
    histograms = []
    for name in slices:
        slice_values = _slice_values(predictions, name)
        for buckets, bins in buckets_and_bins:
            keyed = terms.assign(slice_value=slice_values, bucket=buckets, bin=bins.astype(np.int64))
            histogram = keyed.groupby(["slice_value", "bucket", "bin"], as_index=False).sum()
            value_names = "all" if name == "all" else histogram.slice_value.astype(str)
            histograms.append(histogram.assign(slice=name, slice_value=value_names))
    # Spark 3.5 cannot take pandas' Arrow-backed strings once they are in several chunks.
    return pd.concat(histograms)[KEY + SUMS].astype({"slice": object, "slice_value": object})


def bin_predictions_in_spark(predictions: DataFrame, slices: Sequence[str] = SLICES) -> pd.DataFrame:
    """`bin_predictions` on the executors. Each list of groups comes back as one row, with its length in `bin_count`."""

    def bin_partition(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        pending: list[pd.DataFrame] = []
        for frame in frames:
            pending.append(frame)
            if sum(map(len, pending)) > CHUNK_ROWS:
                yield bin_predictions(pd.concat(pending), slices)
                pending = []
        if pending:
            yield bin_predictions(pd.concat(pending), slices)

    sums = [F.sum(name).alias(name) for name in SUMS]
    histograms = predictions.mapInPandas(bin_partition, SCHEMA).groupBy(KEY).agg(*sums)
    # A list of groups may be too long for the driver, so its bins are merged into one.
    merged_bin = F.when(F.col("bucket") == GROUP_LIST, 0).otherwise(F.col("bin"))
    return collect(histograms.withColumn("bin", merged_bin).groupBy(KEY).agg(*sums, F.count("*").alias("bin_count")))


def outcomes_of(bins: pd.DataFrame) -> Outcomes:
    """From the histograms of one slice."""
    return bins[bins.bucket != GROUP_LIST].set_index(["bucket", "bin"])[SUMS]


def count_groups(slice_bins: pd.DataFrame) -> int:
    """How many groups the rows of one slice come from."""
    group_list = slice_bins[slice_bins.bucket == GROUP_LIST]
    if "bin_count" in group_list:
        return int(group_list.bin_count.sum())
    return len(group_list)


def _slice_values(predictions: pd.DataFrame, name: str) -> np.ndarray:
    if name == "all":
        return np.zeros(len(predictions), int)  # A number is faster to group by than a text.
    if name == "turn":
        return predictions.turn.to_numpy().clip(max=LAST_TURN)
    return predictions[name].to_numpy()
