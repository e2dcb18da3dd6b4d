"""A table's Parquet files, and writing them from Arrow.

Rows that Python already holds would otherwise cross into the JVM one value at a time, which costs more than parsing.
"""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from deltalake.transaction import AddAction

from matchlake.lake.location import Location

# Of rows in memory; a file is some twenty times smaller.
MAX_BUFFERED_BYTES = 192 * 2**20


@dataclass(frozen=True)
class DataFile:
    """A file of a table, or one that is written and awaits its commit."""

    # Within the table's folder.
    path: str
    size: int
    partition: dict[str, str]
    # Delta's statistics, which a writer may leave out. `ranges` are the least and greatest of each numeric key column.
    rows: int | None
    null_counts: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, Sequence[int]] = field(default_factory=dict)
    # Which of its rows a deletion vector hides, as an opaque id.
    deletion_vector: str | None = None
    # When it was committed, in milliseconds since 1970.
    modified: int = 0

    def may_have(self, column: str) -> bool:
        """Whether any row may have a value in it."""
        return self.rows is None or self.null_counts.get(column) != self.rows

    def as_add_action(self) -> AddAction:
        statistics = {
            "numRecords": self.rows,
            "minValues": {name: low for name, (low, _) in self.ranges.items()},
            "maxValues": {name: high for name, (_, high) in self.ranges.items()},
            "nullCount": self.null_counts,
        }
        return AddAction(self.path, self.size, self.partition, int(time.time() * 1000), True, json.dumps(statistics))


def write_file(
    folder: Location, rows: pa.Table, key: Sequence[str] = (), partition: Mapping[str, str] | None = None
) -> DataFile:
    """Write one file, which no reader sees until it is committed. The rows do not have the partition's columns."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    file = folder / f"part-{uuid.uuid4()}.parquet"
    with file.create() as stream:
        pq.write_table(rows, stream, write_statistics=list(key), store_schema=False)
        size = stream.tell()
    ranges: dict[str, Sequence[int]] = {}
    for name in key:
        if name in rows.column_names and pa.types.is_integer(rows[name].type) and rows[name].null_count < len(rows):
            ranges[name] = (pc.min(rows[name]).as_py(), pc.max(rows[name]).as_py())
    null_counts = {name: _null_count(rows[name]) for name in rows.column_names}
    return DataFile(file.name, size, dict(partition or {}), len(rows), null_counts, ranges)


class FileWriter:
    """Gathers a task's rows, and writes them as a few large files for each partition."""

    def __init__(self, folder: Location, key: Sequence[str] = (), partition_columns: Sequence[str] = ()) -> None:
        self._folder, self._key, self._partition_columns = folder, key, partition_columns
        self._buffers: defaultdict[tuple[str, ...], list[pa.Table]] = defaultdict(list)
        self._buffered_bytes = 0
        self._files: list[DataFile] = []

    def add(self, rows: pa.Table, partition: Sequence[str] = ()) -> None:
        """Add rows of one partition, without its columns."""
        if len(rows):
            self._buffers[tuple(partition)].append(rows)
            self._buffered_bytes += rows.nbytes
        if self._buffered_bytes > MAX_BUFFERED_BYTES:
            self._flush()

    def close(self) -> list[DataFile]:
        self._flush()
        return self._files

    def _flush(self) -> None:
        for values, tables in self._buffers.items():
            partition = dict(zip(self._partition_columns, values, strict=True))
            self._files.append(write_file(self._folder, pa.concat_tables(tables), self._key, partition))
        self._buffers.clear()
        self._buffered_bytes = 0


def by_partition(rows: pa.Table, columns: Sequence[str]) -> Iterator[tuple[tuple[str, ...], pa.Table]]:
    """The values of each partition among the rows, and its rows without those columns."""
    import pyarrow.compute as pc

    if not columns:
        yield (), rows
        return
    for value in rows[columns[0]].unique():
        selected = rows.filter(pc.equal(rows[columns[0]], value)).drop_columns(columns[0])
        for other_values, partition in by_partition(selected, columns[1:]):
            yield (value.as_py(), *other_values), partition


def conform(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The rows with exactly these columns and types. Columns and struct fields that they lack are null."""
    columns = []
    for wanted in schema:
        if wanted.name not in rows.column_names:
            columns.append(pa.nulls(len(rows), wanted.type))
        elif rows[wanted.name].type == wanted.type:
            columns.append(rows[wanted.name])
        else:
            columns.append(rows[wanted.name].cast(wanted.type))
    return pa.Table.from_arrays(columns, schema.names)  # `pa.table` would import pandas.


def _null_count(column: pa.ChunkedArray) -> int | dict[str, Any]:
    """Delta counts the nulls of a struct field by field."""
    if not pa.types.is_struct(column.type):
        return column.null_count
    return {name: _null_count(child) for name, child in zip(column.type.names, column.flatten(), strict=True)}
