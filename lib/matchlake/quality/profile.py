"""A profile: all that a shift check needs to know of a dataset, counted in one pass and small enough for the driver.

It is a long table of counts. An *item* is a card, a hero or a feature. A *zone* is where a row has the item: in hand or
on a board, picked or banned. A *variant* is an integer that tells an item's copies apart, such as a card's packed
stats. The kinds of count are:

    rows       the rows
    games      the independent games among them: the sample size of every test
    present    the rows that have the item in the zone; in any zone, where the zone is empty
    copies     the item's copies in the zone, by variant
    affected   the rows that have an unseen item
    histogram  a feature's values, with the bin as the variant
    sum        the sum of those values
    hero       the players with a Hearthstone hero, whose id is the variant
    extra      the rows that have a Hearthstone secret, weapon, hero power or the like
    order      the Dota drafts with an order of picks and bans
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.lake.models.registry import StoredModel
from matchlake.lake.run_ids import is_run_id
from matchlake.lake.spark.frames import collect
from matchlake.lake.tables.batches import Batches, map_batches

type Profile = pd.DataFrame
PROFILE = pa.schema(
    {"kind": pa.string(), "zone": pa.string(), "item": pa.string(), "variant": pa.int64(), "count": pa.float64()}
)
SCHEMA = "kind string, zone string, item string, variant long, count double"
KEY = ["kind", "zone", "item", "variant"]
PROFILE_FILE = "profile.parquet"
ANY_ZONE = ""
# A kind that only batches have, with a row for each game id. `profile` counts the distinct ids as `games`.
GAME_ID = "game_id"


def counts(kind: str, count: object, zone: object = "", item: object = "", variant: object = 0) -> pa.Table:
    """Rows of a profile. Each argument is an array or a single value, and they are broadcast together."""
    columns = np.broadcast_arrays(*[np.atleast_1d(np.asarray(values)) for values in (kind, zone, item, variant, count)])
    arrays = [pa.array(column.tolist(), field.type) for column, field in zip(columns, PROFILE, strict=True)]
    return pa.table(arrays, PROFILE)


def item_counts(
    row: np.ndarray,
    zone: np.ndarray,
    item: np.ndarray,
    variant: np.ndarray,
    zones: Sequence[str],
    names: Sequence[str],
    known: Collection[str] | None,
) -> Iterator[pa.Table]:
    """A batch's counts of the kinds `present`, `copies` and, given the `known` items, `affected`.

    The four arrays have a value for each copy of a card or hero: the row that has it, its index in `zones`, its index
    in `names`, and its variant.
    """
    if len(row) == 0:
        return
    # Each (zone, item) pair is numbered as a cell of a grid, since numpy groups fastest by a single integer.
    cell_zones = np.repeat(np.array([*zones, ANY_ZONE], object), len(names))
    cell_items = np.tile(np.array(names, object), len(zones) + 1)
    cell = zone.astype(np.int64) * len(names) + item
    any_zone_cell = len(zones) * len(names) + item.astype(np.int64)

    yield _presence_counts(row, cell, cell_zones, cell_items)
    yield _presence_counts(row, any_zone_cell, cell_zones, cell_items)
    yield _copy_counts(variant, cell, cell_zones, cell_items)
    if known is not None:
        is_unseen_name = np.array([name not in known for name in names])
        yield counts("affected", len(pd.unique(row[is_unseen_name[item]])))


def profile(
    rows: DataFrame,
    count: Callable[[pa.RecordBatch], Iterable[pa.Table]],
    stored: Sequence[str],
    computed: Sequence[Column] = (),
) -> Profile:
    """Profile a dataset: run `count` on each batch of its `stored` and `computed` columns, and add up the results."""
    return summed(map_batches(rows, stored, computed, partial(subtotals, count=count), SCHEMA))


def subtotals(batches: Batches, count: Callable[[pa.RecordBatch], Iterable[pa.Table]]) -> Iterator[pa.RecordBatch]:
    """One task's counts, as rows of SCHEMA."""
    totals = PROFILE.empty_table()
    for batch in batches:
        totals = pa.concat_tables([totals, *count(batch)])
        totals = totals.group_by(KEY).aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})
    yield from totals.to_batches()


def summed(of_tasks: DataFrame) -> Profile:
    """The profile that the tasks' `subtotals` add up to."""
    return collect(_count_game_ids(_sum_by_key(of_tasks))).sort_values(KEY, ignore_index=True)


def of_model(stored: StoredModel) -> tuple[str, Profile]:
    """A model's training data as the reference of a check: its name and its profile."""
    return reference_name(stored.id), pd.read_parquet(pa.BufferReader((stored.folder / PROFILE_FILE).read()))


def reference_name(model_id: str) -> str:
    """What the `reference` column of `ops.drift` and `ops.checks` calls a model's training data."""
    return f"model {model_id}"


def model_id_of(reference: str) -> str | None:
    """The inverse of `reference_name`; None if the reference is a dataset."""
    model_id = reference.removeprefix(reference_name(""))
    return model_id if model_id != reference and is_run_id(model_id) else None


def of_kind(profile: Profile, kind: str, *by: str) -> pd.Series:
    """The counts of one kind, summed by the given columns."""
    return profile[profile.kind == kind].groupby(list(by))["count"].sum()


def total(profile: Profile, kind: str) -> float:
    """The sum of all counts of one kind."""
    return float(profile["count"][profile.kind == kind].sum())


def items(profile: Profile) -> set[str]:
    """The cards or heroes that the profile knows."""
    return set(profile.item[profile.kind == "present"])


def _presence_counts(row: np.ndarray, cell: np.ndarray, cell_zones: np.ndarray, cell_items: np.ndarray) -> pa.Table:
    """The number of distinct rows in each cell."""
    cell_count = len(cell_items)
    row_and_cell = np.sort(row * cell_count + cell)
    is_first = np.diff(row_and_cell, prepend=-1) > 0
    row_counts = np.bincount(row_and_cell[is_first] % cell_count)
    filled = np.flatnonzero(row_counts)
    return counts("present", row_counts[filled], cell_zones[filled], cell_items[filled])


def _copy_counts(variant: np.ndarray, cell: np.ndarray, cell_zones: np.ndarray, cell_items: np.ndarray) -> pa.Table:
    """The number of copies of each variant in each cell."""
    cell_count = len(cell_items)
    variant_code, variants = pd.factorize(variant)
    group, group_keys = pd.factorize(variant_code * cell_count + cell)
    group_variant, group_cell = np.divmod(group_keys, cell_count)
    return counts("copies", np.bincount(group), cell_zones[group_cell], cell_items[group_cell], variants[group_variant])


def _sum_by_key(rows: DataFrame) -> DataFrame:
    return rows.groupBy(KEY).agg(F.sum("count").alias("count"))


def _count_game_ids(totals: DataFrame) -> DataFrame:
    """Replace the row of each distinct game id by 1 more in the count of `games`."""
    is_game_id = F.col("kind") == GAME_ID
    as_games = totals.select(
        F.when(is_game_id, "games").otherwise(F.col("kind")).alias("kind"),
        "zone",
        F.when(is_game_id, "").otherwise(F.col("item")).alias("item"),
        "variant",
        F.when(is_game_id, 1.0).otherwise(F.col("count")).alias("count"),
    )
    return _sum_by_key(as_games)
