"""The labels of quarantined records, which wait until those are mended. So it does not matter which comes first."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.tables import GAME, ID, PENDING_LABELS, SNAPSHOTS
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.lake import Lake


def keep(lake: Lake, dataset: str, labels_by_id: DataFrame | pa.Table) -> None:
    """Keep the labels whose record is not stored."""
    if not lake.count(QUARANTINE, game=GAME, dataset=dataset):
        return
    if isinstance(labels_by_id, pa.Table):
        labels_by_id = lake.to_spark(labels_by_id)
    unused = labels_by_id.join(lake.scan(SNAPSHOTS, dataset=dataset), ID, "left_anti")
    rows = unused.select(F.lit(dataset).alias("dataset"), ID, F.col("label").alias("decision")).localCheckpoint()
    if rows.isEmpty():
        return
    if lake.count(PENDING_LABELS, dataset=dataset):
        lake.writer(PENDING_LABELS).upsert(rows, dataset=dataset)
    else:
        lake.writer(PENDING_LABELS).append(rows)


def hand_over(lake: Lake, dataset: str) -> None:
    """Give the records that have since been stored their labels. One that came with a label keeps its own."""
    if not lake.count(PENDING_LABELS, dataset=dataset):
        return
    stored = lake.scan(SNAPSHOTS, dataset=dataset)
    due = lake.scan(PENDING_LABELS, dataset=dataset).join(stored, ID, "left_semi").localCheckpoint()
    if not due.isEmpty():
        lake.writer(SNAPSHOTS).fill(due, ["decision"], dataset=dataset)
        lake.derive_from(SNAPSHOTS)
        lake.writer(PENDING_LABELS).delete_keys(due, dataset=dataset)
