"""A file's content, unpacked, and within the limits that keep a small file from filling the memory."""

import codecs
import contextlib
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

from matchlake.intake.files.sources import MIB, Source
from matchlake.lake.errors import DataRefused

BLOCK_BYTES = 16 * MIB
MAX_RECORD_BYTES = 16 * MIB
MAX_DOCUMENT_BYTES = 512 * MIB
# How many times its size a file may unpack to. Deflate looks back only 32 KiB, so real data gains less from it.
MAX_RATIOS = {"gz": 200, "zip": 200, "bz2": 1000, "zst": 1000, "xz": 1000}
# Up to this size, the ratio does no harm.
HARMLESS_BYTES = 8 * MIB
ARROW_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
DAMAGE = (EOFError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


class _Unpacked:
    """A compressed file's content, which is refused as soon as it has grown past the limit."""

    def __init__(self, source: Source, packed: IO[bytes], compression: str) -> None:
        self._source, self._packed, self._compression = source, packed, compression
        self._size = 0
        if not source.size:
            raise EOFError("it is empty")
        is_xz = compression == "xz"
        self._stream = lzma.LZMAFile(packed) if is_xz else pa.input_stream(packed, ARROW_CODECS[compression])  # noqa: SIM115

    def read(self, size: int) -> bytes:
        content = self._stream.read(size)
        self._size += len(content)
        check_ratio(self._source, self._compression, self._packed.tell(), self._size)
        return content


def check_ratio(source: Source, compression: str, packed_bytes: int, unpacked_bytes: int) -> None:
    ratio = MAX_RATIOS[compression]
    if unpacked_bytes > max(HARMLESS_BYTES, ratio * packed_bytes):
        raise DataRefused(
            f"{source.name} unpacks to over {ratio:,} times its size, which is the limit; "
            "if it is sound, unpack it first"
        )


@contextlib.contextmanager
def reading(source: Source) -> Iterator[Any]:
    """Open a file. A bad encoding or a damaged archive within the block becomes a refusal that names the file.

    Only the stream of an uncompressed file can seek.
    """
    try:
        with source.open() as stored:
            yield _Unpacked(source, stored, source.compression) if source.compression else stored
    except UnicodeDecodeError as error:
        raise DataRefused(f"{source.name} is not UTF-8 text; save it as UTF-8") from error
    except (OSError, *DAMAGE) as error:
        if is_store_failure(error) or (isinstance(error, OSError) and not source.compression):
            raise
        raise DataRefused(f"{source.name} is truncated or damaged; copy it again") from error


def is_store_failure(error: Exception) -> bool:
    """pyarrow raises OSError for damaged content too, but then with no error number."""
    return isinstance(error, OSError) and (error.errno is not None or "AWS" in str(error))


@contextlib.contextmanager
def seeking(source: Source) -> Iterator[IO[bytes]]:
    """`reading`, for the kinds of file that are read from the end."""
    with reading(source) as stream:
        yield io.BytesIO(read_all(source)) if source.compression else stream


def blocks(source: Source) -> Iterator[bytes]:
    with reading(source) as stream:
        while block := stream.read(BLOCK_BYTES):
            yield block


def read_all(source: Source) -> bytes:
    """A file's content without its byte order mark. A file over MAX_DOCUMENT_BYTES is refused."""
    check_document_size(source, source.size)
    content = io.BytesIO()
    for number, block in enumerate(blocks(source)):
        content.write(block if number else block.removeprefix(codecs.BOM_UTF8))
        check_document_size(source, content.tell())  # A compressed file's true size shows only as it is read.
    return content.getvalue()


def first_bytes(source: Source, size: int) -> bytes:
    """Without any byte order mark."""
    with reading(source) as stream:
        return stream.read(size).removeprefix(codecs.BOM_UTF8)


def head(source: Source, size: int) -> bytes:
    """A text file's first bytes. A binary or UTF-16 file is refused."""
    start = first_bytes(source, size)
    if b"\0" in start[:16] or start.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PAR1")):
        raise DataRefused(
            f"{source.name} is not UTF-8 text; save it as UTF-8, or give it the extension of its kind, "
            "such as .gz, .zip or .parquet"
        )
    return start


def check_document_size(source: Source, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise DataRefused(
            f"{source.name} is over the limit of 512 MiB for a file that is read whole; "
            "split it, or convert it to JSON Lines or Parquet"
        )


def check_record_size(source: Source, size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise DataRefused(f"{source.name} has a line or a record over the limit of 16 MiB; write one record a line")
