"""Decides, for staged rows whose key is not new, which are duplicates and which contradict what is known."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from matchlake.intake.staging import Format

PLACE = ["source", "position"]
# A staged row's identity. Its place is none: one position may hold several records.
STAGED = ["part", "row"]


@dataclass(frozen=True)
class Resolution:
    # One row for each key that is new, or that has values for a stored row's gaps.
    changes: DataFrame
    # The rows that were turned down, with `reason`.
    conflicts: DataFrame
    # One row for each staged row: its source, key and `verdict` (new, fills, duplicate or conflict).
    verdicts: DataFrame


def content_hash(form: Format) -> Column:
    return F.xxhash64(*form.content).alias("content")


def has_repeated_key(staged: DataFrame, stored: DataFrame, key: str) -> bool:
    keys = staged.select(key).union(stored.select(key))
    return bool(keys.groupBy(key).count().where("count > 1").count())


def resolve(staged: DataFrame, stored: DataFrame, form: Format) -> Resolution:
    """The stored row of a key stands; without one, the first staged row does."""
    gaps = form.fillable
    narrow: list[Column | str] = [form.id, *PLACE, *gaps, content_hash(form)]
    rivals = stored.join(staged.select(form.id), form.id, "left_semi").select(*narrow)
    rows = rivals.unionByName(staged.select(*narrow, *STAGED), allowMissingColumns=True)
    rows = rows.withColumn("is_stored", F.isnull("part"))
    in_order = Window.partitionBy(form.id).orderBy(F.desc("is_stored"), *PLACE, "row")
    of_key = in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)

    same_content = F.col("content") == F.first("content").over(of_key)
    rows = rows.withColumn("same_content", same_content)
    known_label = F.first(F.when(F.col("same_content"), F.col(form.label)), ignorenulls=True).over(of_key)
    reason = F.when(~F.col("same_content"), f"another record has this {form.id}, with other content").when(
        F.col(form.label) != known_label, f"another record has this {form.id}, with another {form.label}"
    )
    rows = rows.withColumn("reason", reason)

    agrees = F.col("reason").isNull()
    merged = {name: F.first(F.when(agrees, F.col(name)), ignorenulls=True).over(of_key) for name in gaps}
    has_gap_filled = ~F.struct(*merged.values()).eqNullSafe(F.struct(*(F.first(name).over(of_key) for name in gaps)))
    is_first = F.count(F.when(agrees & ~F.col("is_stored"), 1)).over(in_order) == 1
    verdict = (
        F.when(~agrees, "conflict")
        .when(is_first & ~F.first("is_stored").over(of_key), "new")
        .when(is_first & has_gap_filled, "fills")
        .otherwise("duplicate")
    )
    values = [value.alias(name) for name, value in merged.items()]
    verdicts = rows.select(form.id, "source", *STAGED, *values, "reason", "is_stored", verdict.alias("verdict"))
    verdicts = verdicts.where("NOT is_stored").cache()
    changed = verdicts.where("verdict IN ('new', 'fills')").select(*STAGED, *gaps)
    changes = staged.drop(*gaps).join(changed, STAGED, "inner")
    conflicts = staged.join(verdicts.where("verdict = 'conflict'").select(*STAGED, "reason"), STAGED, "inner")
    return Resolution(changes, conflicts, verdicts)
