"""Compaction and vacuum."""

import logging
import time

from matchlake.lake.lake import Lake
from matchlake.lake.tables.schema import Table

log = logging.getLogger(__name__)

# Delta's own safe minimum: a long query, or a writer that is not matchlake, may still need an older file.
MIN_RETENTION_HOURS = 168
COMMITS_BETWEEN_COMPACTIONS = 25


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
        if before.files_to_merge():
            log.info("Compacting %s", table.name)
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
            lake.writer(table).vacuum(hours)


def _has_file_older_than(lake: Lake, table: Table, hours: int) -> bool:
    return any(
        info.is_file and "/_delta_log/" not in file.path and time.time() - info.mtime.timestamp() > 3600 * hours
        for file, info in lake.folder(table).listing(recursive=True).items()
    )
