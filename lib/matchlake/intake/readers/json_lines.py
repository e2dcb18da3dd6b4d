"""JSON Lines: the one kind of text that can be read from the middle, and without a Python object for each record."""

import codecs
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.intake.files import streams
from matchlake.intake.files.sources import MIB, FileSplit
from matchlake.intake.records import records
from matchlake.intake.tally import LineCounts
from matchlake.lake.errors import DataRefused

# How much of a file is looked at, to tell whether it is JSON Lines.
SNIFF_BYTES = 4 * MIB
SNIFF_LINES = 100
MAX_BLANK_BYTES = 16 * MIB
MAX_CHUNK_LINES = 100_000
BLANK = r"^(\xEF\xBB\xBF)?\s*$"


def is_json_lines(start: bytes) -> bool:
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


def read(split: FileSplit, line_counts: LineCounts) -> Iterator[pa.Table]:
    """A record for each line that begins in the split and is not blank. Its position is its byte offset."""
    split_key = (split.source.name, split.start)
    blank_bytes = 0
    for offset, text, bounds in _line_blocks(split):
        first, last = np.searchsorted(bounds[:-1], [split.start - offset, min(split.end - offset, len(text))])
        # A view of the block, so that no line is copied.
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
        block = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
        for at in range(first, last, MAX_CHUNK_LINES):
            lines = block[at : min(at + MAX_CHUNK_LINES, last)]
            starts = bounds[at : at + len(lines)]
            line_numbers = line_counts[split_key] + 1 + np.arange(len(lines))
            line_counts[split_key] += len(lines)
            table = records(split, lines, position=offset + starts, line=line_numbers)
            # Nearly every line opens an object, and needs no closer look.
            if (np.frombuffer(text, np.uint8)[starts] != ord("{")).any():
                is_blank = pc.match_substring_regex(lines, BLANK)
                blank_bytes += pc.sum(pc.binary_length(lines.filter(is_blank)), min_count=0).as_py()
                table = table.filter(pc.invert(is_blank))
            if blank_bytes > max(MAX_BLANK_BYTES, (offset - split.start) / 2):
                raise DataRefused(f"{split.source.name} is over the limit of 16 MiB of blank lines; remove them")
            yield table


def _line_blocks(split: FileSplit) -> Iterator[tuple[int, bytes, np.ndarray]]:
    """Read the split in blocks. Gives each block's offset in the file, its text, and the bounds of its whole lines."""
    with streams.reading(split.source) as stream:
        # Start a byte early: what precedes the first newline is the previous split's.
        offset = max(split.start - 1, 0)
        if offset:
            stream.seek(offset)
        unfinished_line = b""
        while offset < split.end:
            chunk = stream.read(streams.BLOCK_BYTES)
            if not chunk and not unfinished_line:
                return
            # The file's last line may lack its newline.
            text = unfinished_line + (chunk or b"\n")
            bounds = np.concatenate([[-1], np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))])
            bounds += 1
            unfinished_line = text[bounds[-1] :]
            streams.check_record_size(split.source, max(len(unfinished_line), np.diff(bounds).max(initial=0)))
            yield offset, text, bounds
            offset += int(bounds[-1])
