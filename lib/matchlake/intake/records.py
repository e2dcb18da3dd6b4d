"""What every reader makes of its files: records, each one line of JSON with the place that it came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from matchlake.intake.files.sources import FileSplit

CHUNK_RECORDS = 10_000
RECORDS = pa.schema(
    {
        "source": pa.string(),
        # The byte at which the record's split starts.
        "piece": pa.int64(),
        # Orders a file's records. A game that could not be read has none.
        "position": pa.int64(),
        # Counted from the start of the split.
        "line": pa.int64(),
        # One line of JSON, with its newline.
        "text": pa.large_binary(),
        # Why the record cannot be read, if that is already known.
        "reason": pa.string(),
        # If this is only a part of a record, such as some steps of a draft: what it shares with the other parts.
        "part_of": pa.string(),
    }
)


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
        "part_of": pa.nulls(count, pa.string()),
    }
    return pa.table(defaults | columns, RECORDS)


def counted_records(split: FileSplit, texts: Iterable[bytes], first_position: int = 0) -> Iterator[pa.Table]:
    """Tables of RECORDS, for texts whose position is their count."""
    remaining, position = iter(texts), first_position
    while chunk := list(islice(remaining, CHUNK_RECORDS)):
        yield records(split, chunk, position=position + np.arange(len(chunk)))
        position += len(chunk)


def json_line(value: Any) -> bytes:
    """A value as the text of a record."""
    return msgspec.json.encode(value, enc_hook=str) + b"\n"
