"""A user's Delta table as input files."""

import contextlib
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from matchlake.intake.files.sources import Source, WholeDeltaTable
from matchlake.lake.errors import DataRefused
from matchlake.lake.location import Location

UNKNOWN_VERSION = -1


def sources_of(folder: Location) -> list[Source]:
    """The files of the table's newest version, so that a later ingest reads only those that are new.

    With deletion vectors or column mapping the files do not tell the rows, and the table is read whole.
    """
    try:
        table = open_table(folder)
        actions = pa.table(table.get_add_actions(flatten=True))
    except DeltaError:
        return [
            WholeDeltaTable(folder, 0, UNKNOWN_VERSION)
        ]  # Its reader refuses it, so that it holds up no other file.
    partition_columns = table.metadata().partition_columns
    is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    vectors = [actions[name] for name in actions.column_names if name == "deletion_vector.cardinality"]
    has_vectors = any(column.null_count < len(actions) for column in vectors)
    is_clone = any(":/" in path or path.startswith("/") for path in actions["path"].to_pylist())
    if is_mapped or has_vectors or is_clone:
        return [WholeDeltaTable(folder, sum(actions["size_bytes"].to_pylist()), table.version())]

    sources = []
    used = ["path", "size_bytes", "modification_time", *(f"partition.{name}" for name in partition_columns)]
    for action in sorted(actions.select(used).to_pylist(), key=lambda action: action["path"]):
        values = {name: action[f"partition.{name}"] for name in partition_columns}
        partition = tuple((name, None if value is None else str(value)) for name, value in values.items())
        modified = action["modification_time"] * 10**6
        sources.append(Source(folder / unquote(action["path"]), action["size_bytes"], modified, partition))
    return sources


def open_table(folder: Location, version: int | None = None) -> DeltaTable:
    return DeltaTable(folder.delta_uri, version, folder.store.storage_options())


def scan(source: Source) -> pa.RecordBatchReader:
    """The rows of a table that is read whole."""
    with contextlib.suppress(DeltaError):
        if source.modified != UNKNOWN_VERSION:
            return pa.RecordBatchReader.from_stream(open_table(source.location, source.modified).scan())
    raise DataRefused(
        f"{source.location} is a Delta table that is damaged, or has a feature that only Spark reads; "
        "write its rows to Parquet, and ingest those"
    )
