"""Gives the executors a user's own features, for which they must go back from feature rows to the snapshots."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features import own
from matchlake.hearthstone.features.batch import STATE_COLUMNS
from matchlake.hearthstone.features.own import OwnFeature
from matchlake.hearthstone.tables import ID, SNAPSHOTS
from matchlake.lake.lake import Lake
from matchlake.lake.plugins import Part
from matchlake.lake.spark.frames import collect_arrow, spark_schema
from matchlake.lake.tables.batches import FILE, ROW, Batches, map_batches, regroup
from matchlake.lake.tables.files import conform

STATE = SNAPSHOTS.arrow_of(STATE_COLUMNS)
# Features are tried on so many snapshots, which a model keeps, to notice a later change of the code.
EXAMPLE_ROWS = 1000
# Her function may make a Python object of each value.
BATCH_ROWS = 4096


def map_features(
    lake: Lake,
    rows: DataFrame,
    features: Sequence[OwnFeature],
    stored: Sequence[str],
    computed: Sequence[Column | str],
    function: Callable[[Batches], Iterator[pa.RecordBatch]],
    schema: str,
) -> DataFrame:
    """`map_batches` over rows of `hearthstone.features`, whose batches gain these features."""
    if not features:
        return map_batches(rows, stored, computed, function, schema)

    def with_features(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for start in range(0, len(batch), BATCH_ROWS):
                table = pa.table(batch[start : start + BATCH_ROWS])
                parts = own.feature_rows(conform(table, STATE), features), table.drop_columns(STATE.names)
                yield from pa.table({name: part[name] for part in parts for name in part.column_names}).to_batches()

    snapshots, names = _snapshots_of(lake, rows, computed)
    return map_batches(snapshots, STATE_COLUMNS, names, lambda batches: function(with_features(batches)), schema)


def fit_features(lake: Lake, rows: DataFrame, parts: Sequence[Part]) -> tuple[list[OwnFeature], pa.Table]:
    """The features, once they are tried on the snapshots of some of these rows; and those snapshots."""
    if not parts:
        return [], STATE.empty_table()
    order = F.xxhash64(*SNAPSHOTS.key).alias("place")
    chosen = rows.select(*SNAPSHOTS.key, order).orderBy("place").limit(EXAMPLE_ROWS).localCheckpoint()
    snapshots, names = _snapshots_of(lake, chosen, ["place"])
    schema = spark_schema(SNAPSHOTS.delta)
    columns = ", ".join(["place long", *(schema[name].simpleString() for name in STATE_COLUMNS)])

    def as_defined(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield from conform(pa.table(batch), STATE).add_column(0, "place", batch["place"]).to_batches()

    collected = collect_arrow(map_batches(snapshots, STATE_COLUMNS, names, as_defined, columns))
    examples = conform(collected.sort_by("place"), STATE)
    return own.fit_all(parts, examples), examples


def _snapshots_of(lake: Lake, rows: DataFrame, computed: Sequence[Column | str]) -> tuple[DataFrame, list[str]]:
    """The rows' snapshots, ready for `map_batches`, with the columns that are computed of the rows; and their names."""
    ranges = rows.groupBy("dataset").agg(F.min(ID).alias("low"), F.max(ID).alias("high")).collect()
    snapshots = lake.scan(SNAPSHOTS, addresses=True, dataset=[row.dataset for row in ranges])
    if ranges:  # Files with other ids are then not opened.
        snapshots = snapshots.where(F.col(ID).between(min(row.low for row in ranges), max(row.high for row in ranges)))
    key = [F.col("dataset").alias("_dataset"), F.col(ID).alias("_id")]
    wanted = rows.select(*key, *computed)
    content = [FILE, ROW] if FILE in snapshots.columns else STATE_COLUMNS
    joined = wanted.join(snapshots.select(*key, *content), ["_dataset", "_id"], "inner")
    names = wanted.columns[len(key) :]
    return regroup(joined, names), names
