"""Compaction and vacuum."""

import contextlib
import json
import logging
import time
from collections.abc import Iterator, Sequence

from matchlake.lake.derived import Derivation
from matchlake.lake.lake import Lake
from matchlake.lake.schema import Table, catalog

log = logging.getLogger(__name__)

# Delta's own safe minimum: a long query, or a writer that is not matchlake, may still need an older file.
LEAST_RETENTION_HOURS = 168
COMMITS_BETWEEN_COMPACTIONS = 25
SMALL_FILE_BYTES = 4 * 2**20
SETTINGS = {
    # Delta's default would rewrite every file below 1 GB, each time.
    "spark.databricks.delta.optimize.minFileSize": str(SMALL_FILE_BYTES),
    "spark.databricks.delta.optimize.maxFileSize": str(64 * 2**20),
    # Vacuum would list each table in 10,000 tasks.
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "8",
}


def stored_tables(lake: Lake) -> list[Table]:
    return [table for table in catalog().values() if not table.view and lake.version(table) >= 0]


def compact(lake: Lake, derivations: Sequence[Derivation], least_commits: int = 1) -> dict[str, int]:
    """Merge the small files of each table that has had so many commits since last time. Gives the files removed."""
    record = lake.root / "_derived" / "compacted.json"
    compacted = json.loads(record.read()) if record.exists() else {}
    due = [
        table for table in stored_tables(lake) if lake.version(table) - compacted.get(table.name, 0) >= least_commits
    ]
    if not due:
        return {}
    for derivation in derivations:
        derivation.refresh(lake)
    removed = {}
    with _settings(lake):
        for table in due:
            if _has_files_to_merge(lake, table):
                log.info("Compacting %s", table.name)
                metrics = lake.delta(table).optimize().executeCompaction().collect()[0].metrics
                removed[table.name] = metrics.numFilesRemoved - metrics.numFilesAdded
            compacted[table.name] = lake.version(table)
    for derivation in derivations:  # Compaction makes new versions of the same rows.
        derivation.mark_fresh(lake)
    record.write(json.dumps(compacted).encode())
    return removed


def vacuum(lake: Lake, hours: int) -> None:
    """Also removes the files that killed runs wrote and never committed."""
    with _settings(lake):
        for table in stored_tables(lake):
            files = [
                info
                for file, info in lake.folder(table).listing(recursive=True).items()
                if info.is_file and "/_delta_log/" not in file.path
            ]
            if any(time.time() - info.mtime.timestamp() > 3600 * hours for info in files):
                log.info("Vacuuming %s", table.name)
                lake.delta(table).vacuum(hours)


def _has_files_to_merge(lake: Lake, table: Table) -> bool:
    """Delta would take seconds to find that there are none."""
    small = [frozenset(file.partition.items()) for file in lake.files(table) if file.action["size"] < SMALL_FILE_BYTES]
    return len(set(small)) < len(small)


@contextlib.contextmanager
def _settings(lake: Lake) -> Iterator[None]:
    """For this step alone, and only where the user has set nothing."""
    conf = lake.spark.conf
    ours = [name for name in SETTINGS if conf.get(name, None) is None]
    for name in ours:
        conf.set(name, SETTINGS[name])
    try:
        yield
    finally:
        for name in ours:
            conf.unset(name)
