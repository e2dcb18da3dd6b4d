"""Which rows of the quarantine a batch puts out of date: it mends their records, removes them, or rejects them anew."""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.intake.batch import STAGED_AT, Batch
from matchlake.intake.duplicates import CONFLICT
from matchlake.intake.tally import SKIPPED


def count_gone(batch: Batch, rejected: DataFrame, names: Sequence[str]) -> dict[str, int]:
    """For each of these files, how many of the records that were stored from it it no longer holds."""
    if not names:
        return {}
    key = batch.format.id
    stored = batch.lake.scan(batch.format.table, dataset=batch.dataset).where(F.col("source").isin(list(names)))
    present = batch.rows.select(key).union(rejected.select("record_id"))
    counts = stored.join(present, key, "left_anti").groupBy("source").count().collect()
    return dict.fromkeys(names, 0) | {row.source: row["count"] for row in counts}


def for_its_file(counts: dict[str, int]) -> Column:
    """The count for each row's `source`; 0 if it has none."""
    pairs = [F.lit(value) for name, count in counts.items() if count for value in (name, count)]
    return F.coalesce(F.try_element_at(F.create_map(*pairs), F.col("source")), F.lit(0)) if pairs else F.lit(0)


def outdated(
    batch: Batch, earlier: DataFrame, rejected: DataFrame, turned_down: Sequence[DataFrame], gone: dict[str, int]
) -> DataFrame:
    """Those of the earlier rows that should go. None of them is among the batch's own, as it is."""
    accepted = batch.rows
    for staged in turned_down:
        accepted = accepted.join(staged, STAGED_AT, "left_anti")
    accepted = accepted.select("source", F.col(batch.format.id).alias("record_id"))
    # A conflict is with a stored record, and only that record's replacement settles it.
    mendable = earlier if batch.request.replace else earlier.where(~F.col("reason").startswith(CONFLICT))
    rows = [
        _no_longer_in_their_files(earlier, gone),
        earlier.join(rejected, ["source", "record"], "left_semi"),
        mendable.join(accepted, ["source", "record_id"], "left_semi"),
        mendable.join(_not_stored_before(batch, accepted, gone), "record_id", "left_semi"),
    ]
    if batch.tally.part_files:
        rows.append(_taken_into_assembled_records(batch, mendable))
    if any(source.kind == "records" for source in batch.request.sources):  # A retry judges them all anew.
        rows.append(earlier.where("position IS NOT NULL"))
    return reduce(DataFrame.unionByName, rows).distinct()


def _no_longer_in_their_files(earlier: DataFrame, gone: dict[str, int]) -> DataFrame:
    """What a file no longer has was mended or removed, unless stored records have gone from it too.

    Then it was overwritten, as a daily export is, and its rejects exist nowhere but in quarantine. A game of a log has
    no position, and its row holds nothing that could be lost. A record that only waits for others has nothing to mend.
    """
    was_overwritten = for_its_file(gone) > F.coalesce("gone_from_file", F.lit(0))
    is_waiting = F.col("reason").startswith(SKIPPED)
    return earlier.where(F.col("source").isin(list(gone)) & (F.isnull("position") | ~(was_overwritten | is_waiting)))


def _not_stored_before(batch: Batch, accepted: DataFrame, gone: dict[str, int]) -> DataFrame:
    """Another file's record mends a reject by being stored. One that only comes again does not."""
    if batch.request.replace:
        return accepted
    # Rows from a file that is read for the first time are those of a run that was killed.
    first_read = [name for name in batch.file_names if name not in gone]
    stored = batch.stored_rows_nearby().where(~F.col("source").isin(first_read))
    return accepted.join(stored.select(F.col(batch.format.id).alias("record_id")), "record_id", "left_anti")


def _taken_into_assembled_records(batch: Batch, earlier: DataFrame) -> DataFrame:
    """A record that is not stored yet is assembled with what quarantine has of it, if that is JSON."""
    ids = batch.parts.select(F.expr("try_cast(part_of AS bigint)").alias("record_id"))
    stored = batch.lake.scan(batch.format.table, dataset=batch.dataset).select(
        F.col(batch.format.id).alias("record_id")
    )
    readable = earlier.where(F.get_json_object("record", "$").isNotNull())
    return readable.join(ids.join(stored, "record_id", "left_anti"), "record_id", "left_semi")
