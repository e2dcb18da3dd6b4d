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

from matchlake.intake.sources import MIB, Piece, Source
from matchlake.lake.errors import DataRefused

MAX_RECORD_BYTES = 16 * MIB
MAX_DOCUMENT_BYTES = 512 * MIB
CHUNK_BYTES = 16 * MIB
# `position` orders a file's records; `line` counts from the start of the piece. `reason` marks one as unreadable.
RECORDS = pa.schema(
    {
        "source": pa.string(),
        "piece": pa.int64(),
        "position": pa.int64(),
        "line": pa.int64(),
        "text": pa.large_binary(),
        "reason": pa.string(),
    }
)
LineCounts = Counter[tuple[str, int]]


def records(piece: Piece, texts: Sequence[bytes] | pa.Array, **columns: Any) -> pa.Table:
    """Records of one piece. Each text is one line of JSON, with its newline."""
    count = len(texts)
    given = {"source": pa.repeat(piece.source.name, count), "piece": np.full(count, piece.start), "text": texts}
    given |= {"position": np.arange(count)} | columns
    return pa.table({field.name: given.get(field.name, pa.nulls(count, field.type)) for field in RECORDS}, RECORDS)


@contextlib.contextmanager
def reading(source: Source) -> Iterator[pa.NativeFile]:
    """Open a file, and name it in any failure."""
    try:
        with source.open() as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise DataRefused(f"{source.name} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        if not source.compression or "AWS" in str(error):
            raise
        raise DataRefused(f"{source.name} is truncated or damaged ({error}); copy it again") from error


def whole(source: Source) -> bytes:
    with reading(source) as stream:
        content = b"".join(_chunks(stream, source))
    return content.removeprefix(codecs.BOM_UTF8)


def head(source: Source, size: int) -> bytes:
    with reading(source) as stream:
        start = stream.read(size).removeprefix(codecs.BOM_UTF8)
    if b"\0" in start[:16]:
        raise DataRefused(
            f"{source.name} is not UTF-8 text; save it as UTF-8, or name it .gz or .bz2 if it is an archive"
        )
    return start


def json_records(piece: Piece, line_counts: LineCounts) -> Iterator[pa.Table]:
    """The records of a JSON Lines file, of an array, or of pretty-printed objects."""
    if _is_json_lines(head(piece.source, 4 * MIB)):
        yield from _lines(piece, line_counts)
    elif piece.start == 0:
        texts = _documents(piece.source)
        if any(len(text) > MAX_RECORD_BYTES for text in texts):
            raise _too_long(piece.source)
        for start in range(0, len(texts), 10_000):
            chunk = texts[start : start + 10_000]
            yield records(piece, chunk, position=start + np.arange(len(chunk)))


def _chunks(stream: pa.NativeFile, source: Source) -> Iterator[bytes]:
    size = 0 if source.compression else source.size
    while size <= MAX_DOCUMENT_BYTES:
        if not (chunk := stream.read(CHUNK_BYTES)):
            return
        size += len(chunk) if source.compression else 0
        yield chunk
    raise DataRefused(f"{source.name} is over the limit of 512 MiB for any form but JSON Lines; split or convert it")


def _is_json_lines(start: bytes) -> bool:
    """Most lines are whole objects. One line alone cannot tell: it may be the damaged one."""
    lines = start.split(b"\n", 100)
    is_cut = len(lines) > 100 or len(start) >= 4 * MIB - len(codecs.BOM_UTF8)
    lines = [line.strip() for line in lines[: -1 if is_cut else None] if line.strip()]
    objects = sum(line.startswith(b"{") and line.endswith(b"}") and b"\r" not in line for line in lines)
    return objects > 0 and 2 * objects >= len(lines) and not lines[0].startswith(b"[")


def _lines(piece: Piece, line_counts: LineCounts) -> Iterator[pa.Table]:
    with reading(piece.source) as stream:
        # Start a byte early: what precedes the first newline is the previous piece's.
        offset, rest = max(piece.start - 1, 0), b""
        if offset:
            stream.seek(offset)
        while offset < piece.end:
            chunk = stream.read(CHUNK_BYTES)
            if not chunk and not rest:
                return
            text = rest + (chunk or b"\n")
            data = np.frombuffer(text, np.uint8)
            bounds = np.concatenate([[0], np.flatnonzero(data == ord("\n")) + 1])
            rest = text[bounds[-1] :]
            if max(len(rest), np.diff(bounds).max(initial=0)) > MAX_RECORD_BYTES:
                raise _too_long(piece.source)
            first, last = np.searchsorted(offset + bounds[:-1], [piece.start, piece.end])
            buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
            lines = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)[first:last]
            starts = bounds[first:last]
            counted = line_counts[piece.source.name, piece.start]
            line_counts[piece.source.name, piece.start] += len(lines)
            found = records(piece, lines, position=offset + starts, line=counted + 1 + np.arange(len(lines)))
            is_record = data[starts] == ord("{")
            for odd in np.flatnonzero(~is_record):
                is_record[odd] = bool(lines[odd].as_py().removeprefix(codecs.BOM_UTF8).strip())
            yield found if is_record.all() else found.filter(is_record)
            offset += int(bounds[-1])


def _documents(source: Source) -> list[bytes]:
    content = whole(source)
    try:
        with contextlib.suppress(msgspec.DecodeError):  # An array needs no Python object for each value.
            return [
                msgspec.json.format(raw, indent=-1) + b"\n"
                for raw in msgspec.json.decode(content, type=list[msgspec.Raw])
            ]
        with reading(source):
            text = content.decode()
        values, decoder, blank = [], json.JSONDecoder(), re.compile(r"\s*")
        end = 0
        while (start := blank.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            # An API reply is one document, however many records it wraps.
            rows = value.get("rows") if isinstance(value, dict) else value
            values += rows if isinstance(rows, list) else [value]
        return [json.dumps(value).encode() + b"\n" for value in values]
    except RecursionError as error:
        raise DataRefused(f"{source.name} is nested past the limit of 100 levels") from error
    except ValueError as error:
        raise DataRefused(f"{source.name} is neither JSON Lines nor whole JSON: {error}") from error


def _too_long(source: Source) -> DataRefused:
    return DataRefused(f"{source.name} has a record over the limit of 16 MiB; write one record a line")
