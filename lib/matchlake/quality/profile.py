"""A profile: all that a shift check needs to know of a dataset, counted in one pass and small enough for the driver."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.lake import wide
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.spark.frames import collect

# Kinds: `rows`; `games` (independent ones); `present` (rows with the item in the zone; any zone if that is empty);
# `copies` (by variant); `affected` (rows with an unseen item); `histogram` and `sum` (of a feature); `hero`; `order`.
PROFILE = pa.schema(
    {"kind": pa.string(), "zone": pa.string(), "item": pa.string(), "variant": pa.int64(), "count": pa.float64()}
)
PROFILE_FILE = "profile.parquet"
KEY = PROFILE.names[:-1]
Profile: TypeAlias = pd.DataFrame
# One row for each distinct game of a batch; these become a single count.
GAME_ID = "game_id"


def counts(kind: str, count: object, zone: object = "", item: object = "", variant: object = 0) -> pa.Table:
    columns = np.broadcast_arrays(*(np.atleast_1d(np.asarray(x)) for x in (kind, zone, item, variant, count)))
    return pa.table(
        [pa.array(column.tolist(), field.type) for column, field in zip(columns, PROFILE, strict=True)], PROFILE
    )


def item_counts(
    owner: np.ndarray,
    zone: np.ndarray,
    item: np.ndarray,
    variant: np.ndarray,
    zones: Sequence[str],
    names: Sequence[str],
    known: Collection[str] | None,
) -> Iterator[pa.Table]:
    """Counts for the cards or heroes of a batch. `zone` indexes `zones`, and `item` indexes `names`."""
    if not len(owner):
        return
    zone_names, item_names = np.array([*zones, ""], object), np.array(names, object)
    width = len(zone_names) * len(names)
    cell = zone.astype(np.int64) * len(names) + item
    for cells in (cell, len(zones) * len(names) + item.astype(np.int64)):
        pairs = np.sort(owner * width + cells)
        rows = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % width)
        found = np.flatnonzero(rows)
        yield counts("present", rows[found], zone_names[found // len(names)], item_names[found % len(names)])
    variant_code, variants = pd.factorize(variant)
    code, found = pd.factorize(variant_code * width + cell)
    where = found % width
    yield counts(
        "copies",
        np.bincount(code),
        zone_names[where // len(names)],
        item_names[where % len(names)],
        variants[found // width],
    )
    if known is not None:
        is_unseen = np.array([name not in known for name in names])[item]
        yield counts("affected", len(pd.unique(owner[is_unseen])))


def profile(
    rows: DataFrame,
    count: Callable[[pa.RecordBatch], Iterable[pa.Table]],
    stored: Sequence[str],
    computed: Sequence[Column] = (),
) -> Profile:
    """Add up what `count` gives for each batch of these columns."""

    def each(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        total = PROFILE.empty_table()
        for batch in batches:
            total = pa.concat_tables([total, *count(batch)])
            total = total.group_by(KEY).aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})
        yield from total.to_batches()

    schema = "kind string, zone string, item string, variant long, count double"
    totals = wide.map_batches(rows, stored, computed, each, schema).groupBy(KEY).agg(F.sum("count").alias("count"))
    is_game = F.col("kind") == GAME_ID
    merged = totals.withColumns(
        {
            name: F.when(is_game, value).otherwise(F.col(name))
            for name, value in (("item", ""), ("count", 1.0), ("kind", "games"))
        }
    )
    return collect(merged.groupBy(KEY).agg(F.sum("count").alias("count"))).sort_values(KEY, ignore_index=True)


def of_model(stored: StoredModel) -> tuple[str, Profile]:
    """A model's training data, as the reference of a check."""
    return f"model {stored.id}", pd.read_parquet(pa.BufferReader((stored.folder / PROFILE_FILE).read()))


def of_kind(counted: Profile, kind: str, *by: str) -> pd.Series:
    return counted[counted.kind == kind].groupby(list(by))["count"].sum()


def total(counted: Profile, kind: str) -> float:
    return float(counted["count"][counted.kind == kind].sum())


def items(counted: Profile) -> set[str]:
    return set(counted.item[counted.kind == "present"])
