"""From the paths that a user gave to input files."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import unquote

from pyarrow import fs

from matchlake.intake.files import delta_tables
from matchlake.intake.files.sources import ARCHIVE_KINDS, Source, natural_order
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import MARKER, LakeFolder
from matchlake.lake.location import Location

log = logging.getLogger(__name__)

# What macOS and Spark leave beside the data.
CLUTTER = ("__MACOSX", "_temporary", "_spark_metadata")
MAX_NAMES_SHOWN = 5
Listing = dict[Location, fs.FileInfo]


def one_file(path: str) -> Source:
    """The file at exactly this path."""
    location = Location.of_file(path)
    return source_of(location, location.info())


def source_of(location: Location, info: fs.FileInfo) -> Source:
    return Source(location, info.size, info.mtime_ns or 0, partition_of(location.path))


def find(paths: Sequence[str], kinds: Sequence[str], lake: LakeFolder, required: bool = True) -> list[Source]:
    """The files that these paths, folders and globs name: each once, in the order given, and never the lake's own.

    Of a folder, only archives and the files of these kinds are taken. Any file of a Delta table stands for the table.
    """
    kinds = [*kinds, *ARCHIVE_KINDS]
    is_table = cache(lambda folder: (folder / "_delta_log").exists())
    table_files = cache(delta_tables.sources_of)
    sources: dict[str, Source] = {}
    of_other_kinds, of_the_lake = [], []
    for path in paths:
        # Users keep inputs in a lake's folder too; those are taken only by a path that leads there outright.
        is_path_in_lake = _is_within(Location.of(path), lake.root)
        for source, is_named in _candidates(path, lake.root, required):
            real = _resolved(source.location)
            if _is_within(real, lake.root) and (not is_path_in_lake or _is_lakes_own(real, lake)):
                of_the_lake.append(source)
            elif table := _table_of(source, is_table):
                sources |= {file.name: file for file in table_files(table)}
            elif is_named or source.kind in kinds:
                sources.setdefault(str(real), source)
            elif source.size:
                of_other_kinds.append(source.name.rpartition("/")[2])

    extensions = ", ".join(f".{kind}" for kind in kinds)
    if of_other_kinds:
        names = ", ".join(of_other_kinds[:MAX_NAMES_SHOWN])
        log.info("Left out %d file(s) that do not end in %s: %s", len(of_other_kinds), extensions, names)
    if required and not sources:
        if of_the_lake:
            raise UsageError(f"{', '.join(paths)} leads only to the lake's own files; give the files to ingest")
        if table_files.cache_info().currsize:
            raise UsageError(f"{', '.join(paths)} is a Delta table with no rows")
        raise UsageError(f"{', '.join(paths)} holds no file that ends in {extensions}; name other files one by one")
    return list(sources.values())


def is_hidden(relative_path: str) -> bool:
    return any(name.startswith(".") or name in CLUTTER for name in relative_path.split("/"))


def partition_of(path: str) -> tuple[tuple[str, str | None], ...]:
    """The values in the names of a file's folders, such as `patch=7.35`."""
    partition: list[tuple[str, str | None]] = []
    for folder in reversed(path.split("/")[:-1]):
        name, is_partition, value = folder.partition("=")
        if not is_partition:
            break
        partition.append((unquote(name), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)))
    return tuple(partition)


def _candidates(path: str, lake_root: Location, required: bool) -> Iterator[tuple[Source, bool]]:
    """The files that a path leads to, and for each whether it was named or only lies in a named folder."""
    for location, info in _expand(path, lake_root, required).items():
        if info.is_file:
            yield source_of(location, info), True
            continue
        for file, file_info in _in_natural_order(_entries(location, True, lake_root)).items():
            if file_info.is_file:
                yield source_of(file, file_info), False


def _resolved(location: Location) -> Location:
    """The location with its links followed."""
    return Location.of(os.path.realpath(location.path)) if location.is_local else location


def _is_within(location: Location, folder: Location) -> bool:
    return any(location.spark_uri.startswith(f"{root.spark_uri}/") for root in (folder, _resolved(folder)))


def _is_lakes_own(real: Location, lake: LakeFolder) -> bool:
    return lake.owns(real.spark_uri.removeprefix(f"{_resolved(lake.root).spark_uri}/"))


def _table_of(source: Source, is_table: Callable[[Location], bool]) -> Location | None:
    """The Delta table that a file is part of, if any."""
    folder = source.location.parent
    if "/_delta_log/" in source.location.path:
        while folder.name != "_delta_log":
            folder = folder.parent
        return folder.parent
    if source.kind not in ("parquet", "bin"):
        return None
    # A table's files lie at its top, or under partitions' values, or under random prefixes of two letters.
    while not is_table(folder):
        if not re.fullmatch(r".+=.*|\w\w|_change_data", folder.name) or "/" not in folder.path:
            return None
        folder = folder.parent
    return folder


def _expand(path: str, lake_root: Location, required: bool) -> Listing:
    """The files and folders that a path names. One that exists is taken literally; any other is a glob."""
    location = Location.of(path)
    if location.exists():
        return {location: location.info()}
    # Climb to the folder where the glob begins.
    patterns: list[str] = []
    while re.search(r"[*?\[]", location.path) and not location.exists():
        patterns.insert(0, location.name)
        location = location.parent
    if not patterns:
        raise UsageError(f"no file matches {path}")

    matches = {location: location.info()}
    for pattern in patterns:
        matches = _matching_children(matches, pattern, lake_root)
    if required and not matches:
        raise UsageError(f"no file matches {path}")
    return _in_natural_order(matches)


def _matching_children(parents: Listing, pattern: str, lake_root: Location) -> Listing:
    """One level of a glob. `**` matches at any depth, and also the parent folders themselves."""
    folders = {folder: info for folder, info in parents.items() if not info.is_file}
    is_recursive = pattern == "**"
    matches = dict(folders) if is_recursive else {}
    for folder in folders:
        for child, info in _entries(folder, is_recursive, lake_root).items():
            if fnmatchcase(child.name, pattern):
                matches[child] = info
    return matches


def _entries(folder: Location, recursive: bool, lake_root: Location) -> Listing:
    """What a folder holds, but for hidden files and the contents of other lakes."""
    listing = _listing(folder, recursive)
    lakes = [file.parent for file in listing if file.name == MARKER]
    other_lakes = tuple(f"{root.path}/" for root in lakes if _resolved(root) != _resolved(lake_root))
    return {
        entry: info
        for entry, info in listing.items()
        if not entry.path.startswith(other_lakes) and not is_hidden(entry.path[len(folder.path) + 1 :])
    }


def _listing(folder: Location, recursive: bool, above: tuple[Location, ...] = ()) -> Listing:
    """A folder's entries. On a disk, a link may lead back to a folder above it, which is not entered again."""
    if not recursive or not folder.is_local:
        return folder.listing(recursive)
    if _resolved(folder) in above:
        return {}
    listing = folder.listing()
    for child, info in list(listing.items()):
        if info.type == fs.FileType.Directory:
            listing |= _listing(child, recursive, (*above, _resolved(folder)))
    return listing


def _in_natural_order(listing: Listing) -> Listing:
    return dict(sorted(listing.items(), key=lambda entry: natural_order(entry[0].path)))
