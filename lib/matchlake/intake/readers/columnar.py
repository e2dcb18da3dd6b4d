"""Parquet files and Delta tables. Rows of the table's own types go on as they are, and any others as JSON."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from matchlake.intake.files import delta_tables, streams
from matchlake.intake.files.sources import FileSplit
from matchlake.intake.records import ROW, json_line, records
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused

BATCH_ROWS = 8192


@dataclass(frozen=True)
class Wanted:
    """What a game takes from a table."""

    # A table with none of these holds something else.
    columns: Set[str]
    # The rows as the parser would make them of their JSON, where that is plain to see; else None.
    as_parsed: Callable[[pa.Table], pa.Table | None] = lambda rows: None


def read_parquet(split: FileSplit, wanted: Wanted, tally: Tally) -> Iterator[pa.Table]:
    """A record's position is its row's number in the file."""
    source = split.source
    with streams.seeking(source) as stream:
        try:
            file = pq.ParquetFile(stream)
            if not _has_records(split, [*file.schema_arrow.names, *dict(source.partition)], wanted.columns, tally):
                return
            first_row = 0
            for group in range(file.num_row_groups):
                if split.has_in_stretch(group, file.num_row_groups):
                    batches = file.iter_batches(BATCH_ROWS, [group], use_threads=False)
                    yield from _records(split, batches, wanted, first_row)
                first_row += file.metadata.row_group(group).num_rows
        except (pa.ArrowException, OSError, OverflowError) as error:
            if streams.is_store_failure(error):
                raise
            raise DataRefused(f"{source.name} is not Parquet, or is truncated or damaged; copy it again") from error


def read_delta(split: FileSplit, wanted: Wanted, tally: Tally) -> Iterator[pa.Table]:
    batches = delta_tables.scan(split.source)
    if _has_records(split, batches.schema.names, wanted.columns, tally):
        yield from _records(split, batches, wanted, 0)


def _has_records(split: FileSplit, columns: list[str], wanted: Set[str], tally: Tally) -> bool:
    if wanted & {name.lower() for name in columns}:
        return True
    tally.left_out[split.source.name] = f"it has none of the columns {', '.join(sorted(wanted))}"
    return False


def _records(split: FileSplit, batches: Iterable[pa.RecordBatch], wanted: Wanted, first_row: int) -> Iterator[pa.Table]:
    for batch in batches:
        rows = pa.table({name.lower(): _for_json(batch.column(index)) for index, name in enumerate(batch.column_names)})
        positions = first_row + np.arange(len(rows))
        first_row += len(rows)
        if (parsed := wanted.as_parsed(rows)) is not None:
            without_texts = records(split, pa.nulls(len(rows), pa.large_binary()), position=positions)
            yield without_texts.append_column(ROW, parsed.to_struct_array())
        else:
            texts = [json_line(row) for row in rows.to_pylist(maps_as_pydicts="lossy")]
            streams.check_record_size(split.source, max(map(len, texts), default=0))
            yield records(split, texts, position=positions)


def _for_json(column: pa.Array) -> pa.Array:
    """Records give times and durations in seconds."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
    if pa.types.is_duration(column.type):
        return column.cast(pa.duration("s"), safe=False).cast(pa.int64())
    return column
