"""A lake as a folder: all that can be read of it without Spark, and without write access."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.location import Location
from matchlake.lake.plugins import PluginName, Plugins
from matchlake.lake.tables.files import conform
from matchlake.lake.tables.schema import Table, catalog
from matchlake.lake.tables.version import TableVersion

# The format that this code writes. `migrations` has the steps that lead to it.
FORMAT_VERSION = 6
MARKER = "_matchlake.json"
# All that jobs keep in a lake, beside its tables.
OWN_PATHS = (MARKER, "_derived", "_fetched", "_leases", "_lock", "_runs", "_scratch", "data_docs", "models")


class LakeFolder:
    def __init__(self, uri: "str | os.PathLike[str] | None" = None) -> None:
        # The user's own code, which some of its models may need.
        self.plugins = Plugins.of(None)
        self.root = Location.of(uri or os.environ.get("MATCHLAKE_LAKE") or "lake")
        self.marker = self.root / MARKER
        # What jobs note for their successors, beside the tables.
        self.notes = self.root / "_derived"
        self.format_version()

    @contextlib.contextmanager
    def with_plugins(self, given: PluginName | Sequence[PluginName] | None) -> Iterator[None]:
        """Further plugins, for one job."""
        before = self.plugins
        self.plugins = Plugins([*before.names, *Plugins.of(given or []).names])
        try:
            yield
        finally:
            self.plugins = before

    def count_tasks(self) -> tuple[int, int] | None:
        """The progress of the run under way: its tasks that are done, and all of them. None outside a run."""
        return None

    def format_version(self) -> int | None:
        """None before the first run. A newer format than this code knows is refused."""
        if not self.marker.exists():
            return None
        version = self.marker.read_note().get("format_version")
        if not isinstance(version, int):
            raise MatchlakeError(f'{self.marker} is damaged; restore it, or write {{"format_version": 1}} into it')
        if version > FORMAT_VERSION:
            raise MatchlakeError(
                f"{self.root} has lake format {version}, and this matchlake reads up to {FORMAT_VERSION}; "
                "upgrade matchlake"
            )
        return version

    def require_existing(self) -> None:
        """For commands that would otherwise answer a mistyped path with empty tables."""
        if not self.marker.exists():
            raise UsageError(f"there is no lake at {self.root}; check --lake, or start one with an ingest")

    def owns(self, path: str) -> bool:
        """Whether a path within the lake is matchlake's, and not something that the user keeps there."""
        own_paths = (*OWN_PATHS, *(table.path for table in catalog().values()))
        return any(f"{path}/".startswith(f"{own}/") for own in own_paths)

    def folder(self, table: Table) -> Location:
        return self.root / table.path

    def note_of(self, table: Table) -> Location:
        """Where a derived table's note says what it was last brought up to date with."""
        return self.notes / f"{table.name}.json"

    def open(self, table: Table) -> TableVersion:
        """The table's newest version, as it is stored."""
        stored = TableVersion.open(table, self.folder(table))
        # Only column mapping lets a user drop or rename a column. Elsewhere, a missing one is new to the definition.
        has_mapping = stored.properties.get("delta.columnMapping.mode", "none") != "none"
        if has_mapping and stored.missing_columns and self.format_version() == FORMAT_VERSION:
            raise MatchlakeError(
                f"{table.name} has lost its column {stored.missing_columns[0]}; rename it back, or add it again"
            )
        return stored

    def version(self, table: Table) -> int:
        """The table's newest Delta version, or -1 before its first commit."""
        return TableVersion.open(table, self.folder(table)).number

    def stored_tables(self) -> list[Table]:
        return [table for table in catalog().values() if not table.view and self.version(table) >= 0]

    def count(self, table: Table, not_null: str | None = None, **equal: Any) -> int:
        """How many rows have these values, and a value in the column `not_null`."""
        return self.open(table).count(equal, not_null)

    def read_arrow(self, table: Table, columns: Sequence[str] | None = None, **equal: Any) -> pa.Table:
        """The rows that have these values, on the driver: for small tables, or for few columns of a few rows."""
        schema = table.arrow_of(columns or table.columns)
        batches = [
            conform(pa.Table.from_batches([batch]), schema) for batch in self.open(table).batches(schema.names, equal)
        ]
        return pa.concat_tables(batches) if batches else pa.Table.from_batches([], schema)

    def read_records(self, table: Table) -> list[dict[str, Any]]:
        """A small table as dictionaries. It spares a quick command the imports that casting in `read_arrow` takes."""
        batches = self.open(table).batches(table.columns, {})
        return [dict.fromkeys(table.columns) | row for batch in batches for row in batch.to_pylist()]

    def require(self, table: Table, datasets: Sequence[str]) -> dict[str, int]:
        """Each dataset's count of rows. A dataset that has none is an error."""
        stored = self.open(table)
        counts = {dataset: stored.count({"dataset": dataset}) for dataset in datasets}
        for dataset, count in counts.items():
            if not count:
                known = ", ".join(sorted(stored.datasets() - {dataset})) or "none"
                raise UsageError(f"{table.name} has no dataset {dataset!r} (it has: {known}); ingest it first")
        return counts
