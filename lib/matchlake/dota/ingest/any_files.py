"""Reads a Dota file of any kind into records, whatever those are of."""

from collections.abc import Iterator, Set

import pyarrow as pa

from matchlake.dota.ingest import csv_files
from matchlake.intake.files.sources import FileSplit
from matchlake.intake.readers import structured
from matchlake.intake.readers.columnar import Wanted
from matchlake.intake.tally import Tally

TABLE_KINDS = ("csv", "parquet", "delta")


def read(
    split: FileSplit, record_keys: Set[str], columns: Set[str], header_names: Set[str], tally: Tally
) -> Iterator[pa.Table]:
    """A JSON record has one of `record_keys`, a table one of `columns`, and a CSV file's header one of its names."""
    if split.source.kind == "csv":
        return csv_files.read(split, header_names, tally)
    return structured.read(split, record_keys, Wanted(columns), tally)
