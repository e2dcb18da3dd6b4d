"""Decides, for staged rows whose key is not new, which are duplicates and which contradict what is known."""

from dataclasses import dataclass
from itertools import pairwise

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from matchlake.intake.batch import STAGED_AT, Batch
from matchlake.intake.format import ORIGIN, Format


@dataclass(frozen=True)
class Resolution:
    # One row for each key that is new, or that has values for a stored row's gaps.
    changes: DataFrame
    # The rows that were turned down, with `reason`.
    conflicts: DataFrame
    # One row for each staged row: its source, key and `verdict` (new, fills, duplicate or conflict). It is cached.
    verdicts: DataFrame


def content_hash(record_format: Format) -> Column:
    return F.xxhash64(*record_format.content).alias("content")


def has_repeated_key(batch: Batch) -> bool:
    """Whether any key occurs twice among the batch and the stored rows of its dataset."""
    if not batch.is_edited and _ranges_are_apart(batch):
        return batch.tally.has_repeated_id
    key = batch.format.id
    keys = batch.rows.select(key).union(batch.stored_rows_nearby().select(key))
    return bool(keys.groupBy(key).count().where("count > 1").count())


def resolve(batch: Batch) -> Resolution:
    """The stored row of a key stands; without one, the first staged row does."""
    record_format, staged = batch.format, batch.rows
    key, fillable = record_format.id, record_format.fillable
    columns: list[Column | str] = [key, *ORIGIN, *fillable, content_hash(record_format)]
    stored_with_same_key = batch.stored_rows_nearby().join(staged.select(key), key, "left_semi").select(*columns)
    rows = stored_with_same_key.unionByName(staged.select(*columns, *STAGED_AT), allowMissingColumns=True)
    verdicts = _verdicts(rows.withColumn("is_stored", F.isnull("staged_file")), record_format).cache()

    accepted = verdicts.where("verdict IN ('new', 'fills')").select(*STAGED_AT, *fillable)
    refused = verdicts.where("verdict = 'conflict'").select(*STAGED_AT, "reason")
    return Resolution(
        changes=staged.drop(*fillable).join(accepted, STAGED_AT, "inner"),
        conflicts=staged.join(refused, STAGED_AT, "inner"),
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


def _verdicts(rows: DataFrame, record_format: Format) -> DataFrame:
    """Judge each staged row against the earlier rows of its key, and merge the values of those that agree."""
    key, label, fillable = record_format.id, record_format.label, record_format.fillable
    so_far = Window.partitionBy(key).orderBy(F.desc("is_stored"), *ORIGIN, "staged_row")
    of_key = so_far.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)

    rows = rows.withColumn("same_content", F.col("content") == F.first("content").over(of_key))
    known_label = F.first(F.when(F.col("same_content"), F.col(label)), ignorenulls=True).over(of_key)
    reason = F.when(~F.col("same_content"), f"another record has this {key}, with other content").when(
        F.col(label) != known_label, f"another record has this {key}, with another {label}"
    )
    rows = rows.withColumn("reason", reason)

    agrees = F.col("reason").isNull()
    merged = [F.first(F.when(agrees, F.col(name)), ignorenulls=True).over(of_key) for name in fillable]
    as_first_row_has_them = [F.first(name).over(of_key) for name in fillable]
    fills_a_gap = ~F.struct(*merged).eqNullSafe(F.struct(*as_first_row_has_them))
    is_first_staged = F.count(F.when(agrees & ~F.col("is_stored"), 1)).over(so_far) == 1
    key_is_stored = F.first("is_stored").over(of_key)
    verdict = (
        F.when(~agrees, "conflict")
        .when(is_first_staged & ~key_is_stored, "new")
        .when(is_first_staged & fills_a_gap, "fills")
        .otherwise("duplicate")
    )
    values = [value.alias(name) for name, value in zip(fillable, merged, strict=True)]
    judged = rows.select(key, "source", *STAGED_AT, *values, "reason", "is_stored", verdict.alias("verdict"))
    return judged.where("NOT is_stored")
