"""From files to chunks of records, and from a chunk to rows. Ingest and `predict` both read this way."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from matchlake.intake.files import archives
from matchlake.intake.files.sources import ARCHIVE_KINDS, MIB, FileSplit
from matchlake.intake.format import Format, Parsed
from matchlake.intake.records import ROW
from matchlake.intake.tally import Tally
from matchlake.quality.rules import READ_ERROR

CHUNK_BYTES = 8 * MIB
CHUNK_RECORDS = 25_000


def records_of(record_format: Format, split: FileSplit, tally: Tally) -> Iterator[pa.Table]:
    """What the format's reader gives for a split, or for each file in it if it is an archive."""
    if split.source.kind not in ARCHIVE_KINDS:
        yield from record_format.read(split, tally)
        return
    names = tally.members.setdefault(split.source.name, [])
    for member in archives.members(split, record_format.kinds):
        names.append(member.name)
        yield from record_format.read(FileSplit(member), tally)


def parse(record_format: Format, chunk: pa.Table) -> Parsed:
    """A reason that the reader gave comes before the parser's."""
    parsed = record_format.parse(chunk[ROW if ROW in chunk.column_names else "text"].chunk(0))
    has_reason = chunk["reason"].is_valid().to_numpy()
    parsed.facts[READ_ERROR][has_reason] = chunk["reason"].drop_null().to_numpy()
    return parsed


def in_chunks(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join the records of small files, so that parsing is always done on many at once."""
    pending: list[pa.Table] = []
    size = count = 0
    for table in tables:
        if pending and table.schema != pending[0].schema:
            yield pa.concat_tables(pending).combine_chunks()
            pending, size, count = [], 0, 0
        if len(table):
            pending.append(table)
            size += table.nbytes
            count += len(table)
        if size > CHUNK_BYTES or count > CHUNK_RECORDS:
            yield pa.concat_tables(pending).combine_chunks()
            pending, size, count = [], 0, 0
    if pending:
        yield pa.concat_tables(pending).combine_chunks()
