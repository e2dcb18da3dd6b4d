"""The executors' half of an ingest: parse each record once, judge it, and write files that are not yet committed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.intake.format import Format
from matchlake.intake.records import CHUNK_BYTES
from matchlake.intake.sources import FileSplit
from matchlake.intake.tally import READABLE, SKIPPED, Tally
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import Location
from matchlake.lake.tables.files import FileWriter
from matchlake.quality.rules import READ_ERROR, Rule

REJECTS = pa.schema(
    {
        "source": pa.string(),
        "piece": pa.int64(),
        "position": pa.int64(),
        "line": pa.int64(),
        "record_id": pa.int64(),
        "reason": pa.string(),
        "record": pa.string(),
    }
)
SAMPLE_ROWS = 50


@dataclass(frozen=True)
class Stager:
    """Stages one task's files: valid rows go to their table's folder, and rejected records to another."""

    format: Format
    rules: list[Rule]
    dataset: str
    table_folder: Location
    reject_folder: Location

    def stage(self, splits: list[FileSplit]) -> Tally:
        tally = Tally()
        row_writer = FileWriter(self.table_folder, self.format.table.key, ["dataset"])
        reject_writer = FileWriter(self.reject_folder)
        ids: list[pa.Array] = []
        try:
            for chunk in _in_chunks(self.format.records(splits, tally)):
                rows, rejects = self._sort_out(chunk, tally)
                row_writer.add(rows, [self.dataset])
                reject_writer.add(rejects)
                ids += rows[self.format.id].chunks
        except MatchlakeError as error:  # Raised, it would be retried and buried in a Java trace.
            tally.error = error
        tally.row_files, tally.reject_files = row_writer.close(), reject_writer.close()
        _note_ids(pa.chunked_array(ids, pa.int64()), tally)
        return tally

    def _sort_out(self, chunk: pa.Table, tally: Tally) -> tuple[pa.Table, pa.Table]:
        """The chunk's valid rows, and its rejected records."""
        parsed = self.format.parse(chunk["text"].chunk(0))
        facts = parsed.facts
        facts[READ_ERROR] = chunk["reason"].to_pandas().fillna(facts[READ_ERROR])
        reasons = self._judge(facts, tally)
        for source in chunk["source"].value_counts().to_pylist():
            tally.records[source["values"]] += source["counts"]
        rows = parsed.rows.append_column("source", chunk["source"]).append_column("position", chunk["position"])
        is_valid = pd.isna(reasons)
        if is_valid.all():
            return rows, REJECTS.empty_table()
        return rows.filter(is_valid), self._rejects(chunk.filter(~is_valid), reasons[~is_valid])

    def _judge(self, facts: pd.DataFrame, tally: Tally) -> np.ndarray:
        """Each record's reason for rejection, or None: its read error, else the first rule that it breaks."""
        reasons = facts[READ_ERROR].to_numpy(object, na_value=None, copy=True)
        tally.reasons.update(re.sub(r"\d+", "N", reason)[:120] for reason in reasons[pd.notna(reasons)])
        facts[READ_ERROR] = facts[READ_ERROR].mask(facts[READ_ERROR].str.startswith(SKIPPED))
        was_skipped = pd.notna(reasons) & facts[READ_ERROR].isna().to_numpy()
        tally.samples.setdefault(READABLE, facts[pd.isna(reasons)].head(SAMPLE_ROWS))
        for number, rule in enumerate(self.rules):
            fails = rule.failures(facts) & ~was_skipped
            if fails.any():
                tally.rule_failures[number] += int(fails.sum())
                tally.samples.setdefault(number, facts[fails].head(SAMPLE_ROWS))
                is_first_fault = fails & pd.isna(reasons)
                reasons[is_first_fault] = [rule.reason(value) for value in facts[rule.column][is_first_fault]]
                tally.reasons += Counter({rule.breach: int(is_first_fault.sum())})
        return reasons

    def _rejects(self, records: pa.Table, reasons: np.ndarray) -> pa.Table:
        texts = [text.decode(errors="backslashreplace").rstrip("\r\n") for text in records["text"].to_pylist()]
        # Even a record that is not JSON may show its id, which keeps its place among labels.
        pattern = re.compile(rf'"{self.format.id}"\s*:\s*"?(\d{{1,18}})(?:\.0*)?"?\s*[,}}]')
        ids = [int(match[1]) if match else None for match in map(pattern.search, texts)]
        columns = {name: records[name] for name in ("source", "piece", "position", "line")}
        return pa.table(columns | {"record_id": ids, "reason": reasons, "record": texts}, REJECTS)


def _note_ids(ids: pa.ChunkedArray, tally: Tally) -> None:
    if len(ids):
        tally.id_ranges.append((pc.min(ids).as_py(), pc.max(ids).as_py()))
        tally.has_repeated_id = len(ids.unique()) < len(ids)


def _in_chunks(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join the records of small files, so that parsing is always done on many at once."""
    pending: list[pa.Table] = []
    size = 0
    for table in tables:
        if len(table):
            pending.append(table)
            size += table.nbytes
        if size > CHUNK_BYTES / 2:
            yield pa.concat_tables(pending).combine_chunks()
            pending, size = [], 0
    if pending:
        yield pa.concat_tables(pending).combine_chunks()
