"""The files inside a zip or tar archive. Nothing is unpacked to a disk."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from matchlake.intake.files import streams
from matchlake.intake.files.finding import is_hidden, partition_of
from matchlake.intake.files.sources import ARCHIVE_KINDS, FileSplit, Source, without_players
from matchlake.lake.errors import DataRefused

# A zip of Deck Tracker's replays, each itself a zip, has two.
MAX_LEVELS = 2
MAX_MEMBERS = 100_000
ENCRYPTED = 0x1
# A member's path in its archive, its size, and what opens it.
Entry = tuple[str, int, Callable[[], IO[bytes]]]


@dataclass(frozen=True, kw_only=True)
class Member(Source):
    """A file in an archive. It can be read only until the next one is asked for."""

    path: str
    opener: Callable[[], IO[bytes]] = field(compare=False)

    @property
    def name(self) -> str:
        return self.path

    def open(self) -> IO[bytes]:
        return self.opener()


def members(split: FileSplit, kinds: Sequence[str], level: int = 1) -> Iterator[Source]:
    """The split's files of these kinds, named as if the archive were a folder."""
    archive = split.source
    if level > MAX_LEVELS:
        raise DataRefused(f"{archive.name} is past the limit of {MAX_LEVELS} archives within each other; unpack it")
    entries = _tar_entries(archive) if archive.kind == "tar" else _zip_entries(archive)
    for number, (path, size, opener) in enumerate(entries):
        if number == MAX_MEMBERS:
            raise DataRefused(f"{archive.name} is over the limit of {MAX_MEMBERS:,} files; unpack it first")
        if "_delta_log/" in path:
            raise DataRefused(f"{archive.name} holds a Delta table; unpack it first")
        path = path.replace("\\", "/").removeprefix("./").encode(errors="replace").decode()
        name = without_players(f"{archive.name}/{path}")
        member = Member(archive.location, size, 0, partition_of(path), path=name, opener=opener)
        if not split.has_item(number) or is_hidden(path):
            continue
        if member.kind in ARCHIVE_KINDS:
            yield from members(FileSplit(member), kinds, level + 1)
        elif member.kind in kinds:
            yield member


def _zip_entries(source: Source) -> Iterator[Entry]:
    with streams.seeking(source) as stream, zipfile.ZipFile(stream) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        # The library reads no further than the stated sizes.
        streams.check_ratio(source, "zip", source.size, sum(entry.file_size for entry in files))
        for entry in files:
            if entry.flag_bits & ENCRYPTED:
                raise DataRefused(f"{source.name} has a password; unpack it first")
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise DataRefused(f"{source.name} is not compressed with Deflate, as most zips are; unpack it first")
            yield entry.filename, entry.file_size, partial(archive.open, entry)


def _tar_entries(source: Source) -> Iterator[Entry]:
    """A tar archive can be read only forwards, so each file is held in memory."""
    with streams.reading(source) as stream, tarfile.open(fileobj=stream, mode="r|", bufsize=2**16) as archive:
        for entry in archive:
            if not entry.isfile():
                continue
            if entry.size > streams.MAX_DOCUMENT_BYTES:
                raise DataRefused(f"{source.name} holds a file over the limit of 512 MiB; unpack it first")
            content = archive.extractfile(entry)
            assert content is not None
            yield entry.name, entry.size, partial(io.BytesIO, content.read())
