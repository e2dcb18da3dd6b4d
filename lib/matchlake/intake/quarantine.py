"""Keeps each rejected record once, with its reason."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake.batch import Batch
from matchlake.lake.tables.schema import Table

QUARANTINE = Table("ops.quarantine")


def store(batch: Batch, turned_down: Sequence[DataFrame]) -> None:
    """Store the records that the executors rejected, and these staged rows, which have a `reason`."""
    lake, record_format = batch.lake, batch.format
    if not batch.tally.reject_files and not turned_down:
        lake.writer(QUARANTINE).create()
        return
    rows = _with_file_lines(batch)
    record = F.to_json(F.struct(record_format.id, *record_format.fillable, *record_format.content)).alias("record")
    for staged in turned_down:
        as_records = staged.select("source", "position", "reason", F.col(record_format.id).alias("record_id"), record)
        rows = rows.unionByName(as_records, allowMissingColumns=True)
    context = {"game": record_format.game, "dataset": batch.dataset}
    rows = rows.withColumns({name: F.lit(value) for name, value in (context | {"run_id": lake.run.id}).items()})
    if lake.version(QUARANTINE) >= 0:
        stored = lake.scan(QUARANTINE, game=record_format.game, dataset=batch.dataset)
        same_record = [F.col(f"new.{name}").eqNullSafe(F.col(f"stored.{name}")) for name in QUARANTINE.key]
        rows = rows.alias("new").join(stored.alias("stored"), same_record, "left_anti")
    lake.writer(QUARANTINE).append(rows)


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
