"""Keeps each rejected record once, with its reason."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake.batch import Batch
from matchlake.intake.staging import Tally
from matchlake.lake.lake import Lake
from matchlake.lake.schema import Table
from matchlake.lake.spark.frames import conform

QUARANTINE = Table("ops.quarantine")


def store(batch: Batch, conflicts: DataFrame | None = None) -> None:
    lake, form, dataset, tally = batch.lake, batch.form, batch.dataset, batch.tally
    if not tally.parts["rejects"] and conflicts is None:
        return lake.create(QUARANTINE)
    rows = _with_file_lines(lake, batch.rejects, tally)
    if conflicts is not None:
        record = F.to_json(F.struct(form.id, *form.fillable, *form.content))
        turned_down = conflicts.select(
            "source", "position", "reason", F.col(form.id).alias("record_id"), record.alias("record")
        )
        rows = rows.unionByName(turned_down, allowMissingColumns=True)
    rows = rows.withColumns({"game": F.lit(form.game), "dataset": F.lit(dataset), "run_id": F.lit(lake.run.id)})
    rows = conform(rows, QUARANTINE)
    if lake.version(QUARANTINE) >= 0:
        kept = lake.read(QUARANTINE, game=form.game, dataset=dataset).alias("kept")
        same = [F.col(f"new.{name}").eqNullSafe(F.col(f"kept.{name}")) for name in QUARANTINE.key]
        rows = rows.alias("new").join(kept, same, "left_anti")
    return lake.append(QUARANTINE, rows)


def _with_file_lines(lake: Lake, rejects: DataFrame, tally: Tally) -> DataFrame:
    """A task numbers lines from the start of its piece; add those of the file's earlier pieces."""
    earlier, total = [], dict.fromkeys((source for source, _ in tally.line_counts), 0)
    for (source, piece), count in sorted(tally.line_counts.items()):
        earlier += [{"source": source, "piece": piece, "earlier": total[source]}] if piece else []
        total[source] += count
    if not earlier:
        return rejects
    joined = rejects.join(F.broadcast(lake.frame(pa.Table.from_pylist(earlier))), ["source", "piece"], "left")
    return joined.withColumn("line", F.col("line") + F.coalesce("earlier", F.lit(0)))
