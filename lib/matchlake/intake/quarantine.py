"""Keeps each record that is still rejected, once, with its reason."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.intake.batch import STAGED_AT, Batch
from matchlake.intake.duplicates import CONFLICT
from matchlake.lake.tables.schema import Table

QUARANTINE = Table("ops.quarantine")
# A record that is rejected again, with all of these the same, keeps its row.
VERDICT = ["source", "position", "line", "record_id", "reason", "record"]


def add(batch: Batch, turned_down: Sequence[DataFrame]) -> DataFrame | None:
    """Store the records that the executors rejected, and these staged rows, which have a `reason`.

    Gives the rows that the batch outdates, if any. Remove them only after its commit, so that no record is ever in
    neither table.
    """
    lake = batch.lake
    context: dict[str, Any] = {"game": batch.format.game, "dataset": batch.dataset}
    earlier = lake.read_arrow(QUARANTINE, ["source", "record_id"], **context)
    outdated = None
    if _may_be_outdated(batch, earlier):
        outdated = _outdated(batch, turned_down, _sources_read_again(batch, earlier)).localCheckpoint()
    if batch.tally.reject_files or turned_down:
        rows = _rejected(batch, turned_down)
        if len(earlier):
            rows = _lacking_from(rows, lake.scan(QUARANTINE, **context), VERDICT)
        constants = context | {"run_id": lake.run.id}
        lake.writer(QUARANTINE).append(rows.withColumns({name: F.lit(value) for name, value in constants.items()}))
    else:
        lake.writer(QUARANTINE).create()
    return None if outdated is None or outdated.isEmpty() else outdated


def _rejected(batch: Batch, turned_down: Sequence[DataFrame]) -> DataFrame:
    record_format, rows = batch.format, _with_file_lines(batch)
    record = F.to_json(F.struct(record_format.id, *record_format.fillable, *record_format.content)).alias("record")
    for staged in turned_down:
        as_records = staged.select("source", "position", "reason", F.col(record_format.id).alias("record_id"), record)
        rows = rows.unionByName(as_records, allowMissingColumns=True)
    return rows.select(*VERDICT).distinct()


def _sources_read_again(batch: Batch, earlier: pa.Table) -> list[str]:
    return sorted(set(earlier["source"].unique().to_pylist()) & set(batch.file_names))


def _may_be_outdated(batch: Batch, earlier: pa.Table) -> bool:
    """Spares the usual batch, of new files with new ids, a look by Spark."""
    if not len(earlier):
        return False
    if batch.request.is_retry or batch.is_edited or batch.tally.part_files or _sources_read_again(batch, earlier):
        return True
    ids = earlier["record_id"]
    return any(
        pc.any(pc.and_(pc.greater_equal(ids, low), pc.less_equal(ids, high))).as_py()
        for low, high in batch.tally.id_ranges
    )


def _outdated(batch: Batch, turned_down: Sequence[DataFrame], sources_read_again: list[str]) -> DataFrame:
    """The rows whose record the batch has mended, removed, or rejected in another way."""
    earlier = batch.lake.scan(QUARANTINE, game=batch.format.game, dataset=batch.dataset)
    rejected = _rejected(batch, turned_down)
    candidates = _lacking_from(earlier, rejected, VERDICT)
    # A game of a log has no position, and its row holds nothing of it that could be lost.
    is_game = F.isnull("position")
    is_judged_anew: Column = is_game & F.col("source").isin(sources_read_again)
    if any(source.kind == "records" for source in batch.request.sources):
        is_judged_anew |= ~is_game
    is_judged_anew |= F.col("source").isin(_not_overwritten(batch, rejected, sources_read_again))

    # A conflict is with a stored record, so that record's coming again does not settle it.
    may_be_mended = F.lit(batch.request.replace) | ~F.col("reason").startswith(CONFLICT)
    accepted = batch.rows
    for staged in turned_down:
        accepted = accepted.join(staged, STAGED_AT, "left_anti")
    ids = accepted.select(F.col(batch.format.id).alias("record_id"))
    mended = candidates.where(may_be_mended).join(ids, "record_id", "left_semi")
    if batch.tally.part_files:  # A record that was assembled anew has taken in the rejected one, if that was JSON.
        assembled_ids = batch.parts.select(F.expr("try_cast(part_of AS bigint)").alias("record_id"))
        readable = candidates.where(may_be_mended & F.get_json_object("record", "$").isNotNull())
        mended = mended.unionByName(readable.join(assembled_ids, "record_id", "left_semi"))
    moved = candidates.join(rejected, ["source", "record"], "left_semi")
    return candidates.where(is_judged_anew).unionByName(mended).unionByName(moved).distinct()


def _not_overwritten(batch: Batch, rejected: DataFrame, sources: list[str]) -> list[str]:
    """Those of the files that still have every record that was stored from them.

    What such a file no longer has was mended or removed. Any other has been overwritten with newer records, as a
    daily export is, and its earlier rejects exist nowhere but in quarantine.
    """
    if not sources:
        return []
    key = batch.format.id
    stored = batch.lake.scan(batch.format.table, dataset=batch.dataset).where(F.col("source").isin(sources))
    present = batch.rows.select(key).union(rejected.select("record_id"))
    overwritten = stored.join(present, key, "left_anti").select("source").distinct().collect()
    return sorted(set(sources) - {row.source for row in overwritten})


def _lacking_from(rows: DataFrame, others: DataFrame, columns: Sequence[str]) -> DataFrame:
    is_same = [F.col(f"rows.{name}").eqNullSafe(F.col(f"others.{name}")) for name in columns]
    return rows.alias("rows").join(others.alias("others"), is_same, "left_anti")


def _with_file_lines(batch: Batch) -> DataFrame:
    """The rejects. A task numbers lines from the start of its piece, so add those of the file's earlier pieces."""
    offsets = []
    lines_so_far: Counter[str] = Counter()
    for (source, piece), count in sorted(batch.tally.line_counts.items()):
        if piece:
            offsets.append({"source": source, "piece": piece, "earlier_lines": lines_so_far[source]})
        lines_so_far[source] += count
    if not offsets:
        return batch.rejects
    joined = batch.rejects.join(
        F.broadcast(batch.lake.to_spark(pa.Table.from_pylist(offsets))), ["source", "piece"], "left"
    )
    return joined.withColumn("line", F.col("line") + F.coalesce("earlier_lines", F.lit(0)))
