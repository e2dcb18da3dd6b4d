"""Keeps each record that is still rejected, once, with its reason."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake import ledger, mending
from matchlake.intake.batch import Batch
from matchlake.intake.format import Format
from matchlake.lake.lake import Lake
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
    has_rejects = bool(batch.tally.reject_files or turned_down)
    may_be_outdated = _may_be_outdated(batch, earlier)
    lake.writer(QUARANTINE).create()
    if not has_rejects and not may_be_outdated:
        return None

    rejected, stored = _rejected(batch, turned_down), of_format(lake, batch.format, batch.dataset)
    gone = mending.count_gone(batch, rejected, ledger.read_before(batch))
    outdated = None
    if may_be_outdated:
        outdated = mending.outdated(
            batch, _lacking_from(stored, rejected), rejected, turned_down, gone
        ).localCheckpoint()
    if has_rejects:
        new = _lacking_from(rejected, stored) if len(earlier) else rejected
        values = context | {"run_id": lake.run.id, "meant_for": batch.format.meant_for}
        constants = {name: F.lit(value).cast("string") for name, value in values.items()}
        lake.writer(QUARANTINE).append(new.withColumns(constants | {"gone_from_file": mending.for_its_file(gone)}))
    return None if outdated is None or outdated.isEmpty() else outdated


def of_format(lake: Lake, record_format: Format, dataset: str) -> DataFrame:
    """The dataset's rows in quarantine that this format rejected."""
    rows = lake.scan(QUARANTINE, game=record_format.game, dataset=dataset)
    return rows.where(F.col("meant_for").eqNullSafe(F.lit(record_format.meant_for)))


def _rejected(batch: Batch, turned_down: Sequence[DataFrame]) -> DataFrame:
    record_format, rows = batch.format, _with_file_lines(batch)
    record = F.to_json(F.struct(record_format.id, *record_format.fillable, *record_format.content)).alias("record")
    for staged in turned_down:
        as_records = staged.select("source", "position", "reason", F.col(record_format.id).alias("record_id"), record)
        rows = rows.unionByName(as_records, allowMissingColumns=True)
    return rows.select(*VERDICT).distinct()


def _may_be_outdated(batch: Batch, earlier: pa.Table) -> bool:
    """Spares the usual batch, of new files with new ids, a look by Spark."""
    if not len(earlier):
        return False
    is_read_again = not set(earlier["source"].unique().to_pylist()).isdisjoint(batch.file_names)
    if is_read_again or batch.request.is_retry or batch.is_edited or batch.tally.part_files:
        return True
    return batch.tally.may_have_any(earlier["record_id"])


def _lacking_from(rows: DataFrame, others: DataFrame) -> DataFrame:
    is_same = [F.col(f"rows.{name}").eqNullSafe(F.col(f"others.{name}")) for name in VERDICT]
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
