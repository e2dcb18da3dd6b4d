"""How one table's rows are computed from another's."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import Location
from matchlake.lake.spark.frames import spark_schema
from matchlake.lake.tables.batches import Batches, map_batches, read_file
from matchlake.lake.tables.files import DataFile, FileWriter, by_partition, conform
from matchlake.lake.tables.schema import Table

# Few enough that the arrays of one batch stay in the processor's cache.
BATCH_ROWS = 8192


@dataclass(frozen=True)
class Derivation:
    """Both tables are partitioned by `dataset`, and the target's key begins with the source's."""

    source: Table
    target: Table
    # The source's columns that `compute` reads.
    inputs: tuple[str, ...]
    # From source rows to target rows, both without `dataset`.
    compute: Callable[[pa.Table], pa.Table]
    # For each thing that would keep `compute` from being right: which rows have it, and what it is.
    faults: Callable[[pa.Table], Iterable[tuple[np.ndarray, str]]]
    # Columns that the target only repeats, and that a job may fill in later, such as a label.
    copied: tuple[str, ...] = ()
    # Tables of results for the target's rows. A result is deleted when its row goes, or changes in more than `copied`.
    results: tuple[Table, ...] = ()
    # Raise it when `compute` changes: every row is then computed again.
    version: int = 1
    # Columns that rows of an earlier version lack. Such a row keeps its results when it gains them.
    added: tuple[str, ...] = ()

    def derive(self, source_rows: DataFrame) -> DataFrame:
        """The target's rows for these rows of the source, which may have been edited since ingest checked them."""

        def derive_batches(batches: Batches) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for (dataset,), rows in by_partition(pa.table(batch), ["dataset"]):
                    inputs = self._inputs_of(rows)
                    self._require_sound(inputs, dataset)
                    derived = self.compute(inputs)
                    yield from derived.add_column(0, "dataset", pa.repeat(dataset, len(derived))).to_batches()

        schema = spark_schema(self.target.delta).simpleString()
        return map_batches(source_rows, self.inputs, ["dataset"], derive_batches, schema)

    def derive_files(self, source: Location, files: list[DataFile], target: Location) -> list[DataFile]:
        """The same for whole files that ingest wrote, straight into the target's folder. It runs in one task."""
        writer = FileWriter(target, self.target.key, ["dataset"])
        for file in files:
            for batch in read_file(source / file.path, self.inputs, BATCH_ROWS):
                writer.add(self.compute(self._inputs_of(pa.table(batch))), [file.partition["dataset"]])
        return writer.close()

    def _inputs_of(self, rows: pa.Table) -> pa.Table:
        return conform(rows, self.source.arrow_of(self.inputs))

    def _require_sound(self, inputs: pa.Table, dataset: str) -> None:
        for is_at_fault, reason in self.faults(inputs):
            if is_at_fault.any():
                key = self.source.key[-1]
                row = f"dataset {dataset!r} and {key} {inputs[key][int(is_at_fault.argmax())]}"
                raise MatchlakeError(f"in the row of {self.source.name} with {row}, {reason}; correct or delete it")
