"""Gives Python workers many columns of a table without passing them through the JVM.

Spark chooses the rows, from the few columns that this takes, and hands on each row's address: its file and its index
there. The worker then reads the other columns from the Parquet file, several times faster than the JVM converts them.
Rows that have no address take Spark's usual way, so callers need not know which they hold.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.lake.location import Location
from matchlake.lake.tables.files import DataFile
from matchlake.lake.tables.schema import Table

FILE = "_file"
ROW = "_row"
BATCH_ROWS = 32_768
Batches = Iterable[pa.RecordBatch]


def address_columns(table: Table, folder: Location) -> list[Column]:
    """The columns that give each row's address, to select from a table's files."""
    path = F.substring_index("_metadata.file_path", f"/{table.path}/", -1)
    return [path.alias(FILE, metadata={"folder": folder.uri}), F.col("_metadata.row_index").alias(ROW)]


def regroup(rows: DataFrame, keep: Sequence[str]) -> DataFrame:
    """Prepare rows for `map_batches` after a join, which scatters a file's rows over tasks that would each read it.

    Columns other than `keep` may be dropped, since the workers can read them from the files.
    """
    if FILE not in rows.columns:
        return rows
    tasks = 4 * rows.sparkSession.sparkContext.defaultParallelism
    return rows.select(*keep, FILE, ROW).repartition(tasks, FILE).sortWithinPartitions(FILE)


def map_batches(
    rows: DataFrame,
    stored: Sequence[str],
    computed: Sequence[Column | str],
    function: Callable[[Batches], Iterator[pa.RecordBatch]],
    schema: str,
) -> DataFrame:
    """`mapInArrow` over two sets of columns: `stored` ones, as they are in the table, and ones that Spark computes."""
    if FILE not in rows.columns:
        return rows.select(*computed, *stored).mapInArrow(function, schema)
    folder = Location.of(rows.schema[FILE].metadata["folder"])

    def with_stored_columns(batches: Batches) -> Iterator[pa.RecordBatch]:
        for path, chosen in _by_file(batches):
            yield from _read_chosen(folder / unquote(path), stored, chosen)

    addressed = rows.select(FILE, ROW, *computed)
    return addressed.mapInArrow(lambda batches: function(with_stored_columns(batches)), schema)


def write_on_executors(rows: DataFrame, write: Callable[[Batches], Iterable[DataFile]]) -> list[DataFile]:
    """Hand each task's rows to `write`, and collect the files that it wrote."""

    def describe_files(batches: Batches) -> Iterator[pa.RecordBatch]:
        for file in write(batches):
            yield pa.record_batch({"file": [json.dumps(asdict(file))]})

    return [DataFile(**json.loads(row.file)) for row in rows.mapInArrow(describe_files, "file string").collect()]


def read_file(location: Location, columns: Sequence[str], batch_rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
    """These columns of a Parquet file, in order and a little at a time."""
    with location.filesystem.open_input_file(location.path) as stream:
        metadata = pq.read_metadata(stream)
        # A list of texts repeats a few names, which need not be spelt out for each row.
        lists = [column.path for column in metadata.schema if column.path.partition(".")[2] == "list.element"]
        file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=lists, pre_buffer=not location.is_local)
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(batch_rows, [group], columns, use_threads=False):
                schema = pa.schema(_without_views(field) for field in batch.schema)
                yield batch if schema == batch.schema else batch.cast(schema)


def _without_views(field: pa.Field) -> pa.Field:
    """delta-rs marks the texts and bytes of the files that it rewrites as views, which Arrow cannot yet filter."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct([_without_views(child) for child in field.type]))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_without_views(field.type.value_field)))
    plain_types = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    return field.with_type(plain_types.get(field.type, field.type))


def _by_file(batches: Batches) -> Iterator[tuple[str, pa.Table]]:
    """Each stretch of rows that come from one file, with that file's path."""
    current_path = ""
    stretch: list[pa.RecordBatch] = []
    for batch in batches:
        paths = pc.run_end_encode(batch[FILE])
        ends = paths.run_ends.to_pylist()
        for path, start, end in zip(paths.values.to_pylist(), [0, *ends], ends, strict=False):
            if stretch and path != current_path:
                yield current_path, pa.Table.from_batches(stretch)
                stretch = []
            current_path = path
            stretch.append(batch.drop_columns(FILE)[start:end])
    if stretch:
        yield current_path, pa.Table.from_batches(stretch)


def _read_chosen(location: Location, columns: Sequence[str], chosen: pa.Table) -> Iterator[pa.RecordBatch]:
    """The chosen rows, each with its own columns and those read from the file."""
    (in_order,) = chosen.sort_by(ROW).combine_chunks().to_batches()
    indices, computed = in_order[ROW].to_numpy(), in_order.drop_columns(ROW)
    batch_start = 0
    for batch in read_file(location, columns):
        first, last = np.searchsorted(indices, [batch_start, batch_start + len(batch)])
        in_batch = indices[first:last] - batch_start
        batch_start += len(batch)
        if len(in_batch):
            is_whole = np.array_equal(in_batch, np.arange(len(batch)))
            stored = batch if is_whole else batch.take(in_batch)
            own = computed[first:last]
            yield pa.record_batch([*own.columns, *stored.columns], [*own.column_names, *stored.column_names])
        if last == len(indices):
            return
