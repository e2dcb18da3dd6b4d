"""An input file, and the share of it that one task reads."""

import hashlib
import io
import math
import re
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from typing import IO

from matchlake.lake.location import Location

MIB = 2**20
COMPRESSIONS = ("gz", "bz2", "zst", "xz")
JSON_KINDS = ("json", "jsonl", "ndjson")
ARCHIVE_KINDS = ("zip", "hdtreplay", "tar")
# Deck Tracker names a replay after its players, and ends with the time.
REPLAY_NAME = re.compile(r"[^/]*?(?P<time> \d{4}-\d{6})?\.hdtreplay$", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """An input file."""

    location: Location
    size: int
    modified: int
    # Columns that the file leaves to its folder's name, or to its Delta table's log.
    partition: tuple[tuple[str, str | None], ...] = ()

    @property
    def name(self) -> str:
        """How tables and messages refer to it."""
        return without_players(str(self.location))

    @property
    def compression(self) -> str | None:
        return _kind_and_compression(self.name)[1]

    @cached_property
    def kind(self) -> str:
        """The extension, not counting that of the compression: `json` for `games.json.gz`."""
        return _kind_and_compression(self.name)[0]

    def open(self) -> IO[bytes]:
        """The bytes as they are stored. Readers use `streams`, which unpacks them."""
        return self.location.filesystem.open_input_file(self.location.path)


class StandardInput(Source):
    """It is read once, and kept: readers look at a file's start before they read it."""

    @classmethod
    def read(cls) -> "StandardInput":
        return cls(Location.of("-"), len(_standard_input()), modified=0)

    @property
    def name(self) -> str:
        return "standard input"

    @property
    def compression(self) -> str | None:
        return "gz" if _standard_input().startswith(b"\x1f\x8b") else None

    def open(self) -> IO[bytes]:
        return io.BytesIO(_standard_input())


class WholeDeltaTable(Source):
    """A Delta table whose files do not tell its rows. `modified` is its version."""

    @property
    def kind(self) -> str:
        return "delta"


@dataclass(frozen=True)
class FileSplit:
    """An input split, as in Hadoop. By default, the whole file."""

    source: Source
    # Of JSON Lines: the lines that begin within this range of bytes.
    start: int = 0
    end: float = math.inf
    # Of an archive's files, or a table's groups of rows: the share numbered `first`, of `step` shares.
    first: int = 0
    step: int = 1

    def has_item(self, number: int) -> bool:
        """The shares take turns, since the count of items is not known."""
        return number % self.step == self.first

    def has_in_stretch(self, number: int, count: int) -> bool:
        """Each share is one stretch, so that a task's ids lie together."""
        return number * self.step // count == self.first


def without_players(path: str) -> str:
    """The path, with a hash in place of the players' names that a replay's file name holds."""
    name = REPLAY_NAME.search(path.rpartition("/")[2])
    if not name:
        return path
    digest = hashlib.sha256(name.string.encode(errors="replace")).hexdigest()[:12]
    return f"{path.removesuffix(name.string)}{digest}{name['time'] or ''}.hdtreplay"


def natural_order(path: str) -> str:
    """A key that sorts `chunk2` before `chunk10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path)


@cache
def _standard_input() -> bytes:
    return sys.stdin.buffer.read()


def _kind_and_compression(name: str) -> tuple[str, str | None]:
    parts = re.sub(r"\.tgz$", ".tar.gz", name.lower()).split(".")
    if parts[-1] in COMPRESSIONS:
        return parts[-2], parts[-1]
    return parts[-1], None
