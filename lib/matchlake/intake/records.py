"""Cuts a file into records. Spark's own readers are not used: they skip some files and misread others in silence."""

import codecs
import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from matchlake.intake.sources import MIB, FileSplit, Source
from matchlake.lake.errors import DataRefused

MAX_RECORD_BYTES = 16 * MIB
MAX_DOCUMENT_BYTES = 512 * MIB
CHUNK_BYTES = 16 * MIB
CHUNK_RECORDS = 10_000
# How much of a file is looked at, to tell whether it is JSON Lines.
SNIFF_BYTES = 4 * MIB
SNIFF_LINES = 100
NOT_WHITESPACE = re.compile(r"\S")
RECORDS = pa.schema(
    {
        "source": pa.string(),
        # The byte at which the record's split starts.
        "piece": pa.int64(),
        # Orders a file's records.
        "position": pa.int64(),
        # Counted from the start of the split.
        "line": pa.int64(),
        # One line of JSON, with its newline.
        "text": pa.large_binary(),
        # Why the record cannot be read, if that is already known.
        "reason": pa.string(),
    }
)
# The lines in each split, by file name and start. They turn a split's line numbers into the file's.
LineCounts = Counter[tuple[str, int]]


def records(split: FileSplit, texts: Sequence[bytes] | pa.Array, **columns: Any) -> pa.Table:
    """A table of RECORDS from one split. `columns` may give their `position`, `line` and `reason`."""
    count = len(texts)
    defaults = {
        "source": pa.repeat(split.source.name, count),
        "piece": np.full(count, split.start),
        "position": np.arange(count),
        "line": pa.nulls(count, pa.int64()),
        "text": texts,
        "reason": pa.nulls(count, pa.string()),
    }
    return pa.table(defaults | columns, RECORDS)


def json_line(value: Any) -> bytes:
    """A value as the text of a record."""
    return msgspec.json.encode(value) + b"\n"


@contextlib.contextmanager
def reading(source: Source) -> Iterator[pa.NativeFile]:
    """Open a file. A bad encoding or a damaged archive within the block becomes a refusal that names the file."""
    try:
        with source.open() as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise DataRefused(f"{source.name} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        is_storage_failure = not source.compression or "AWS" in str(error)
        if is_storage_failure:
            raise
        raise DataRefused(f"{source.name} is truncated or damaged ({error}); copy it again") from error


def read_all(source: Source) -> bytes:
    """A file's content without its byte order mark. A file over MAX_DOCUMENT_BYTES is refused."""
    chunks = []
    size = 0
    with reading(source) as stream:
        if not source.compression and source.size > MAX_DOCUMENT_BYTES:
            raise _file_too_large(source)
        while chunk := stream.read(CHUNK_BYTES):
            chunks.append(chunk)
            size += len(chunk)
            # An archive's true size shows only as it is read.
            if source.compression and size > MAX_DOCUMENT_BYTES:
                raise _file_too_large(source)
    return b"".join(chunks).removeprefix(codecs.BOM_UTF8)


def head(source: Source, size: int) -> bytes:
    """A file's first bytes, without its byte order mark. A binary or UTF-16 file is refused."""
    with reading(source) as stream:
        start = stream.read(size).removeprefix(codecs.BOM_UTF8)
    if b"\0" in start[:16]:
        raise DataRefused(
            f"{source.name} is not UTF-8 text; save it as UTF-8, or name it .gz or .bz2 if it is an archive"
        )
    return start


def json_records(split: FileSplit, line_counts: LineCounts) -> Iterator[pa.Table]:
    """The records of a JSON Lines file, of a JSON array, or of a run of pretty-printed objects."""
    if _is_json_lines(head(split.source, SNIFF_BYTES)):
        yield from _line_records(split, line_counts)
    elif split.start == 0:  # Other JSON cannot be read from the middle, so the first split reads it all.
        yield from _document_records(split)


def _is_json_lines(start: bytes) -> bool:
    """Whether most of the first lines are whole objects. One line alone cannot tell: it may be the damaged one."""
    lines = start.split(b"\n", SNIFF_LINES)
    is_last_incomplete = len(lines) > SNIFF_LINES or len(start) >= SNIFF_BYTES - len(codecs.BOM_UTF8)
    if is_last_incomplete:
        lines.pop()
    lines = [line.strip() for line in lines if line.strip()]
    if not lines or lines[0].startswith(b"["):
        return False
    objects = [line for line in lines if line.startswith(b"{") and line.endswith(b"}") and b"\r" not in line]
    return 2 * len(objects) >= len(lines)


def _line_records(split: FileSplit, line_counts: LineCounts) -> Iterator[pa.Table]:
    """A record for each line that begins in the split and is not blank. Its position is its byte offset."""
    split_key = (split.source.name, split.start)
    for offset, text, bounds in _line_blocks(split):
        first, last = np.searchsorted(offset + bounds[:-1], [split.start, split.end])
        # A view of the block, so that no line is copied.
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
        lines = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)[first:last]
        starts = bounds[first:last]
        line_numbers = line_counts[split_key] + 1 + np.arange(len(lines))
        line_counts[split_key] += len(lines)

        table = records(split, lines, position=offset + starts, line=line_numbers)
        is_blank = _is_blank(lines, first_bytes=np.frombuffer(text, np.uint8)[starts])
        yield table.filter(~is_blank) if is_blank.any() else table


def _line_blocks(split: FileSplit) -> Iterator[tuple[int, bytes, np.ndarray]]:
    """Read the split in blocks. Gives each block's offset in the file, its text, and the bounds of its whole lines."""
    with reading(split.source) as stream:
        # Start a byte early: what precedes the first newline is the previous split's.
        offset = max(split.start - 1, 0)
        if offset:
            stream.seek(offset)
        unfinished_line = b""
        while offset < split.end:
            chunk = stream.read(CHUNK_BYTES)
            if not chunk and not unfinished_line:
                return
            # The file's last line may lack its newline.
            text = unfinished_line + (chunk or b"\n")
            line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
            bounds = np.concatenate([[0], line_ends])
            unfinished_line = text[bounds[-1] :]
            if max(len(unfinished_line), np.diff(bounds).max(initial=0)) > MAX_RECORD_BYTES:
                raise _record_too_long(split.source)
            yield offset, text, bounds
            offset += int(bounds[-1])


def _is_blank(lines: pa.Array, first_bytes: np.ndarray) -> np.ndarray:
    is_blank = np.zeros(len(lines), bool)
    # Nearly every line opens an object; only the others need a closer look.
    for index in np.flatnonzero(first_bytes != ord("{")):
        is_blank[index] = not lines[index].as_py().removeprefix(codecs.BOM_UTF8).strip()
    return is_blank


def _document_records(split: FileSplit) -> Iterator[pa.Table]:
    """The records of a file that is not JSON Lines. Their positions count from 0."""
    texts = _document_texts(split.source)
    if any(len(text) > MAX_RECORD_BYTES for text in texts):
        raise _record_too_long(split.source)
    for start in range(0, len(texts), CHUNK_RECORDS):
        chunk = texts[start : start + CHUNK_RECORDS]
        yield records(split, chunk, position=start + np.arange(len(chunk)))


def _document_texts(source: Source) -> list[bytes]:
    content = read_all(source)
    try:
        # The fast path: a single array needs no Python object for each value.
        with contextlib.suppress(msgspec.DecodeError):
            elements = msgspec.json.decode(content, type=list[msgspec.Raw])
            return [msgspec.json.format(element, indent=-1) + b"\n" for element in elements]
        with reading(source):
            text = content.decode()
        return [json.dumps(value).encode() + b"\n" for value in _concatenated_values(text)]
    except RecursionError as error:
        raise DataRefused(f"{source.name} is nested past the limit of 100 levels") from error
    except ValueError as error:
        raise DataRefused(f"{source.name} is neither JSON Lines nor whole JSON: {error}") from error


def _concatenated_values(text: str) -> list[Any]:
    """The records in JSON documents that follow each other. An array, or an API reply with `rows`, holds many."""
    decoder = json.JSONDecoder()
    values = []
    end = 0
    while next_document := NOT_WHITESPACE.search(text, end):
        document, end = decoder.raw_decode(text, next_document.start())
        if isinstance(document, list):
            values.extend(document)
        elif isinstance(document, dict) and isinstance(document.get("rows"), list):
            values.extend(document["rows"])
        else:
            values.append(document)
    return values


def _file_too_large(source: Source) -> DataRefused:
    return DataRefused(f"{source.name} is over the limit of 512 MiB for any form but JSON Lines; split or convert it")


def _record_too_long(source: Source) -> DataRefused:
    return DataRefused(f"{source.name} has a record over the limit of 16 MiB; write one record a line")
