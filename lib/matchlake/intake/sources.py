"""From the paths that a user gave to input files, and from those files to evenly sized tasks."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import pyarrow as pa
from pyarrow import fs

from matchlake.lake.errors import UsageError
from matchlake.lake.location import Location

log = logging.getLogger(__name__)

COMPRESSIONS = {"gz": "gzip", "bz2": "bz2"}
JSON_KINDS = ("json", "jsonl", "ndjson")
MIB = 2**20
TASKS_PER_SLOT = 4
MIN_TASK_BYTES = 8 * MIB
MAX_TASK_BYTES = 256 * MIB
# Opening a file takes as long as reading this many bytes.
OPEN_COST_BYTES = 65536
ASSUMED_COMPRESSION_RATIO = 30
Listing = dict[Location, fs.FileInfo]


@dataclass(frozen=True)
class Source:
    """An input file."""

    location: Location
    size: int
    modified: int

    @property
    def name(self) -> str:
        return str(self.location)

    @property
    def compression(self) -> str | None:
        extension = self.name.lower().split(".")[-1]
        return COMPRESSIONS.get(extension)

    @property
    def kind(self) -> str:
        """The extension, not counting that of the compression: `json` for `games.json.gz`."""
        parts = self.name.lower().split(".")
        return parts[-2] if self.compression else parts[-1]

    def open(self) -> pa.NativeFile:
        """A stream of the decompressed content. Only that of an uncompressed file can seek."""
        if self.compression and not self.size:
            raise OSError("the archive is empty")
        if self.compression:
            return self.location.filesystem.open_input_stream(self.location.path, self.compression)
        return self.location.filesystem.open_input_file(self.location.path)


@dataclass(frozen=True)
class FileSplit:
    """An input split, as in Hadoop: the lines of a file that begin within a range of bytes. By default, all of them."""

    source: Source
    start: int = 0
    end: float = math.inf

    @property
    def is_whole_file(self) -> bool:
        return self.start == 0 and self.end == math.inf

    @property
    def cost(self) -> float:
        """About how much work it is to read, in bytes of text."""
        size = min(self.end, self.source.size) - self.start
        if self.source.compression:
            size *= ASSUMED_COMPRESSION_RATIO
        return OPEN_COST_BYTES + size


def one_file(path: str) -> Source:
    """The file at exactly this path."""
    location = Location.of_file(path)
    return _source(location, location.info())


def find(paths: Sequence[str], kinds: Sequence[str], lake: Location, required: bool = True) -> list[Source]:
    """The files that these paths, folders and globs name: each once, in the order given.

    Of a folder, only the files of these kinds are taken, and never the lake's own.
    """
    sources: dict[str, Source] = {}
    ignored = []
    for path in paths:
        for location, info in _expand(path, required).items():
            if info.is_file:
                sources.setdefault(str(location), _source(location, info))
                continue
            for source in _files_under(location, lake):
                if source.kind in kinds:
                    sources.setdefault(source.name, source)
                elif source.size:
                    ignored.append(source.location.name)
    extensions = ", ".join(f".{kind}" for kind in kinds)
    if ignored:
        log.info("Left out %d file(s) that do not end in %s: %s", len(ignored), extensions, ", ".join(ignored[:5]))
    if required and not sources:
        raise UsageError(f"{', '.join(paths)} holds no file that ends in {extensions}; name other files one by one")
    return list(sources.values())


def plan_tasks(sources: Sequence[Source], parallelism: int) -> list[list[FileSplit]]:
    """The splits that each task reads. Large JSON files are split, and small files share a task."""
    total_cost = sum(FileSplit(source).cost for source in sources)
    even_share = int(total_cost / (TASKS_PER_SLOT * parallelism))
    task_bytes = min(max(even_share, MIN_TASK_BYTES), MAX_TASK_BYTES)

    splits = [split for source in sources if source.kind != "csv" for split in _split(source, task_bytes)]
    tasks = _pack(splits, task_bytes)
    # CSV files refer to each other, so one task reads them all.
    csv_files = [FileSplit(source) for source in sources if source.kind == "csv"]
    if csv_files:
        tasks.append(csv_files)
    return tasks


def _split(source: Source, max_bytes: int) -> list[FileSplit]:
    """Equal splits of at most `max_bytes`, if the file can be read from the middle."""
    if source.kind not in JSON_KINDS or source.compression or source.size <= max_bytes:
        return [FileSplit(source)]
    split_count = math.ceil(source.size / max_bytes)
    split_bytes = math.ceil(source.size / split_count)
    return [FileSplit(source, start, start + split_bytes) for start in range(0, source.size, split_bytes)]


def _pack(splits: list[FileSplit], task_bytes: int) -> list[list[FileSplit]]:
    """Fill one task after another, keeping the splits in order."""
    tasks: list[list[FileSplit]] = []
    room = 0.0
    for split in splits:
        if split.cost > room:
            tasks.append([])
            room = task_bytes
        tasks[-1].append(split)
        room -= split.cost
    return tasks


def _source(location: Location, info: fs.FileInfo) -> Source:
    return Source(location, info.size, info.mtime_ns or 0)


def _files_under(folder: Location, lake: Location) -> Iterator[Source]:
    """A folder's files at any depth, but not hidden ones, nor those of a lake that lies in the folder."""
    is_folder_in_lake = folder.uri.startswith(f"{lake.uri}/")
    for file, info in _in_natural_order(folder.listing(recursive=True)).items():
        is_hidden = "/." in file.path[len(folder.path) :]
        is_lake_file = file.uri.startswith(f"{lake.uri}/") and not is_folder_in_lake
        if info.is_file and not is_hidden and not is_lake_file:
            yield _source(file, info)


def _expand(path: str, required: bool) -> Listing:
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
        matches = _matching_children(matches, pattern)
    if required and not matches:
        raise UsageError(f"no file matches {path}")
    return _in_natural_order(matches)


def _matching_children(parents: Listing, pattern: str) -> Listing:
    """One level of a glob. `**` matches at any depth, and also the parent folders themselves."""
    folders = {folder: info for folder, info in parents.items() if not info.is_file}
    is_recursive = pattern == "**"
    matches = dict(folders) if is_recursive else {}
    for folder in folders:
        for child, info in folder.listing(recursive=is_recursive).items():
            if fnmatchcase(child.name, pattern) and not child.name.startswith("."):
                matches[child] = info
    return matches


def _in_natural_order(listing: Listing) -> Listing:
    """Sort by path, with `chunk2` before `chunk10`."""

    def with_padded_numbers(entry: tuple[Location, fs.FileInfo]) -> str:
        location, _ = entry
        return re.sub(r"\d+", lambda number: number[0].zfill(20), location.path)

    return dict(sorted(listing.items(), key=with_padded_numbers))
