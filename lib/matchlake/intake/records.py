"""What every reader makes of its files: records, each one line of JSON with the place that it came from."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from matchlake.intake.files.sources import FileSplit, Source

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
# A further column, that stands in for `text` where a file has its records as typed rows already.
ROW = "row"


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


def with_partition(tables: Iterable[pa.Table], source: Source, names: Set[str]) -> Iterator[pa.Table]:
    """Give the records these values from their file's folders. A record's own comes later in it, and so wins."""
    values = {name: value for name, value in source.partition if name in names}
    if not values:
        yield from tables
        return
    typed = {
        name: int(value) if value and re.fullmatch(r"\d{1,18}", value) else value for name, value in values.items()
    }
    opening = json_line(typed).removesuffix(b"}\n") + b","
    for table in tables:
        texts = [opening + text[1:] if text.startswith(b"{") else text for text in table["text"].to_pylist()]
        yield table.set_column(RECORDS.get_field_index("text"), "text", pa.array(texts, pa.large_binary()))


def json_line(value: Any) -> bytes:
    """A value as the text of a record."""
    return msgspec.json.encode(value, enc_hook=str) + b"\n"
