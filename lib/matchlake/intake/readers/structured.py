"""Chooses the reader for a file whose records are objects or rows already."""

import re
from collections.abc import Iterator, Set

import pyarrow as pa

from matchlake.intake.files import streams
from matchlake.intake.files.sources import JSON_KINDS, FileSplit
from matchlake.intake.readers import columnar, json_documents, json_lines
from matchlake.intake.records import counted_records
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused

# The extensions of such files.
KINDS = (*JSON_KINDS, "parquet")
# pandas' default, and its orient="split".
PANDAS_LAYOUT = re.compile(
    rb'\s*\{\s*"(columns"\s*:\s*\[\s*"[^]]*\]\s*,\s*"(index|data)"|\w+"\s*:\s*\{\s*"0"\s*:\s*[^{\s])'
)
BINARY_KINDS = ("parquet", "delta", "records")


def read(split: FileSplit, record_keys: Set[str], wanted: columnar.Wanted, tally: Tally) -> Iterator[pa.Table]:
    """The split's records. An object with one of `record_keys` is no envelope."""
    kind = split.source.kind
    if kind == "parquet":
        return columnar.read_parquet(split, wanted, tally)
    if kind == "delta":
        return columnar.read_delta(split, wanted, tally)
    if kind == "records":
        from matchlake.intake.readers import record_files  # It imports Spark, which `predict` does without.

        return record_files.read(split, tally)
    return _read_json(split, record_keys, tally)


def _read_json(split: FileSplit, record_keys: Set[str], tally: Tally) -> Iterator[pa.Table]:
    start = streams.head(split.source, json_lines.SNIFF_BYTES)
    if PANDAS_LAYOUT.match(start):
        raise DataRefused(f'{split.source.name} is JSON by columns; write it with to_json(orient="records")')
    is_one_envelope = json_documents.envelope_contents(start, record_keys) is not None
    if json_lines.is_json_lines(start) and not is_one_envelope:
        yield from json_lines.read(split, tally.line_counts)
    elif split.start == 0:  # Other JSON cannot be read from the middle, so the first split reads it all.
        texts = json_documents.texts(split.source, streams.read_all(split.source), record_keys)
        yield from counted_records(split, texts)
