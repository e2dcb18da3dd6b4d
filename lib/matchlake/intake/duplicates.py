"""Decides, for staged rows whose key is not new, which are duplicates and which contradict what is known."""

from dataclasses import dataclass
from itertools import pairwise

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from matchlake.intake.batch import STAGED_AT, Batch
from matchlake.intake.format import ORIGIN, Format

# Begins the reason for a conflict.
CONFLICT = "another record has this"


@dataclass(frozen=True)
class Resolution:
    # One row for each key that is new, that has values for a stored row's gaps, or that replaces it.
    changes: DataFrame
    # The rows that were turned down, with `reason`.
    conflicts: DataFrame
    # The key and new `position` of each stored row that has moved within its file, as after an edit above it.
    moves: DataFrame
    # One row for each staged row: its source, key and `verdict` (new, fills, replaces, duplicate or conflict),
    # `moved_to`, and the columns that it `fills`. It is cached.
    verdicts: DataFrame


def content_hash(record_format: Format) -> Column:
    columns = [F.sort_array(name) if name in record_format.unordered else name for name in record_format.content]
    return F.xxhash64(*columns).alias("content")


def has_repeated_key(batch: Batch) -> bool:
    """Whether any key occurs twice among the batch and the stored rows of its dataset."""
    if not batch.is_edited and _ranges_are_apart(batch):
        return batch.tally.has_repeated_id
    key = batch.format.id
    repeated = batch.rows.groupBy(key).count().where("count > 1").select(key)
    stored = batch.stored_rows_nearby().select(key).join(batch.ids, key, "left_semi")
    return bool(repeated.union(stored).count())


def resolve(batch: Batch) -> Resolution:
    """The stored row of a key stands; without one, the first staged row does. To replace, the last staged row does."""
    record_format, staged = batch.format, batch.rows
    key, fillable = record_format.id, record_format.fillable
    columns: list[Column | str] = [key, *ORIGIN, *fillable, content_hash(record_format)]
    stored_with_same_key = batch.stored_rows_with_its_ids().select(*columns)
    rows = stored_with_same_key.unionByName(staged.select(*columns, *STAGED_AT), allowMissingColumns=True)
    rows = rows.withColumn("is_stored", F.isnull("staged_file"))
    verdicts = _verdicts(rows, record_format, batch.request.replace).cache()

    accepted = verdicts.where("verdict IN ('new', 'fills', 'replaces')").select(*STAGED_AT, *fillable)
    refused = verdicts.where("verdict = 'conflict'").select(*STAGED_AT, "reason")
    moved = verdicts.where("moved_to IS NOT NULL").select(key, F.col("moved_to").alias("position")).distinct()
    return Resolution(
        changes=staged.drop(*fillable).join(accepted, STAGED_AT, "inner"),
        conflicts=staged.join(refused, STAGED_AT, "inner"),
        moves=moved.withColumn("dataset", F.lit(batch.dataset)),
        verdicts=verdicts,
    )


def _ranges_are_apart(batch: Batch) -> bool:
    """Whether the ids' ranges show that no two tasks, and no task and stored file, share one. Ids mostly rise."""
    staged = sorted(batch.tally.id_ranges)
    if any(high >= next_low for (_, high), (next_low, _) in pairwise(staged)):
        return False
    for file in batch.lake.open(batch.format.table).files_in({"dataset": batch.dataset}):
        if batch.format.id not in file.ranges:
            return False
        stored_low, stored_high = file.ranges[batch.format.id]
        if any(low <= stored_high and stored_low <= high for low, high in staged):
            return False
    return True


def _verdicts(rows: DataFrame, record_format: Format, replace: bool) -> DataFrame:
    """Judge each staged row against the row of its key that stands, and merge the values of those that agree."""
    key, label, fillable = record_format.id, record_format.label, record_format.fillable
    is_stored = F.col("is_stored")
    if replace:
        so_far = Window.partitionBy(key).orderBy(is_stored, "source", F.desc("position"), "staged_row")
    else:
        so_far = Window.partitionBy(key).orderBy(is_stored.desc(), *ORIGIN, "staged_row")
    of_key = so_far.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)

    def first_where(condition: Column, name: str) -> Column:
        return F.first(F.when(condition, F.col(name)), ignorenulls=True).over(of_key)

    rows = rows.withColumn("same_content", F.col("content") == F.first("content").over(of_key))
    reason = (
        F.when(is_stored, None)
        .when(~F.col("same_content"), f"{CONFLICT} {key}, with other content")
        .when(F.col(label) != first_where(F.col("same_content"), label), f"{CONFLICT} {key}, with another {label}")
    )
    stored = {f"stored_{name}": first_where(is_stored, name) for name in ("content", *ORIGIN, *fillable)}
    rows = rows.withColumns(stored | {"reason": reason})

    agrees = F.col("reason").isNull()
    position_now = F.min(F.when(~is_stored & (F.col("source") == F.col("stored_source")), F.col("position")))
    rows = rows.withColumns(
        {name: first_where(agrees, name) for name in fillable}
        | {
            "is_first_staged": F.count(F.when(agrees & ~is_stored, 1)).over(so_far) == 1,
            "position_now": position_now.over(of_key),
        }
    )
    differs = F.col("content") != F.col("stored_content")
    for name in fillable:
        differs |= F.col(name) != F.col(f"stored_{name}")
    gaps = [F.when(F.col(name).isNotNull() & F.isnull(f"stored_{name}"), name) for name in fillable]
    rows = rows.withColumn("fills", F.array_compact(F.array(*gaps)))
    verdict = (
        F.when(~agrees, "conflict")
        .when(~F.col("is_first_staged"), "duplicate")
        .when(F.isnull("stored_content"), "new")
        .when(differs, "replaces")
        .when(F.size("fills") > 0, "fills")
        .otherwise("duplicate")
    )
    moved_to = F.when(F.col("position_now") != F.col("stored_position"), F.col("position_now"))
    return rows.where(~is_stored).select(
        key, "source", *STAGED_AT, *fillable, "reason", "fills", verdict.alias("verdict"), moved_to.alias("moved_to")
    )
