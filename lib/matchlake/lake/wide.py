"""Gives Python workers many columns of a table without passing them through the JVM.

Spark chooses the rows, from the few columns that this takes, and hands on each row's place. The worker then reads the
other columns from the Parquet file itself, several times faster than the JVM could convert them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.lake.location import Location
from matchlake.lake.schema import Table

FILE, ROW = PLACE = ("_file", "_row")
BATCH_ROWS = 32_768
Batches = Iterable[pa.RecordBatch]


def place(table: Table, folder: Location) -> list[Column]:
    """Columns to select from a table's files."""
    path = F.substring_index("_metadata.file_path", f"/{table.name.replace('.', '/')}/", -1)
    return [path.alias(FILE, metadata={"folder": folder.uri}), F.col("_metadata.row_index").alias(ROW)]


def by_file(rows: DataFrame) -> DataFrame:
    """For after a join, which scatters a file's rows over tasks that would each read it."""
    return rows.repartition(4 * rows.sparkSession.sparkContext.defaultParallelism, FILE).sortWithinPartitions(FILE)


def map_batches(
    rows: DataFrame,
    stored: Sequence[str],
    computed: Sequence[Column | str],
    function: Callable[[Batches], Batches],
    schema: str,
) -> DataFrame:
    """`mapInArrow` over these columns. If the rows have their place, `stored` ones come as they are in the table."""
    if FILE not in rows.columns:
        return rows.select(*computed, *stored).mapInArrow(function, schema)
    folder = Location.of(rows.schema[FILE].metadata["folder"])

    def widened(batches: Batches) -> Iterator[pa.RecordBatch]:
        for path, chosen in _runs(batches):
            yield from _read(folder / unquote(path), stored, chosen)

    return rows.select(*PLACE, *computed).mapInArrow(lambda batches: function(widened(batches)), schema)


def _runs(batches: Batches) -> Iterator[tuple[str, pa.Table]]:
    """Each stretch of rows that come from one file."""
    current = ""
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        paths = pc.run_end_encode(batch[FILE])
        ends = paths.run_ends.to_pylist()
        for path, start, end in zip(paths.values.to_pylist(), [0, *ends], ends, strict=False):
            if pending and path != current:
                yield current, pa.Table.from_batches(pending)
                pending = []
            current = path
            pending.append(batch.drop_columns(FILE)[start:end])
    if pending:
        yield current, pa.Table.from_batches(pending)


def _read(location: Location, names: Sequence[str], chosen: pa.Table) -> Iterator[pa.RecordBatch]:
    (narrow,) = chosen.sort_by(ROW).combine_chunks().to_batches()
    wanted, start = narrow[ROW].to_numpy(), 0
    with location.filesystem.open_input_file(location.path) as stream:
        metadata = pq.read_metadata(stream)
        # Lists of text repeat a few names, which need not be spelt out for each row.
        lists = [column.path for column in metadata.schema if column.max_repetition_level]
        file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=lists, pre_buffer=not location.is_local)
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(BATCH_ROWS, [group], names, use_threads=False):
                first, last = np.searchsorted(wanted, [start, start + len(batch)])
                rows = wanted[first:last] - start
                start += len(batch)
                if len(rows):
                    own = narrow.drop_columns(ROW)[first:last]
                    read = batch if np.array_equal(rows, np.arange(len(batch))) else batch.take(rows)
                    yield pa.record_batch([*own.columns, *read.columns], [*own.column_names, *read.column_names])
                if last == len(wanted):
                    return
