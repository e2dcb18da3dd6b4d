"""Files whose ids each count from 1: noticing them, and giving each its own range of ids."""

from collections import Counter, defaultdict

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.tables import ID, SNAPSHOTS
from matchlake.intake.batch import Batch
from matchlake.intake.duplicates import content_hash
from matchlake.lake.errors import DataRefused

# With --renumber, the n-th file's ids are raised by n times this.
FILE_STRIDE = 10**9
MAX_RANGES = 10**6
# A file is known by its opening: its records with ids up to this one.
OPENING_IDS = 50
# A record of an opening: the file's own id for it, and a hash of its content.
OpeningRecord = tuple[int, int]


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


def is_renumbered(snapshots: DataFrame) -> bool:
    return not snapshots.where(F.col(ID).isin(FILE_STRIDE, FILE_STRIDE + 1)).isEmpty()


def renumber(batch: Batch) -> Batch:
    """Give each file its own range of ids. A file that opens like one seen before, under any name, gets that one's."""
    offsets = [{"source": name, "offset": number * FILE_STRIDE} for name, number in _choose_ranges(batch).items()]
    offset_of_source = F.broadcast(batch.lake.to_spark(pa.Table.from_pylist(offsets)))

    def raised(rows: DataFrame, id_column: str) -> DataFrame:
        offset = F.when(F.col(id_column) < FILE_STRIDE, F.col("offset")).otherwise(0)
        joined = rows.join(offset_of_source, "source", "inner")
        return joined.withColumn(id_column, F.col(id_column) + offset).drop("offset")

    return batch.edited(rows=raised(batch.rows, ID), rejects=raised(batch.rejects, "record_id"))


def _choose_ranges(batch: Batch) -> dict[str, int]:
    """The number of each file's range of ids."""
    content = content_hash(batch.format)
    stored = batch.lake.scan(SNAPSHOTS, dataset=batch.dataset).where(F.col(ID) < FILE_STRIDE * MAX_RANGES)
    stored_openings = stored.where(F.col(ID) % FILE_STRIDE <= OPENING_IDS).select(ID, content).collect()
    range_of = {(row[ID] % FILE_STRIDE, row.content): row[ID] // FILE_STRIDE for row in stored_openings}
    highest_id = stored.agg(F.max(ID)).collect()[0][0]
    next_free = 0 if highest_id is None else highest_id // FILE_STRIDE + 1

    openings: defaultdict[str, list[OpeningRecord]] = defaultdict(list)
    for row in batch.rows.where(F.col(ID) <= OPENING_IDS).select("source", ID, content).collect():
        openings[row.source].append((row[ID], row.content))

    chosen, number = {}, 0
    for source in batch.sources:
        opening = openings[source.name]
        known = _known_range(opening, range_of)
        if known is not None:
            number = known
        elif opening:
            number = next_free
            next_free += 1
        # Any other file's ids do not restart: it continues the one before it.
        range_of |= dict.fromkeys(opening, number)
        chosen[source.name] = number
    return chosen


def _known_range(opening: list[OpeningRecord], range_of: dict[OpeningRecord, int]) -> int | None:
    """The range whose opening has most of these records, if there is one."""
    votes = Counter(range_of[record] for record in opening if record in range_of)
    if not votes:
        return None
    ((number, shared),) = votes.most_common(1)
    size = sum(other == number for other in range_of.values())
    return number if 2 * shared > min(len(opening), size) else None
