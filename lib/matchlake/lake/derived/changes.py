"""What was done to a table's rows since one of its versions. It is told from the log alone."""

from dataclasses import dataclass, field
from typing import Any

from deltalake.exceptions import DeltaError

from matchlake.lake.run_ids import is_run_id
from matchlake.lake.tables.files import DataFile
from matchlake.lake.tables.version import TableVersion

# Delta's operations that leave every row as it was.
ROW_PRESERVING = {
    "OPTIMIZE",
    "REORG",
    "VACUUM START",
    "VACUUM END",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPGRADE PROTOCOL",
    "ROW TRACKING BACKFILL",
    "ADD COLUMN",
    "ADD COLUMNS",
    "CHANGE COLUMN",
    "ADD CONSTRAINT",
    "DROP CONSTRAINT",
}
UNKNOWN_OPERATION = "UNKNOWN"


@dataclass(frozen=True)
class Changes:
    # The datasets whose files differ.
    datasets: set[str] = field(default_factory=set)
    # Delta's names for the operations that may have changed or removed rows. A job's appends and fills are not edits.
    edits: set[str] = field(default_factory=set)
    added_files: list[DataFile] = field(default_factory=list)
    removed_files: list[DataFile] = field(default_factory=list)
    # If not, anything may have happened to any dataset.
    is_known: bool = True

    def added_to(self, dataset: str) -> list[DataFile]:
        return [file for file in self.added_files if file.partition["dataset"] == dataset]


UNCHANGED = Changes()
UNKNOWN = Changes(edits={UNKNOWN_OPERATION}, is_known=False)


def changes_since(now: TableVersion, number: int | None) -> Changes:
    """Compare the table's files with those of an earlier version. Its history tells who made the difference."""
    if number == now.number:
        return UNCHANGED
    if number is None or number > now.number:
        return UNKNOWN
    commits = _commits_since(now, number)
    if commits == []:
        return UNCHANGED
    try:
        earlier = TableVersion.open(now.table, now.folder, number)
        before = {(file.path, file.deletion_vector): file for file in earlier.files}
    except DeltaError:  # Delta has cleaned that part of the log away.
        return UNKNOWN
    if "dataset" not in earlier.partition_columns or "dataset" not in now.partition_columns:
        return UNKNOWN
    after = {(file.path, file.deletion_vector): file for file in now.files}
    added = [file for identity, file in after.items() if identity not in before]
    removed = [file for identity, file in before.items() if identity not in after]
    if commits is not None:
        edits = {commit.get("operation", UNKNOWN_OPERATION) for commit in commits if not _is_append_or_fill(commit)}
    elif removed or any("/" in file.path for file in added):  # Jobs add files at the top, and Spark in folders.
        edits = {UNKNOWN_OPERATION}
    else:
        edits = set()
    return Changes({file.partition["dataset"] for file in added + removed}, edits, added, removed)


def _commits_since(now: TableVersion, number: int) -> list[dict[str, Any]] | None:
    """The later commits that may have changed rows; None if the history is not to be had.

    delta-rs gives none for a table whose path has a `#` or a `?`.
    """
    commits = list(now.delta.history(now.number - number)) if now.delta else []
    if len(commits) < now.number - number:
        return None
    return [commit for commit in commits if commit.get("operation") not in ROW_PRESERVING]


def _is_append_or_fill(commit: dict[str, Any]) -> bool:
    return is_run_id(commit.get("userMetadata")) and commit.get("operation") != "DELETE"
