"""Snapshot files and label files into the lake."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import functions as F

from matchlake.hearthstone.features.extraction import FEATURE_CACHE
from matchlake.hearthstone.ingest import labels, numbering
from matchlake.hearthstone.ingest.numbering import ID, Places
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.tables import FEATURES, GAME, SNAPSHOTS
from matchlake.intake import ledger, storing
from matchlake.intake import reading as intake
from matchlake.intake.batch import Batch
from matchlake.intake.duplicates import content_hash
from matchlake.intake.sources import Source
from matchlake.lake.errors import DataRefused, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def ingest(
    lake: Lake,
    sources: Sequence[Source],
    dataset: str,
    suite: suites.Suite,
    given_labels: pa.Table | None = None,
    label_order: labels.Order | None = None,
    renumber: bool = False,
) -> Summary:
    # Labels count every record of the files, so none can be skipped.
    due = list(sources) if given_labels is not None else ledger.changed(lake, GAME, dataset, sources)
    if not due:
        FEATURE_CACHE.refresh(lake)
        return ledger.nothing_new(lake, dataset, len(sources))
    will_edit = given_labels is not None or renumber
    batch = intake.stage(lake, SNAPSHOT_FILES, FEATURE_CACHE, dataset, due, suite, will_edit)
    with batch.discarded_on_error():
        if given_labels is not None:
            batch = _labelled(batch, given_labels, label_order, renumber)
        elif renumber:
            batch = numbering.renumber(batch)
    return storing.commit(batch, vet=None if renumber else numbering.refuse_restarted_ids)


def label_stored(lake: Lake, dataset: str, given_labels: pa.Table, order: labels.Order | None) -> Summary:
    """Labels that arrive after their snapshots."""
    lake.require(SNAPSHOTS, [dataset])
    is_low = ID in given_labels.column_names and given_labels[ID].to_numpy().max() < numbering.FILE_STRIDE
    if is_low and numbering.is_renumbered(lake.read(SNAPSHOTS, dataset=dataset)):
        raise DataRefused(
            f"{dataset} was renumbered, so these ids fit several files; name the file too, with --renumber"
        )
    found = labels.by_id(lake, given_labels, Places.stored(lake, dataset), order, [])
    rows = lake.read(SNAPSHOTS, dataset=dataset).select("dataset", ID, "decision").join(found, ID, "inner")
    labels.refuse_contradiction(rows)
    gaps = rows.where("decision IS NULL").select("dataset", ID, "label").localCheckpoint()
    FEATURE_CACHE.refresh(lake)
    if filled := gaps.count():
        for table in (SNAPSHOTS, FEATURES):
            lake.merge(table, gaps, dataset=dataset).whenMatchedUpdate(set={"decision": "new.label"}).execute()
        FEATURE_CACHE.mark_fresh(lake)
    lake.run.details["filled"] = filled
    return Summary(f"{dataset}: {len(given_labels):,} labels read; {filled:,} snapshots gained one", {"filled": filled})


def _labelled(batch: Batch, given_labels: pa.Table, order: labels.Order | None, renumber: bool) -> Batch:
    if not renumber:
        batch = _joined(batch, given_labels, order)
    elif ID not in given_labels.column_names:  # Lines follow the order of the new ids; a CSV has the file's own.
        batch = _joined(numbering.renumber(batch), given_labels, order)
    elif len(batch.sources) == 1:
        batch = numbering.renumber(_joined(batch, given_labels, order))
    else:
        raise UsageError("with --renumber, a CSV of labels can go with only one file, since ids repeat")
    if batch.lake.count(SNAPSHOTS, dataset=batch.dataset):
        content = content_hash(batch.form)
        given = batch.rows.select(ID, content, F.col("decision").alias("label"))
        labels.refuse_contradiction(
            batch.rivals().select(ID, content, "decision").join(given, [ID, "content"], "inner")
        )
    return batch


def _joined(batch: Batch, given_labels: pa.Table, order: labels.Order | None) -> Batch:
    names = [source.name for source in batch.sources]
    try:
        found = labels.by_id(batch.lake, given_labels, Places.of(batch.rows, batch.rejects), order, names)
    except DataRefused:
        # Ids that restart also make the count of labels wrong; that is the cause to name.
        numbering.refuse_restarted_ids(storing.resolve(batch).verdicts)
        raise
    rows = batch.rows.join(F.broadcast(found) if len(given_labels) < 5_000_000 else found, ID, "left")
    labels.refuse_contradiction(rows)
    return batch.edited(rows=rows.withColumn("decision", F.coalesce("decision", "label")).drop("label"))
