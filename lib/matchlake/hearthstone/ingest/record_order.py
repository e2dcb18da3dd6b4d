"""The order of a dataset's records, which label files and submissions go by. Quarantined records keep their place."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from matchlake.hearthstone.ingest.renumbering import is_raised_opening
from matchlake.hearthstone.ingest.snapshots import MADE_UP_IDS
from matchlake.hearthstone.tables import GAME, ID, SNAPSHOTS
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.lake import Lake
from matchlake.lake.spark.frames import numbered

# Of positions, which are bytes or rows.
STRETCH = 2**22


@dataclass(frozen=True)
class Survey:
    # Whether the ids rise through each file.
    ids_rise: bool
    # How many records have no id of their own.
    without_id: int
    # Whether --renumber has given some file a range of its own.
    is_renumbered: bool


@dataclass(frozen=True)
class RecordOrder:
    # Where each record stood, stored or not: `source`, `position`, and its id if that could be read.
    records: DataFrame

    @classmethod
    def of(cls, rows: DataFrame, rejects: DataFrame) -> "RecordOrder":
        rejected = rejects.where("position IS NOT NULL").select("source", "position", "record_id")
        return cls(rows.select("source", "position", ID).union(rejected))

    @classmethod
    def of_dataset(cls, lake: Lake, dataset: str) -> "RecordOrder":
        return cls.of(lake.scan(SNAPSHOTS, dataset=dataset), lake.scan(QUARANTINE, game=GAME, dataset=dataset))

    def survey(self) -> Survey:
        first_copies = self.records.groupBy("source", ID).agg(
            F.min("position").alias("position"), F.count("*").alias("copies")
        )
        # A file is looked at in stretches, so that a large one does not fall to a single task.
        stretch = F.floor(F.col("position") / STRETCH)
        first_copies = first_copies.withColumns({"stretch": stretch, "lacks_id": F.isnull(ID)})
        previous_id = F.lag(ID).over(Window.partitionBy("source", "stretch", "lacks_id").orderBy("position"))
        is_made_up = F.col(ID) >= MADE_UP_IDS
        marked = first_copies.withColumn("falls", (F.col(ID) < previous_id) | is_made_up)
        stretches = marked.groupBy("source", "stretch", "lacks_id").agg(
            F.min(ID).alias("low"),
            F.max(ID).alias("high"),
            F.bool_or("falls").alias("falls"),
            F.sum(F.when(F.isnull(ID) | is_made_up, F.col("copies"))).alias("without_id"),
            F.bool_or(is_raised_opening()).alias("is_raised"),
        )
        previous_high = F.lag("high").over(Window.partitionBy("source", "lacks_id").orderBy("stretch"))
        stretches = stretches.withColumn("falls", F.col("falls") | (F.col("low") < previous_high))
        totals = stretches.agg(F.bool_or("falls"), F.sum("without_id"), F.bool_or("is_raised"))
        any_falls, count, is_renumbered = totals.collect()[0]
        return Survey(ids_rise=not any_falls, without_id=count or 0, is_renumbered=bool(is_renumbered))

    def first_ids(self) -> dict[str, int]:
        """The lowest id in each file."""
        with_id = self.records.where(F.col(ID).isNotNull())
        return {row.source: row[ID] for row in with_id.groupBy("source").agg(F.min(ID).alias(ID)).collect()}

    def lines_by_id(self, survey: Survey) -> DataFrame:
        """Each id's `line`, from 0, and whether the id `is_certain`."""
        ids = self.records.select(ID, F.lit(True).alias("is_certain"))
        if survey.without_id:
            with_gaps = self.records.where(F.isnull(ID)).select("source").distinct()
            sound = self.records.join(with_gaps, "source", "left_anti").select(ID, F.lit(True).alias("is_certain"))
            ids = sound.union(_presumed_ids(self.records.join(with_gaps, "source", "left_semi")))
        return numbered(ids.groupBy(ID).agg(F.bool_or("is_certain").alias("is_certain")), "line", [ID])

    def lines_by_file(self, sources: list[str]) -> DataFrame:
        """Each record's `line`, taking the files in the order given."""
        file_number = F.call_function("array_position", F.lit(sources), F.col("source"))
        lines = numbered(self.records.select(ID, file_number.alias("file"), "position"), "line", ["file", "position"])
        return lines.select(ID, F.col(ID).isNotNull().alias("is_certain"), "line")


def _presumed_ids(records: DataFrame) -> DataFrame:
    """A record without an id is taken to have the one that its neighbours leave out.

    That gives it its place. It is its true id, `is_certain`, only if its file's ids count up by one.
    """
    # Positions repeat in a file that was rewritten, so the id breaks ties.
    records = records.withColumn("number", F.row_number().over(Window.partitionBy("source").orderBy("position", ID)))
    forwards = Window.partitionBy("source").orderBy("number")
    backwards = Window.partitionBy("source").orderBy(F.desc("number"))
    nearest_offset = F.last(F.col(ID) - F.col("number"), ignorenulls=True)
    presumed_id = F.col("number") + F.coalesce(nearest_offset.over(forwards), nearest_offset.over(backwards))
    offset, of_file = F.col(ID) - F.col("number"), Window.partitionBy("source")
    is_certain = F.col(ID).isNotNull() | (F.min(offset).over(of_file) == F.max(offset).over(of_file))
    return records.select(presumed_id.alias(ID), is_certain.alias("is_certain")).where(F.col(ID).isNotNull())
