"""Snapshot files and label files into the lake."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import functions as F

from matchlake.hearthstone import labels, numbering
from matchlake.hearthstone.features import FEATURE_CACHE
from matchlake.hearthstone.numbering import ID, Places
from matchlake.hearthstone.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.tables import FEATURES, GAME, SNAPSHOTS
from matchlake.lake.errors import DataRefused
from matchlake.lake.job import Summary
from matchlake.lake.tables import Lake
from matchlake.quality import intake, suites
from matchlake.quality.sources import Source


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
    due = list(sources) if given_labels is not None else intake.changed(lake, GAME, dataset, sources)
    if not due:
        FEATURE_CACHE.refresh(lake)
        return intake.nothing_new(lake, dataset, len(sources))
    will_edit = given_labels is not None or renumber
    batch = intake.stage(lake, SNAPSHOT_FILES, FEATURE_CACHE, dataset, due, suite, will_edit)
    with batch.discarded_on_error():
        if renumber:
            batch = numbering.renumber(batch)
        if given_labels is not None:
            batch = _labelled(batch, given_labels, label_order)
    return intake.commit(batch, vet=None if renumber else numbering.refuse_restarted_ids)


def label_stored(lake: Lake, dataset: str, given_labels: pa.Table, order: labels.Order | None) -> Summary:
    """Labels that arrive after their snapshots."""
    lake.require(SNAPSHOTS, [dataset])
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


def _labelled(batch: intake.Batch, given_labels: pa.Table, order: labels.Order | None) -> intake.Batch:
    names = [source.name for source in batch.sources]
    try:
        found = labels.by_id(batch.lake, given_labels, Places.of(batch.rows, batch.rejects), order, names)
    except DataRefused:
        # Ids that restart also make the count of labels wrong; that is the cause to name.
        numbering.refuse_restarted_ids(intake.resolve(batch).verdicts)
        raise
    rows = batch.rows.join(F.broadcast(found) if len(given_labels) < 5_000_000 else found, ID, "left")
    labels.refuse_contradiction(rows)
    return batch.edited(rows=rows.withColumn("decision", F.coalesce("decision", "label")).drop("label"))
