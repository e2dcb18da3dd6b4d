"""A staged batch: parsed, judged and written, but not yet part of any table."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake.sources import Source
from matchlake.intake.staging import REJECTS, Format, Tally
from matchlake.lake.derived import Derivation
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.parts import Part, write_part


@dataclass(frozen=True)
class Batch:
    lake: Lake
    form: Format
    derivation: Derivation
    dataset: str
    sources: Sequence[Source]
    tally: Tally
    folders: dict[str, Location]
    # The table's columns, and each row's `part` and `row` in the staged files.
    rows: DataFrame
    rejects: DataFrame
    is_edited: bool = False

    @classmethod
    def of(
        cls,
        lake: Lake,
        form: Format,
        derivation: Derivation,
        dataset: str,
        sources: Sequence[Source],
        tally: Tally,
        folders: dict[str, Location],
    ) -> "Batch":
        schema = pa.schema([field for field in form.table.arrow if field.name != "dataset"])
        staged = lake.read_parts(folders["rows"], tally.parts["rows"], schema)
        rows = staged.selectExpr("*", "_metadata.file_name AS part", "_metadata.row_index AS row")
        rejects = lake.read_parts(folders["rejects"], tally.parts["rejects"], REJECTS)
        return cls(lake, form, derivation, dataset, sources, tally, folders, rows, rejects)

    def edited(self, **frames: DataFrame) -> "Batch":
        """With fewer rows, other ids, or values filled in. Content cannot be edited."""
        return replace(self, is_edited=True, **frames)  # type: ignore[arg-type]

    def rivals(self) -> DataFrame:
        """The stored rows that may share a key with the batch."""
        stored = self.lake.read(self.form.table, dataset=self.dataset)
        ids = [end for part in self.tally.parts["rows"] for end in part.ranges[self.form.id]]
        return stored if self.is_edited or not ids else stored.where(F.col(self.form.id).between(min(ids), max(ids)))

    def commit(self) -> None:
        """Add the rows to their table, and then those derived from them to theirs."""
        parts = self._rewritten() if self.is_edited else self.tally.parts
        self.lake.commit(self.form.table, parts["rows"], dataset=self.dataset)
        self.lake.commit(self.derivation.target, parts["derived"], dataset=self.dataset)
        self.derivation.mark_fresh(self.lake)
        if self.is_edited:
            self.discard()

    def discard(self) -> None:
        for kind in ("rows", "derived"):
            for part in self.tally.parts[kind]:
                (self.folders[kind] / part.name).delete()

    @contextlib.contextmanager
    def discarded_on_error(self) -> Iterator[None]:
        try:
            yield
        except MatchlakeError:
            self.discard()
            raise

    def _rewritten(self) -> dict[str, list[Part]]:
        """Apply the edits file by file, so that only the edited columns pass through the JVM."""
        folders, key, derive = self.folders, [self.form.id], self.derivation.compute

        def rewrite(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for name, listed in zip(batch["part"].to_pylist(), batch["edits"], strict=True):
                    edits = pa.Table.from_struct_array(listed.values).sort_by("row")
                    rows = pq.read_table(pa.BufferReader((folders["rows"] / name).read())).take(edits["row"])
                    rows = pa.table({c: (edits if c in edits.column_names else rows)[c] for c in rows.column_names})
                    for kind, table in (("rows", rows), ("derived", derive(rows))):
                        part = write_part(folders[kind], table, key)
                        yield pa.record_batch({"kind": [kind], "part": [json.dumps(vars(part))]})

        tasks = min(len(self.tally.parts["rows"]), 4 * self.lake.spark.sparkContext.defaultParallelism) or 1
        edits = F.collect_list(F.struct("row", *key, *self.form.fillable)).alias("edits")
        by_part = self.rows.repartition(tasks, "part").groupBy("part").agg(edits)
        written = by_part.mapInArrow(rewrite, "kind string, part string").collect()
        return {
            kind: [Part(**json.loads(row.part)) for row in written if row.kind == kind] for kind in ("rows", "derived")
        }
