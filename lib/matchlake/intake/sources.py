"""From the paths that a user gave to files, and from files to evenly sized tasks."""

import logging
import re
from collections.abc import Sequence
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


@dataclass(frozen=True)
class Source:
    location: Location
    size: int
    modified: int

    @property
    def name(self) -> str:
        return str(self.location)

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(self.name.lower().rpartition(".")[2])

    @property
    def kind(self) -> str:
        """The extension, not counting that of the compression."""
        return self.name.lower().split(".")[:-1][-1] if self.compression else self.name.lower().split(".")[-1]

    def open(self) -> pa.NativeFile:
        if self.compression and not self.size:
            raise OSError("the archive is empty")
        if self.compression:
            return self.location.filesystem.open_input_stream(self.location.path, self.compression)
        return self.location.filesystem.open_input_file(self.location.path)


@dataclass(frozen=True)
class Piece:
    """The lines of a file that begin within a range of bytes."""

    source: Source
    start: int = 0
    end: float = float("inf")

    @property
    def weight(self) -> float:
        """About how many bytes of text it holds; opening a file costs as much as reading 64 KiB."""
        return 65536 + (min(self.end, self.source.size) - self.start) * (30 if self.source.compression else 1)


def one_file(path: str) -> Source:
    location = Location.of(path)
    if not location.info().is_file:
        raise UsageError(f"{location} is not a file")
    return _source(location, location.info())


def find(paths: Sequence[str], kinds: Sequence[str], lake: Location, required: bool = True) -> list[Source]:
    """Each file once, in the order given. Of a folder, only the files of these kinds, and never the lake's own."""
    found: dict[str, Source] = {}
    ignored = []
    for path in paths:
        for location, info in _matches(path, required).items():
            if info.is_file:
                found.setdefault(str(location), _source(location, info))
                continue
            for file, details in _in_natural_order(location.listing(recursive=True)).items():
                is_hidden = "/." in file.path[len(location.path) :]
                is_lakes = file.uri.startswith(f"{lake.uri}/") and not location.uri.startswith(f"{lake.uri}/")
                if details.is_file and not is_hidden and not is_lakes:
                    source = _source(file, details)
                    if source.kind in kinds:
                        found.setdefault(source.name, source)
                    elif source.size:
                        ignored.append(file.name)
    if ignored:
        log.info(
            "Left out %d file(s) that do not end in .%s: %s", len(ignored), ", .".join(kinds), ", ".join(ignored[:5])
        )
    if required and not found:
        raise UsageError(
            f"{', '.join(paths)} holds no file that ends in .{', .'.join(kinds)}; name other files one by one"
        )
    return list(found.values())


def plan_tasks(sources: Sequence[Source], parallelism: int) -> list[list[Piece]]:
    """Split large JSON files and group small ones. CSV files stay together, since they refer to each other."""
    total = sum(Piece(source).weight for source in sources)
    target = int(min(max(total / (4 * parallelism), 8 * MIB), 256 * MIB))
    tasks: list[list[Piece]] = []
    room = 0.0
    for source in sources:
        if source.kind == "csv":
            continue
        pieces = [Piece(source)]
        if source.kind in JSON_KINDS and not source.compression and source.size > target:
            step = -(-source.size // -(-source.size // target))
            pieces = [Piece(source, start, start + step) for start in range(0, source.size, step)]
        for piece in pieces:
            if piece.weight > room:
                tasks.append([])
                room = target
            tasks[-1].append(piece)
            room -= piece.weight
    spreadsheets = [Piece(source) for source in sources if source.kind == "csv"]
    return [*tasks, spreadsheets] if spreadsheets else tasks


def _source(location: Location, info: fs.FileInfo) -> Source:
    return Source(location, info.size, info.mtime_ns or 0)


def _matches(path: str, required: bool) -> dict[Location, fs.FileInfo]:
    """A path that exists is itself, whatever characters it holds; any other is a glob."""
    location = Location.of(path)
    if location.exists():
        return {location: location.info()}
    patterns: list[str] = []
    while re.search(r"[*?\[]", location.path) and not location.exists():
        patterns.insert(0, location.name)
        location = location.parent
    found = {location: location.info()} if patterns else {}
    for pattern in patterns:
        folders = {folder: info for folder, info in found.items() if not info.is_file}
        found = folders.copy() if pattern == "**" else {}
        for folder in folders:
            children = folder.listing(recursive=pattern == "**").items()
            found |= {c: info for c, info in children if fnmatchcase(c.name, pattern) and not c.name.startswith(".")}
    if not found and (required or not patterns):
        raise UsageError(f"no file matches {path}")
    return _in_natural_order(found)


def _in_natural_order(files: dict[Location, fs.FileInfo]) -> dict[Location, fs.FileInfo]:
    """`chunk2` before `chunk10`."""
    return dict(sorted(files.items(), key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file[0].path)))
