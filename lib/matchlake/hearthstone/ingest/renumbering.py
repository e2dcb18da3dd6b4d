"""Files whose ids each count from 1: noticing them, and giving each its own range of ids."""

from collections import defaultdict
from collections.abc import Callable

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from matchlake.hearthstone.tables import GAME, ID, SNAPSHOTS
from matchlake.intake.batch import Batch
from matchlake.intake.duplicates import content_hash
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.errors import DataRefused

# With --renumber, the n-th file's ids are raised by n times this.
FILE_STRIDE = 10**9
MAX_RANGES = 10**6
# A file is known by its opening: the records with its lowest ids, so many of them. Its ids restart if they are as low.
OPENING_IDS = 50
# A hash of each record's content, by the file's own id for it.
Opening = dict[int, int]


def refuse_restarted_ids(verdicts: DataFrame) -> None:
    """A few conflicts are bad records; a file whose first ids nearly all conflict is another series of ids."""
    is_conflict = F.col("reason").endswith("other content")
    opening = verdicts.where(F.col(ID).between(0, OPENING_IDS)).groupBy("source")
    counts = opening.agg(
        F.min(F.when(is_conflict, F.col(ID))).alias("first"),
        F.count(F.when(is_conflict, 1)).alias("conflicts"),
        F.count(F.when(F.col("verdict").isin("duplicate", "fills"), 1)).alias("repeats"),
    )
    if restarted := counts.where("first <= 1 AND conflicts > greatest(repeats, 1)").take(1):
        raise DataRefused(
            f"the ids in {restarted[0].source} start again at {restarted[0].first}, so nothing was stored; "
            "pass --renumber to give each file its own range of ids"
        )


def is_raised_opening() -> Column:
    """Whether an id is one of the first in a range other than the first. Only a renumbered dataset has such."""
    return F.col(ID).between(FILE_STRIDE, FILE_STRIDE * 1000) & (F.col(ID) % FILE_STRIDE <= OPENING_IDS)


def renumber(batch: Batch, offsets: dict[str, int]) -> Batch:
    """Raise each file's ids by its offset."""
    table = pa.table({"source": list(offsets), "offset": list(offsets.values())})
    offset_of_source = F.broadcast(batch.lake.to_spark(table))

    def raised(rows: DataFrame, id_column: str) -> DataFrame:
        offset = F.when(F.col(id_column) < FILE_STRIDE, F.col("offset")).otherwise(0)
        joined = rows.join(offset_of_source, "source", "inner")
        return joined.withColumn(id_column, F.col(id_column) + offset).drop("offset")

    return batch.edited(rows=raised(batch.rows, ID), rejects=raised(batch.rejects, "record_id"))


def choose_offsets(batch: Batch) -> dict[str, int]:
    """Each file's offset. It is the same whether the files come in one command or in several.

    A file that opens like one seen before, under any name, gets that one's. Any other gets the next free offset if its
    ids restart, and else continues the newest file.
    """
    stored = batch.lake.scan(SNAPSHOTS, dataset=batch.dataset).where(F.col(ID) < FILE_STRIDE * MAX_RANGES)
    quarantined = batch.lake.scan(QUARANTINE, game=GAME, dataset=batch.dataset)
    highest_ids = _by_file(stored, quarantined, F.max, FILE_STRIDE * MAX_RANGES)
    earlier_offsets = {name: id_ - id_ % FILE_STRIDE for name, id_ in highest_ids.items()}
    first_ids = _by_file(batch.rows, batch.rejects, F.min, FILE_STRIDE)
    openings, known = _openings(batch, stored)

    offsets, newest = {}, max(earlier_offsets.values(), default=None)
    for name in batch.file_names:
        opening = openings[name]
        offset = _known_offset(opening, known)
        if offset is None and name in earlier_offsets:
            is_another_series = opening.keys() & known[earlier_offsets[name]].keys() and not batch.request.replace
            offset = None if is_another_series else earlier_offsets[name]
        if offset is None and name in first_ids:
            if newest is None:
                newest = 0
            elif first_ids[name] <= OPENING_IDS:
                newest += FILE_STRIDE
        offsets[name] = (newest or 0) if offset is None else offset
        known[offsets[name]] |= opening
    return offsets


def _by_file(rows: DataFrame, rejects: DataFrame, aggregate: Callable[[str], Column], below: int) -> dict[str, int]:
    """The lowest or highest of each file's ids, rejected records included."""
    ids = rows.select("source", ID).union(rejects.select("source", "record_id")).where(F.col(ID) < below)
    return {row.source: row[ID] for row in ids.groupBy("source").agg(aggregate(ID).alias(ID)).collect()}


def _openings(batch: Batch, stored: DataFrame) -> tuple[defaultdict[str, Opening], defaultdict[int, Opening]]:
    """Each file's opening; and under each offset, the stored records that have the same own ids."""
    content = content_hash(batch.format)
    staged = batch.rows.where(F.col(ID) < FILE_STRIDE)
    first_id = F.min(ID).over(Window.partitionBy("source"))
    ids = staged.select("source", ID, first_id.alias("first_id")).where(F.col(ID) < F.col("first_id") + OPENING_IDS)
    openings: defaultdict[str, Opening] = defaultdict(dict)
    for row in staged.join(F.broadcast(ids), ["source", ID], "left_semi").select("source", ID, content).collect():
        openings[row.source][row[ID]] = row.content

    own_ids = sorted({id_ for opening in openings.values() for id_ in opening})
    wanted = F.broadcast(batch.lake.to_spark(pa.table({"own_id": pa.array(own_ids, pa.int64())})))
    stored = stored.withColumn("own_id", F.col(ID) % FILE_STRIDE).join(wanted, "own_id", "left_semi")
    known: defaultdict[int, Opening] = defaultdict(dict)
    for row in stored.select(ID, "own_id", content).collect():
        known[row[ID] - row.own_id][row.own_id] = row.content
    return openings, known


def _known_offset(opening: Opening, known: dict[int, Opening]) -> int | None:
    """The offset under which most of these ids have these very records, if there is one."""
    for offset, records in known.items():
        shared_ids = opening.keys() & records.keys()
        if 2 * sum(opening[id_] == records[id_] for id_ in shared_ids) > len(shared_ids):
            return offset
    return None
