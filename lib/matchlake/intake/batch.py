"""A staged batch: parsed, judged and written, but not yet part of any table."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake.files.sources import Source, natural_order
from matchlake.intake.format import Format
from matchlake.intake.records import RECORDS
from matchlake.intake.request import Request
from matchlake.intake.staging import REJECTS
from matchlake.intake.tally import Tally
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.spark.frames import spark_schema
from matchlake.lake.tables.batches import FILE, ROW, write_on_executors
from matchlake.lake.tables.conditions import Between
from matchlake.lake.tables.files import DataFile, write_file
from matchlake.lake.tables.reader import read_files, scan_files

# The columns that identify a staged row. Its place in its source does not: one position may hold several records.
STAGED_AT = ["staged_file", "staged_row"]
MAX_BROADCAST_IDS = 1_000_000
FEW_FILES = 8


@dataclass(frozen=True)
class Batch:
    lake: Lake
    format: Format
    request: Request
    tally: Tally
    edited_rows: DataFrame | None = None
    edited_rejects: DataFrame | None = None

    @property
    def dataset(self) -> str:
        return self.request.dataset

    @property
    def file_names(self) -> list[str]:
        """The files that were read, in order, with an archive's files in its place."""
        return [name for source in self.request.sources for name in self.names_within(source)]

    def names_within(self, source: Source) -> list[str]:
        return sorted(self.tally.members.get(source.name) or [source.name], key=natural_order)

    @property
    def table_folder(self) -> Location:
        return self.lake.folder(self.format.table)

    @property
    def is_edited(self) -> bool:
        return self.edited_rows is not None

    @cached_property
    def rows(self) -> DataFrame:
        """The valid rows: the table's columns, and STAGED_AT."""
        if self.edited_rows is not None:
            return self.edited_rows
        address = [F.col("_metadata.file_name").alias("staged_file"), F.col("_metadata.row_index").alias("staged_row")]
        schema = spark_schema(self.format.table.delta)
        return read_files(self.lake.spark, self.table_folder, self.tally.row_files, schema, address)

    @cached_property
    def rejects(self) -> DataFrame:
        if self.edited_rejects is not None:
            return self.edited_rejects
        schema = spark_schema(deltalake.Schema.from_arrow(REJECTS))
        return read_files(self.lake.spark, self.lake.scratch, self.tally.reject_files, schema)

    @cached_property
    def parts(self) -> DataFrame:
        """The parts of records that were read, as RECORDS."""
        schema = spark_schema(deltalake.Schema.from_arrow(RECORDS))
        return read_files(self.lake.spark, self.lake.scratch, self.tally.part_files, schema)

    @property
    def side_rows(self) -> DataFrame:
        """The rows for the format's side table, with no value for `dataset`."""
        assert self.format.side_table
        schema = spark_schema(self.format.side_table.delta)
        return read_files(self.lake.spark, self.lake.scratch, self.tally.side_files, schema)

    def edited(self, rows: DataFrame, rejects: DataFrame | None = None) -> "Batch":
        """The batch with fewer rows, other ids, or values filled in. Content cannot be edited."""
        return replace(self, edited_rows=rows, edited_rejects=self.edited_rejects if rejects is None else rejects)

    @cached_property
    def id_span(self) -> Between:
        """The range of its rows' ids; an empty one if it has none."""
        if self.is_edited:
            low, high = self.rows.agg(F.min(self.format.id), F.max(self.format.id)).collect()[0]
            return Between(1, 0) if low is None else Between(low, high)
        ranges = self.tally.id_ranges
        return Between(min((low for low, _ in ranges), default=1), max((high for _, high in ranges), default=0))

    @property
    def ids(self) -> DataFrame:
        return self.broadcast_if_small(self.rows.select(self.format.id))

    def broadcast_if_small(self, keys: DataFrame) -> DataFrame:
        """For keys that come from the batch: a join with them then shuffles no stored row."""
        records = self.tally.valid_rows + sum(file.rows or 0 for file in self.tally.part_files)
        return F.broadcast(keys) if records <= MAX_BROADCAST_IDS else keys

    def stored_files_nearby(self) -> list[DataFile]:
        return self.lake.open(self.format.table).files_in(self._nearby)

    def stored_rows_nearby(self) -> DataFrame:
        """The dataset's stored rows that may have the same key as a row of the batch."""
        return self.lake.scan(self.format.table, **self._nearby)

    def stored_rows_with_its_ids(self) -> DataFrame:
        """Hashed ids lie in every file's range. Among many files, those that have them are first found by id alone."""
        stored, files, key = self.lake.open(self.format.table), self.stored_files_nearby(), self.format.id
        if len(files) <= FEW_FILES or not stored.is_plain():
            return self.stored_rows_nearby().join(self.ids, key, "left_semi")
        found = scan_files(self.lake.spark, stored, files).join(self.ids, key, "left_semi").select(FILE).distinct()
        paths = {unquote(row[FILE]) for row in found.collect()}
        rows = scan_files(self.lake.spark, stored, [file for file in files if file.path in paths])
        return rows.drop(FILE, ROW).join(self.ids, key, "left_semi")

    @property
    def _nearby(self) -> dict[str, Any]:
        return {"dataset": self.dataset, self.format.id: self.id_span}

    def append_to_table(self) -> None:
        files = self._rewritten_files() if self.is_edited else self.tally.row_files
        self.lake.writer(self.format.table).append_files(files)
        if self.is_edited:
            self.discard()

    def discard(self) -> None:
        """Delete the staged files."""
        for file in self.tally.row_files:
            (self.table_folder / file.path).delete()

    @contextlib.contextmanager
    def discarded_on_error(self) -> Iterator[None]:
        """For steps before the commit."""
        try:
            yield
        except MatchlakeError:
            self.discard()
            raise

    def _rewritten_files(self) -> list[DataFile]:
        """Apply the edits file by file, so that only the edited columns pass through the JVM."""
        folder, key, partition = self.table_folder, self.format.table.key, {"dataset": self.dataset}

        def rewrite(batches: Iterable[pa.RecordBatch]) -> Iterator[DataFile]:
            for batch in batches:
                for name, edits in zip(batch["staged_file"].to_pylist(), batch["edits"], strict=True):
                    rows = _with_edits(folder / name, pa.Table.from_struct_array(edits.values))
                    yield write_file(folder, rows, key, partition)

        tasks = min(len(self.tally.row_files), 4 * self.lake.spark.sparkContext.defaultParallelism) or 1
        edits = F.collect_list(F.struct("staged_row", self.format.id, *self.format.fillable)).alias("edits")
        by_file = self.rows.repartition(tasks, "staged_file").groupBy("staged_file").agg(edits)
        return write_on_executors(by_file, rewrite)


def _with_edits(file: Location, edits: pa.Table) -> pa.Table:
    """The file's rows that the edits name, with the edits' values in place of their own."""
    edits = edits.sort_by("staged_row")
    rows = pq.ParquetFile(pa.BufferReader(file.read())).read().take(edits["staged_row"])
    return pa.table({name: edits[name] if name in edits.column_names else rows[name] for name in rows.column_names})
