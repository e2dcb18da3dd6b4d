"""Records that a job has put aside to be judged: assembled from their parts, or taken out of quarantine."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.intake.files.sources import FileSplit, Source
from matchlake.intake.records import CHUNK_RECORDS, RECORDS
from matchlake.intake.tally import Tally
from matchlake.lake.location import Location
from matchlake.lake.tables.batches import read_file, write_on_executors
from matchlake.lake.tables.files import DataFile, FileWriter, conform


class RecordFile(Source):
    """A Parquet file of RECORDS. Each keeps the source and the place that it first had."""

    @property
    def kind(self) -> str:
        return "records"


def write(rows: DataFrame, as_records: Callable[[pa.Table], pa.Table], folder: Location) -> list[Source]:
    """Turn rows into records, on the executors."""

    def write_files(batches: Iterable[pa.RecordBatch]) -> list[DataFile]:
        writer = FileWriter(folder)
        for batch in batches:
            writer.add(conform(as_records(pa.table(batch)), RECORDS))
        return writer.close()

    return [RecordFile(folder / file.path, file.size, 0) for file in write_on_executors(rows, write_files)]


def read(split: FileSplit, tally: Tally) -> Iterator[pa.Table]:
    for batch in read_file(split.source.location, RECORDS.names, CHUNK_RECORDS):
        yield conform(pa.table(batch), RECORDS)
