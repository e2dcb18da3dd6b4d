"""Parquet files and Delta tables. Each row becomes a record, so that it is judged exactly as its JSON would be."""

from collections.abc import Iterable, Iterator, Set

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.exceptions import DeltaError

from matchlake.intake.files import delta_tables, streams
from matchlake.intake.files.sources import FileSplit
from matchlake.intake.records import counted_records, json_line
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused

BATCH_ROWS = 4096


def read_parquet(split: FileSplit, wanted: Set[str], tally: Tally) -> Iterator[pa.Table]:
    """A record's position is its row's number in the file."""
    source = split.source
    with streams.seeking(source) as stream:
        try:
            file = pq.ParquetFile(stream)
            if not _has_records(split, [*file.schema_arrow.names, *dict(source.partition)], wanted, tally):
                return
            first_row = 0
            for group in range(file.num_row_groups):
                if split.has_item(group):
                    batches = file.iter_batches(BATCH_ROWS, [group], use_threads=False)
                    yield from counted_records(split, _texts(split, batches), first_row)
                first_row += file.metadata.row_group(group).num_rows
        except (pa.ArrowException, OSError, OverflowError) as error:
            if streams.is_store_failure(error):
                raise
            raise DataRefused(f"{source.name} is not Parquet, or is truncated or damaged; copy it again") from error


def read_delta(split: FileSplit, wanted: Set[str], tally: Tally) -> Iterator[pa.Table]:
    folder = split.source.location
    try:
        batches = pa.RecordBatchReader.from_stream(delta_tables.open_table(folder, split.source.modified).scan())
    except DeltaError as error:
        raise delta_tables.unreadable(folder) from error
    if _has_records(split, batches.schema.names, wanted, tally):
        yield from counted_records(split, _texts(split, batches))


def _has_records(split: FileSplit, columns: list[str], wanted: Set[str], tally: Tally) -> bool:
    if wanted & {name.lower() for name in columns}:
        return True
    tally.left_out[split.source.name] = f"it has none of the columns {', '.join(sorted(wanted))}"
    return False


def _texts(split: FileSplit, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    for batch in batches:
        columns = {name.lower(): _for_json(batch.column(index)) for index, name in enumerate(batch.column_names)}
        for row in pa.table(columns).to_pylist(maps_as_pydicts="lossy"):
            text = json_line(row)
            streams.check_record_size(split.source, len(text))
            yield text


def _for_json(column: pa.Array) -> pa.Array:
    """Records give times and durations in seconds."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
    if pa.types.is_duration(column.type):
        return column.cast(pa.duration("s"), safe=False).cast(pa.int64())
    return column
