"""Gives the executors a user's own features, for which they must go back from feature rows to the snapshots."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features import own
from matchlake.hearthstone.features.batch import STATE, STATE_COLUMNS
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.own import OwnFeature
from matchlake.hearthstone.tables import ID, SNAPSHOTS
from matchlake.lake.lake import Lake
from matchlake.lake.plugins import Part
from matchlake.lake.spark.frames import SERIALISED, collect_serialised, serialise
from matchlake.lake.tables.batches import FILE, ROW, Batches, map_batches, regroup
from matchlake.lake.tables.files import conform

# Features are tried on so many snapshots, which a model keeps, to notice a later change of the code.
EXAMPLE_ROWS = 1000
# Her function may make a Python object of each value.
BATCH_ROWS = 4096


def map_encodable(
    lake: Lake,
    rows: DataFrame,
    encoder: FeatureEncoder,
    computed: Sequence[Column | str],
    function: Callable[[Batches], Iterator[pa.RecordBatch]],
    schema: str,
) -> DataFrame:
    """`map_batches` over rows of `hearthstone.features`, with whatever the encoder needs of each."""
    if encoder.own_features:
        return map_snapshots(lake, rows, computed, function, schema)
    return map_batches(rows, encoder.input_columns, computed, function, schema)


def map_snapshots(
    lake: Lake,
    rows: DataFrame,
    computed: Sequence[Column | str],
    function: Callable[[Batches], Iterator[pa.RecordBatch]],
    schema: str,
) -> DataFrame:
    """`map_batches` over rows of `hearthstone.features`, with each one's STATE_COLUMNS from its snapshot."""
    ranges = rows.groupBy("dataset").agg(F.min(ID).alias("low"), F.max(ID).alias("high")).collect()
    snapshots = lake.scan(SNAPSHOTS, addresses=True, dataset=[row.dataset for row in ranges])
    if ranges:  # Files with other ids are then not read.
        snapshots = snapshots.where(F.col(ID).between(min(row.low for row in ranges), max(row.high for row in ranges)))
    key = [F.col("dataset").alias("_dataset"), F.col(ID).alias("_id")]
    wanted = rows.select(*key, *computed)
    content = [FILE, ROW] if FILE in snapshots.columns else STATE_COLUMNS
    joined = wanted.join(snapshots.select(*key, *content), ["_dataset", "_id"], "inner")
    names = wanted.columns[len(key) :]

    def in_small_batches(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            state = conform(pa.table(batch), STATE)
            table = pa.table([*state.columns, *batch.select(names).columns], [*STATE_COLUMNS, *names])
            yield from table.to_batches(BATCH_ROWS)

    addressed = regroup(joined, names)
    return map_batches(addressed, STATE_COLUMNS, names, lambda batches: function(in_small_batches(batches)), schema)


def collect_snapshots(snapshots: DataFrame, order: str) -> pa.Table:
    """The STATE_COLUMNS of a few rows of `hearthstone.snapshots`, on the driver."""
    serialised = map_batches(snapshots, STATE_COLUMNS, [order], serialise, SERIALISED)
    return _sorted_states(serialised, order)


def _sorted_states(serialised: DataFrame, order: str) -> pa.Table:
    tables = [conform(table, STATE.append(pa.field(order, pa.int64()))) for table in collect_serialised(serialised)]
    return pa.concat_tables(tables).sort_by(order).drop_columns(order) if tables else STATE.empty_table()


def fit_features(lake: Lake, rows: DataFrame, parts: Sequence[Part]) -> tuple[list[OwnFeature], pa.Table]:
    """The features, once they are tried on the snapshots of some of these rows; and those snapshots."""
    if not parts:
        return [], STATE.empty_table()
    order = F.xxhash64(*SNAPSHOTS.key).alias("place")
    chosen = rows.select(*SNAPSHOTS.key, order).orderBy("place").limit(EXAMPLE_ROWS).localCheckpoint()
    examples = _sorted_states(map_snapshots(lake, chosen, ["place"], serialise, SERIALISED), "place")
    return own.fit_all(parts, examples), examples
