"""One version of a Delta table, as delta-rs reads it from the log. Nothing here needs a JVM."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from urllib.parse import unquote

import deltalake
import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import Location
from matchlake.lake.tables.conditions import Between, allowed_values, as_sql
from matchlake.lake.tables.files import DataFile
from matchlake.lake.tables.schema import Table, leaf_types

NO_VERSION = -1
SMALL_FILE_BYTES = 4 * 2**20
# To rewrite is to update or delete rows.
Access = Literal["read", "append", "rewrite"]


class NeedsSpark(MatchlakeError):
    """The table has a feature that only Delta's own reader knows."""


@dataclass(frozen=True)
class TableVersion:
    """Before its first commit, a table is empty and has the columns of its definition."""

    table: Table
    folder: Location
    delta: DeltaTable | None

    @classmethod
    def open(cls, table: Table, folder: Location, number: int | None = None) -> "TableVersion":
        """The version with this number; by default the newest."""
        if number == NO_VERSION:
            return cls(table, folder, None)
        try:
            return cls(table, folder, DeltaTable(folder.delta_uri, number, folder.store.storage_options()))
        except TableNotFoundError:
            # delta-rs says the same of a folder that it may not read; the listing then raises.
            if any(file.name.endswith(".json") for file in (folder / "_delta_log").listing()):
                return cls(table, folder, DeltaTable(folder.delta_uri, number, folder.store.storage_options()))
            return cls(table, folder, None)

    @property
    def exists(self) -> bool:
        return self.delta is not None

    @property
    def number(self) -> int:
        return self.delta.version() if self.delta else NO_VERSION

    @property
    def id(self) -> str | None:
        """It tells this table from another that has taken its place."""
        return str(self.delta.metadata().id) if self.delta else None

    def written_at_if_newest(self) -> int | None:
        """When its commit was written; None once that is gone, or has a successor. It takes no listing."""
        own, following = (self.folder / f"_delta_log/{number:020}.json" for number in (self.number, self.number + 1))
        return own.info().mtime_ns if self.exists and not following.exists() else None

    @cached_property
    def schema(self) -> deltalake.Schema:
        """With any columns that the user has added."""
        return self.delta.schema() if self.delta else self.table.delta

    @cached_property
    def arrow_schema(self) -> pa.Schema:
        return pa.schema(self.schema.to_arrow())

    @cached_property
    def properties(self) -> dict[str, str]:
        return self.delta.metadata().configuration if self.delta else {}

    @cached_property
    def partition_columns(self) -> list[str]:
        return self.delta.metadata().partition_columns if self.delta else self.table.partition

    @property
    def constraints(self) -> dict[str, str]:
        """Each CHECK constraint's expression, by its name."""
        prefix = "delta.constraints."
        return {name.removeprefix(prefix): sql for name, sql in self.properties.items() if name.startswith(prefix)}

    @property
    def is_append_only(self) -> bool:
        return self.properties.get("delta.appendOnly", "false").lower() == "true"

    @cached_property
    def missing_columns(self) -> list[str]:
        """The columns and struct fields that the definition has, and the stored table lacks."""
        stored = leaf_types(self.arrow_schema)
        return [path for path in leaf_types(self.table.arrow) if path not in stored]

    def is_plain(self, access: Access = "read") -> bool:
        """Whether this access without Spark's Delta gives what Delta's own reader or writer would.

        Every short cut depends on this one decision. Each kind of access needs all that the one before it does.
        """
        if not self.delta:
            return True
        protocol, stored_types = self.delta.protocol(), leaf_types(self.arrow_schema)
        can_read = (
            protocol.min_reader_version == 1  # No deletion vectors, column mapping or the like.
            and self.partition_columns == self.table.partition
            and all(stored_types.get(path, kind) == kind for path, kind in leaf_types(self.table.arrow).items())
            and not any(":/" in file.path or file.path.startswith("/") for file in self.files)  # A shallow clone's.
        )
        if access == "read":
            return can_read
        schema = self.schema.to_json()
        can_append = (
            can_read
            and protocol.min_writer_version <= 2  # No constraints, row tracking, change feed or generated columns.
            and '"nullable":false' not in schema
            and '"delta.invariants"' not in schema
        )
        if access == "append":
            return can_append
        return (
            can_append
            and not self.is_append_only
            # delta-rs fails to rewrite a table in such a folder.
            and not re.search(r"[\[\]|]", self.folder.uri)
            # It escapes other characters differently from Spark, so its `remove` would miss the file that Spark added.
            and all(re.fullmatch(r"[\w ./=-]+", file.path, re.ASCII) for file in self.files)
        )

    @cached_property
    def files(self) -> list[DataFile]:
        if not self.delta:
            return []
        actions = pa.table(self.delta.get_add_actions(flatten=True))
        # Of the many statistics, only these are of use.
        unused = [
            name
            for name in actions.column_names
            if name.startswith(("min.", "max.")) and name.partition(".")[2] not in self.table.numeric_key
        ]
        files = [self._data_file(action) for action in actions.drop_columns(unused).to_pylist()]
        return sorted(files, key=lambda file: file.path)

    def files_in(self, equal: Mapping[str, Any]) -> list[DataFile]:
        """The files that may hold rows with these values, by their partitions and the ranges of their keys."""
        allowed = {name: allowed_values(value) for name, value in equal.items() if name in self.partition_columns}
        files = [file for file in self.files if all(file.partition[name] in allowed[name] for name in allowed)]
        for name, wanted in equal.items():
            if isinstance(wanted, Between):
                files = [file for file in files if name not in file.ranges or wanted.overlaps(*file.ranges[name])]
        return files

    def files_to_merge(self) -> list[DataFile]:
        """The small files that share their partition with another."""
        small = [file for file in self.files if file.size < SMALL_FILE_BYTES]
        counts = Counter(tuple(file.partition.values()) for file in small)
        return [file for file in small if counts[tuple(file.partition.values())] > 1]

    def datasets(self) -> set[str]:
        """The names of the datasets that have a file in the table."""
        if "dataset" in self.partition_columns:
            names = {file.partition["dataset"] for file in self.files}
        else:
            names = {name for batch in self.batches(["dataset"], {}) for name in batch["dataset"].unique().to_pylist()}
        return {name for name in names if name is not None}

    def count(self, equal: Mapping[str, Any], not_null: str | None = None) -> int:
        """How many rows have these values, and one in the column `not_null`. Statistics answer where they can."""
        if set(equal) <= set(self.partition_columns):
            counts = [_count_by_statistics(file, not_null) for file in self.files_in(equal)]
            if None not in counts:
                return sum(count or 0 for count in counts)
        if not_null and not_null not in self.arrow_schema.names:
            return 0
        column = not_null or self.table.key[-1]
        batches = self.batches([column], equal)
        return sum(len(batch) - (batch[column].null_count if not_null else 0) for batch in batches)

    def batches(self, columns: Sequence[str], equal: Mapping[str, Any]) -> Iterator[pa.RecordBatch]:
        """The rows with these values, read by delta-rs on the driver: those of these columns that are stored."""
        if not self.delta:
            return
        stored = [name for name in columns if name in self.arrow_schema.names]
        try:
            scan = self.delta.scan(stored, as_sql(equal) if equal else None)
        except DeltaError as error:
            if "Unsupported table features" not in str(error):
                raise
            raise NeedsSpark(f"this command reads {self.table.name} without Spark, and cannot: {error}") from error
        yield from pa.RecordBatchReader.from_stream(scan)

    def _data_file(self, action: dict[str, Any]) -> DataFile:
        hidden_rows, rows = action.get("deletion_vector.cardinality"), action.get("num_records")
        null_counts = {name: action.get(f"null_count.{name}") for name in self.table.columns}
        deletion_vector = None
        if hidden_rows is not None:
            deletion_vector = f"{action['deletion_vector.pathOrInlineDv']}@{action['deletion_vector.offset']}"
            rows = None if rows is None else rows - hidden_rows
            null_counts = {}  # They count the hidden rows too.
        ranges = {name: (action.get(f"min.{name}"), action.get(f"max.{name}")) for name in self.table.numeric_key}
        return DataFile(
            path=unquote(action["path"]),
            size=action["size_bytes"],
            partition={name: action[f"partition.{name}"] for name in self.partition_columns},
            rows=rows,
            null_counts=null_counts,
            ranges={name: (low, high) for name, (low, high) in ranges.items() if low is not None and high is not None},
            deletion_vector=deletion_vector,
            modified=action["modification_time"],
        )


def _count_by_statistics(file: DataFile, not_null: str | None) -> int | None:
    nulls = file.null_counts.get(not_null) if not_null else 0
    return None if file.rows is None or nulls is None else file.rows - nulls


def as_note(versions: Iterable[TableVersion]) -> dict[str, Any]:
    """By name, the id and version of each of the tables that exists."""
    return {stored.table.name: [stored.id, stored.number] for stored in versions if stored.exists}
