"""Snapshot files and label files into the lake."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.ingest import game_logs, labelling, labels, pending_labels, reconnects, renumbering
from matchlake.hearthstone.ingest.record_order import RecordOrder
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.tables import GAME, ID, SNAPSHOTS
from matchlake.intake import duplicates, ledger, reading, storing
from matchlake.intake.batch import Batch
from matchlake.intake.request import Request
from matchlake.lake.errors import DataRefused, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.lake.tables.conditions import Between

MAX_BROADCAST_LABELS = 5_000_000


def ingest(
    lake: Lake,
    request: Request,
    given_labels: pa.Table | None = None,
    label_order: labels.Order | None = None,
    renumber: bool = False,
) -> Summary:
    """Store the snapshots of the files that are new or changed, with their labels if these come separately."""
    # Labels count every record of the files, so none can be skipped.
    due = request
    if given_labels is None:
        due = ledger.only_due(lake, GAME, request, game_logs.read_in_part(lake, request))
    if not due.sources:
        return storing.nothing_new(lake, SNAPSHOT_FILES, request.dataset, len(request.sources))
    if given_labels is None:
        batch, labels_by_id = _staged(lake, due, renumber)[0], None
    else:
        batch, labels_by_id = _staged_with_labels(lake, due, given_labels, label_order, renumber)

    def complete_stored_rows() -> None:
        pending_labels.hand_over(lake, batch.dataset)
        if labels_by_id is not None:
            pending_labels.keep(lake, batch.dataset, labels_by_id)
        reconnects.join_parts(batch)
        game_logs.store(batch)

    check_conflicts = None if renumber or request.is_retry else renumbering.refuse_restarted_ids
    return storing.commit(batch, check_conflicts, then=complete_stored_rows)


def label_stored(
    lake: Lake, dataset: str, given_labels: pa.Table, order: labels.Order | None, replace: bool = False
) -> Summary:
    """Store labels that arrive after their snapshots."""
    lake.require(SNAPSHOTS, [dataset])
    lake.derive_from(SNAPSHOTS)
    snapshots = lake.scan(SNAPSHOTS, dataset=dataset)
    has_low_ids = ID in given_labels.column_names and given_labels[ID].to_numpy().max() < renumbering.FILE_STRIDE
    if has_low_ids and not snapshots.where(renumbering.is_raised_opening()).isEmpty():
        raise DataRefused(
            f"{dataset} was renumbered, so these ids fit several files; name the file too, with --renumber"
        )
    labels_by_id = labels.by_id(lake, given_labels, RecordOrder.of_dataset(lake, dataset), order, [])
    if ID in given_labels.column_names:
        snapshots = lake.scan(SNAPSHOTS, dataset=dataset, gamestate_id=Between.spanning(given_labels[ID].to_numpy()))
    rows = snapshots.select("dataset", ID, "decision").join(labels_by_id, ID, "inner")
    if not replace:
        labels.refuse_contradiction(rows)
    changes = rows.where("NOT decision <=> label").localCheckpoint()
    count, replaced = changes.agg(F.count("*"), F.count("decision")).collect()[0]
    if count:
        writer = lake.writer(SNAPSHOTS).correcting() if replaced else lake.writer(SNAPSHOTS)
        writer.update(changes.select("dataset", ID, F.col("label").alias("decision")), ["decision"], dataset=dataset)
        lake.derive_from(SNAPSHOTS)
    pending_labels.keep(lake, dataset, labels_by_id)

    details = {"filled": count - replaced, "replaced": replaced}
    lake.run.details.update(details)
    text = f"{dataset}: {len(given_labels):,} labels read; {count - replaced:,} snapshots gained one"
    return Summary(f"{text}, and {replaced:,} had theirs replaced" if replaced else text, details)


def _staged(lake: Lake, request: Request, renumber: bool) -> tuple[Batch, dict[str, int]]:
    """The batch, and what each file's ids were raised by."""
    batch = reading.stage(lake, SNAPSHOT_FILES, request)
    if not renumber:
        return batch, {}
    with batch.discarded_on_error():
        offsets = renumbering.choose_offsets(batch)
        return renumbering.renumber(batch, offsets), offsets


def _staged_with_labels(
    lake: Lake, request: Request, given: pa.Table, order: labels.Order | None, renumber: bool
) -> tuple[Batch, DataFrame | pa.Table]:
    """The labelled batch, and the labels by id."""
    if not renumber and (staged := labelling.stage(lake, request, given)):
        batch, placed = staged
        with batch.discarded_on_error():
            _refuse_contradicting_stored(batch)
            if ID in given.column_names:
                _match_labels(batch, given, order)  # It refuses labels for records that are not there.
        return batch, placed.as_table()

    batch, offsets = _staged(lake, request, renumber)
    with batch.discarded_on_error():
        if renumber and ID in given.column_names:
            given = _with_new_ids(given, batch, offsets)
        labels_by_id = _match_labels(batch, given, order)
        batch = _labelled(batch, labels_by_id, len(given))
        _refuse_contradicting_stored(batch)
    return batch, labels_by_id


def _with_new_ids(given_labels: pa.Table, batch: Batch, offsets: dict[str, int]) -> pa.Table:
    """A CSV of labels has its file's own ids."""
    files = [name for name in batch.file_names if batch.tally.records[name]]
    if len(files) != 1:
        raise UsageError("with --renumber, a CSV of labels can go with only one file, since ids repeat")
    ids = given_labels[ID].to_numpy().copy()
    ids[ids < renumbering.FILE_STRIDE] += offsets[files[0]]
    return pa.table({ID: ids, "label": given_labels["label"]})


def _match_labels(batch: Batch, given_labels: pa.Table, order: labels.Order | None) -> DataFrame:
    try:
        return labels.by_id(
            batch.lake, given_labels, RecordOrder.of(batch.rows, batch.rejects), order, batch.file_names
        )
    except DataRefused:
        # Ids that restart also make the count of labels wrong; that is the cause to name.
        renumbering.refuse_restarted_ids(duplicates.resolve(batch).verdicts)
        raise


def _labelled(batch: Batch, labels_by_id: DataFrame, label_count: int) -> Batch:
    rows = batch.rows.join(
        F.broadcast(labels_by_id) if label_count < MAX_BROADCAST_LABELS else labels_by_id, ID, "left"
    )
    labels.refuse_contradiction(rows)
    return batch.edited(rows.withColumn("decision", F.coalesce("decision", "label")).drop("label"))


def _refuse_contradicting_stored(batch: Batch) -> None:
    """One record with another label would be quarantined; a label file that disagrees is more likely the wrong file."""
    if batch.request.replace or not batch.stored_files_nearby():
        return
    content = duplicates.content_hash(batch.format)
    given = batch.rows.select(ID, content, F.col("decision").alias("label"))
    stored = batch.stored_rows_with_its_ids().select(ID, content, "decision")
    labels.refuse_contradiction(stored.join(given, [ID, "content"], "inner"))
