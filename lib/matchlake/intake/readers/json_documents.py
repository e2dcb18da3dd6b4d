"""JSON that is not one record a line: arrays, pretty-printed objects, and the envelopes of API replies.

The text is cut at the braces of its outermost objects. Decoding it whole would take many times its size in memory.
"""

import json
import re
from collections.abc import Iterator, Set

import msgspec
import numpy as np

from matchlake.intake.files import streams
from matchlake.intake.files.sources import MIB, Source
from matchlake.intake.records import json_line
from matchlake.lake.errors import DataRefused

SCAN_BYTES = MIB
MAX_ENVELOPES = 4
QUOTE, OPEN, CLOSE = b'"{}'
# What may stand between two records.
PUNCTUATION = b"[], \t\r\n"
EMPTY_REPLY = re.compile(rb'"(rows|matches|data|results?)"\s*:\s*\[\s*\]')


def texts(source: Source, content: bytes, record_keys: Set[str], envelopes: int = 0) -> Iterator[bytes]:
    """The text of each record. An object is one if it has any of `record_keys`, or holds no object that has."""
    open_arrays = end = 0
    for start, stop in _outermost_objects(source, content):
        streams.check_record_size(source, start - end)
        between, end = content[end:start], stop
        open_arrays += between.count(b"[") - between.count(b"]")
        yield from _stray_values(source, between)
        if stop > start:
            yield from _unwrapped(source, content[start:stop], record_keys, envelopes)
    if open_arrays:
        raise _not_json(source, "an array is not closed")


def _unwrapped(source: Source, text: bytes, record_keys: Set[str], envelopes: int) -> Iterator[bytes]:
    contents = envelope_contents(text, record_keys) if envelopes < MAX_ENVELOPES else None
    if contents is not None:
        for content in contents:
            yield from texts(source, content, record_keys, envelopes + 1)
        return
    streams.check_record_size(source, len(text))
    try:
        yield msgspec.json.format(text, indent=-1) + b"\n"
    except (msgspec.DecodeError, RecursionError):  # It goes on as it is, and the parser will say what is wrong.
        yield b" ".join(text.splitlines()) + b"\n"


def envelope_contents(text: bytes, record_keys: Set[str]) -> list[bytes] | None:
    """The members of an object that hold records, whatever they are called. None if the object is no envelope."""
    try:
        members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if record_keys & members.keys():
        return None
    record_key = re.compile(rf'"({"|".join(record_keys)})"\s*:'.encode())
    contents = []
    for name, value in members.items():
        is_table = name == "rows" and memoryview(value)[:1] == b"["  # As OpenDota's Explorer gives it.
        if is_table or record_key.search(value):
            contents.append(bytes(value))
    return contents if contents or EMPTY_REPLY.search(text) else None


def _outermost_objects(source: Source, content: bytes) -> Iterator[tuple[int, int]]:
    """Where each object starts and stops that is inside no other; then an empty one, at the end."""
    without_escapes = np.frombuffer(content.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    quotes = depth = start = 0
    for offset in range(0, len(content), SCAN_BYTES):
        block = without_escapes[offset : offset + SCAN_BYTES]
        marks = np.flatnonzero((block == QUOTE) | (block == OPEN) | (block == CLOSE))
        is_quote = block[marks] == QUOTE
        is_in_string = (quotes + np.cumsum(is_quote)) % 2 == 1
        braces = marks[~is_quote & ~is_in_string]
        steps = np.where(block[braces] == OPEN, 1, -1)
        depths = depth + np.cumsum(steps)
        if depths.min(initial=0) < 0:
            raise _not_json(source, "a brace closes nothing")
        for brace in braces[(depths == 0) | (depths - steps == 0)].tolist():
            if block[brace] == OPEN:
                start = offset + brace
            else:
                yield start, offset + brace + 1
        quotes += int(is_quote.sum())
        depth += int(steps.sum())
    if depth:
        line = content.count(b"\n", 0, start) + 1
        raise _not_json(source, f"the object that starts in line {line:,} is not closed")
    yield len(content), len(content)


def _stray_values(source: Source, between: bytes) -> Iterator[bytes]:
    """An array's nulls, numbers and texts. Each is a bad record, and keeps its place among labels."""
    if values := between.strip(PUNCTUATION):
        try:
            yield from map(json_line, json.loads(b"[" + values + b"]"))
        except (ValueError, RecursionError) as error:
            raise _not_json(source, "it has other text between its records") from error


def _not_json(source: Source, cause: str) -> DataRefused:
    return DataRefused(f"{source.name} is neither JSON Lines nor whole JSON, since {cause}; export it again")
