"""Snapshot files and label files into the lake."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import functions as F

from matchlake.hearthstone.ingest import labels, renumbering
from matchlake.hearthstone.ingest.record_order import RecordOrder
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.tables import GAME, ID, SNAPSHOTS
from matchlake.intake import duplicates, ledger, reading, storing
from matchlake.intake.batch import Batch
from matchlake.intake.sources import Source
from matchlake.lake.errors import DataRefused, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality.suites import Suite

MAX_BROADCAST_LABELS = 5_000_000


def ingest(
    lake: Lake,
    sources: Sequence[Source],
    dataset: str,
    suite: Suite,
    given_labels: pa.Table | None = None,
    label_order: labels.Order | None = None,
    renumber: bool = False,
) -> Summary:
    """Store the snapshots of the files that are new or changed, with their labels if these come separately."""
    # Labels count every record of the files, so none can be skipped.
    due = list(sources) if given_labels is not None else ledger.new_or_changed(lake, GAME, dataset, sources)
    if not due:
        return storing.nothing_new(lake, SNAPSHOT_FILES, dataset, len(sources))
    batch = reading.stage(lake, SNAPSHOT_FILES, dataset, due, suite)
    with batch.discarded_on_error():
        if given_labels is not None:
            batch = _numbered_and_labelled(batch, given_labels, label_order, renumber)
            _refuse_contradiction_of_stored_labels(batch)
        elif renumber:
            batch = renumbering.renumber(batch)
    return storing.commit(batch, check_conflicts=None if renumber else renumbering.refuse_restarted_ids)


def label_stored(lake: Lake, dataset: str, given_labels: pa.Table, order: labels.Order | None) -> Summary:
    """Store labels that arrive after their snapshots."""
    lake.require(SNAPSHOTS, [dataset])
    lake.derive_from(SNAPSHOTS)
    snapshots = lake.scan(SNAPSHOTS, dataset=dataset)
    has_low_ids = ID in given_labels.column_names and given_labels[ID].to_numpy().max() < renumbering.FILE_STRIDE
    if has_low_ids and renumbering.is_renumbered(snapshots):
        raise DataRefused(
            f"{dataset} was renumbered, so these ids fit several files; name the file too, with --renumber"
        )
    labels_by_id = labels.by_id(lake, given_labels, RecordOrder.of_dataset(lake, dataset), order, [])
    rows = snapshots.select("dataset", ID, "decision").join(labels_by_id, ID, "inner")
    labels.refuse_contradiction(rows)
    gaps = rows.where("decision IS NULL").select("dataset", ID, F.col("label").alias("decision")).localCheckpoint()
    if filled := gaps.count():
        lake.writer(SNAPSHOTS).fill(gaps, ["decision"], dataset=dataset)
        lake.derive_from(SNAPSHOTS)
    lake.run.details["filled"] = filled
    return Summary(f"{dataset}: {len(given_labels):,} labels read; {filled:,} snapshots gained one", {"filled": filled})


def _numbered_and_labelled(batch: Batch, given_labels: pa.Table, order: labels.Order | None, renumber: bool) -> Batch:
    if not renumber:
        return _labelled(batch, given_labels, order)
    if ID not in given_labels.column_names:  # Lines follow the order of the new ids.
        return _labelled(renumbering.renumber(batch), given_labels, order)
    if len(batch.sources) == 1:  # A CSV has the file's own ids.
        return renumbering.renumber(_labelled(batch, given_labels, order))
    raise UsageError("with --renumber, a CSV of labels can go with only one file, since ids repeat")


def _labelled(batch: Batch, given_labels: pa.Table, order: labels.Order | None) -> Batch:
    names = [source.name for source in batch.sources]
    try:
        labels_by_id = labels.by_id(batch.lake, given_labels, RecordOrder.of(batch.rows, batch.rejects), order, names)
    except DataRefused:
        # Ids that restart also make the count of labels wrong; that is the cause to name.
        renumbering.refuse_restarted_ids(duplicates.resolve(batch).verdicts)
        raise
    if len(given_labels) < MAX_BROADCAST_LABELS:
        labels_by_id = F.broadcast(labels_by_id)
    rows = batch.rows.join(labels_by_id, ID, "left")
    labels.refuse_contradiction(rows)
    return batch.edited(rows.withColumn("decision", F.coalesce("decision", "label")).drop("label"))


def _refuse_contradiction_of_stored_labels(batch: Batch) -> None:
    """One record with another label would be quarantined; a label file that disagrees is more likely the wrong file."""
    if batch.lake.count(SNAPSHOTS, dataset=batch.dataset):
        content = duplicates.content_hash(batch.format)
        given = batch.rows.select(ID, content, F.col("decision").alias("label"))
        stored = batch.stored_rows_nearby().select(ID, content, "decision")
        labels.refuse_contradiction(stored.join(given, [ID, "content"], "inner"))
