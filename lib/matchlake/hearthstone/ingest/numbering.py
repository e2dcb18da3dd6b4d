"""The order of a dataset's records, which labels and submissions go by; and ids for files that each count from 1."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from matchlake.hearthstone.ingest.snapshots import MADE_UP_IDS
from matchlake.hearthstone.tables import GAME, SNAPSHOTS
from matchlake.intake.batch import Batch
from matchlake.intake.duplicates import content_hash
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.errors import DataRefused
from matchlake.lake.lake import Lake
from matchlake.lake.spark.frames import collect

ID = "gamestate_id"
# With --renumber, the n-th file's ids are raised by n times this.
FILE_STRIDE = 10**9
OPENING_IDS = 50


@dataclass(frozen=True)
class Places:
    """Where each record stood, stored or not: `source`, `position`, and its id if that could be read."""

    records: DataFrame

    @classmethod
    def of(cls, rows: DataFrame, rejects: DataFrame) -> "Places":
        rejected = rejects.where("position IS NOT NULL").select("source", "position", "record_id")
        return cls(rows.select("source", "position", ID).union(rejected))

    @classmethod
    def stored(cls, lake: Lake, dataset: str) -> "Places":
        return cls.of(lake.read(SNAPSHOTS, dataset=dataset), lake.read(QUARANTINE, game=GAME, dataset=dataset))

    def survey(self) -> tuple[bool, int]:
        """Whether ids rise through each file, and how many records have none of their own."""
        firsts = self.records.groupBy("source", ID).agg(F.min("position").alias("position"), F.count("*").alias("n"))
        before = F.lag(ID).over(Window.partitionBy("source", F.isnull(ID)).orderBy("position"))
        is_made_up = F.col(ID) >= MADE_UP_IDS
        row = (
            firsts.withColumn("falls", (F.col(ID) < before) | is_made_up)
            .agg(F.bool_or("falls"), F.sum(F.when(F.isnull(ID) | is_made_up, F.col("n"))))
            .collect()[0]
        )
        return not row[0], row[1] or 0

    def lines_by_id(self) -> DataFrame:
        """Each id's `line`, from 0. A record without an id is taken to have the one that its neighbours leave out."""
        in_file = Window.partitionBy("source").orderBy("position")
        counted = self.records.withColumn("n", F.row_number().over(in_file))
        shift = F.col(ID) - F.col("n")
        backwards = Window.partitionBy("source").orderBy(F.desc("position"))
        presumed = F.col("n") + F.coalesce(*(F.last(shift, ignorenulls=True).over(w) for w in (in_file, backwards)))
        ids = counted.select(presumed.alias(ID)).where(F.col(ID).isNotNull()).distinct()
        return ids.select(ID, (F.row_number().over(Window.orderBy(ID)) - 1).alias("line"))

    def lines_by_file(self, sources: list[str]) -> DataFrame:
        """Each record's `line`, taking the files in the order given."""
        rank = F.call_function("array_position", F.lit(sources), F.col("source"))
        return self.records.select(ID, (F.row_number().over(Window.orderBy(rank, "position")) - 1).alias("line"))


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
    lake, content = batch.lake, content_hash(batch.form)
    stored = lake.read(SNAPSHOTS, dataset=batch.dataset).where(F.col(ID) < FILE_STRIDE * 10**6)
    known = collect(stored.where(F.col(ID) % FILE_STRIDE <= OPENING_IDS).select(ID, content))
    ranges = {(id_ % FILE_STRIDE, hashed): id_ // FILE_STRIDE for id_, hashed in known.itertuples(False)}
    highest = stored.agg(F.max(ID)).collect()[0][0]
    unused = 0 if highest is None else highest // FILE_STRIDE + 1
    openings = collect(batch.rows.where(F.col(ID) <= OPENING_IDS).select("source", ID, content))
    by_source = {source: list(zip(rows[ID], rows.content, strict=True)) for source, rows in openings.groupby("source")}
    offsets, number = [], 0
    for source in batch.sources:
        opening = by_source.get(source.name, [])
        votes = Counter(ranges[record] for record in opening if record in ranges).most_common(1)
        sizes = Counter(ranges.values()) if votes else Counter()
        if votes and 2 * votes[0][1] > min(len(opening), sizes[votes[0][0]]):
            number = votes[0][0]
        elif opening:
            number, unused = unused, unused + 1
        # Any other file's ids do not restart: it continues the one before it.
        ranges |= dict.fromkeys(opening, number)
        offsets.append({"source": source.name, "offset": number * FILE_STRIDE})
    table = F.broadcast(lake.frame(pa.Table.from_pylist(offsets)))

    def raised(rows: DataFrame, name: str) -> DataFrame:
        offset = F.when(F.col(name) < FILE_STRIDE, F.col("offset")).otherwise(0)
        return rows.join(table, "source", "inner").withColumn(name, F.col(name) + offset).drop("offset")

    return batch.edited(rows=raised(batch.rows, ID), rejects=raised(batch.rejects, "record_id"))
