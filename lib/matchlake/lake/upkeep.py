"""Compaction and vacuum."""

import logging
import time
from collections import Counter

from matchlake.lake.lake import Lake
from matchlake.lake.spark.session import temporary_defaults
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.version import TableVersion

log = logging.getLogger(__name__)

# Delta's own safe minimum: a long query, or a writer that is not matchlake, may still need an older file.
MIN_RETENTION_HOURS = 168
COMMITS_BETWEEN_COMPACTIONS = 25
SMALL_FILE_BYTES = 4 * 2**20
SETTINGS = {
    # Delta's default would rewrite every file below 1 GB, each time.
    "spark.databricks.delta.optimize.minFileSize": str(SMALL_FILE_BYTES),
    "spark.databricks.delta.optimize.maxFileSize": str(64 * 2**20),
    # Vacuum would list each table in 10,000 tasks.
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "8",
}


def compact(lake: Lake, min_commits: int = 1) -> dict[str, int]:
    """Merge the small files of each table that has had so many commits since last time.

    Gives the number of files by which each table shrank.
    """
    note = lake.notes / "compacted.json"
    compacted_at = note.read_note()
    fewer_files = {}
    for table in lake.stored_tables():
        before = lake.open(table)
        if before.number - compacted_at.get(table.name, 0) < min_commits:
            continue
        if _has_files_to_merge(before):
            log.info("Compacting %s", table.name)
            with temporary_defaults(lake.spark, SETTINGS):
                lake.writer(table).optimize()
            fewer_files[table.name] = len(before.files) - len(lake.open(table).files)
        compacted_at[table.name] = lake.version(table)
        note.write_note(compacted_at)
    return fewer_files


def vacuum(lake: Lake, hours: int) -> None:
    """Delete the files that no version of the last so many hours needs, and those that were never committed."""
    for table in lake.stored_tables():
        if _has_file_older_than(lake, table, hours):
            log.info("Vacuuming %s", table.name)
            with temporary_defaults(lake.spark, SETTINGS):
                lake.writer(table).vacuum(hours)


def _has_files_to_merge(stored: TableVersion) -> bool:
    """Delta would take seconds to find that there are none."""
    small_files = Counter(tuple(file.partition.values()) for file in stored.files if file.size < SMALL_FILE_BYTES)
    return any(count > 1 for count in small_files.values())


def _has_file_older_than(lake: Lake, table: Table, hours: int) -> bool:
    return any(
        info.is_file and "/_delta_log/" not in file.path and time.time() - info.mtime.timestamp() > 3600 * hours
        for file, info in lake.folder(table).listing(recursive=True).items()
    )
