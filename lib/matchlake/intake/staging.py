"""The executors' half of an ingest: parse each record once, judge it, and write files that are not yet committed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.intake import chunks
from matchlake.intake.files.sources import FileSplit
from matchlake.intake.format import Format
from matchlake.intake.records import ROW, json_line
from matchlake.intake.tally import READABLE, SKIPPED, Tally, general_reason
from matchlake.lake.errors import DataRefused, MatchlakeError, describe
from matchlake.lake.location import Location
from matchlake.lake.tables.files import FileWriter
from matchlake.quality.rules import READ_ERROR, Facts, Rule, is_null, reasons_to_reject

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
MAX_UNREADABLE_IN_A_ROW = 100_000


@dataclass(frozen=True)
class Stager:
    """Stages one task's files: valid rows go to their table's folder, and all else to the run's scratch folder."""

    format: Format
    rules: list[Rule]
    dataset: str
    table_folder: Location
    scratch: Location
    reads_past_refusals: bool = False

    def stage(self, splits: list[FileSplit]) -> Tally:
        tally = Tally()
        row_writer = FileWriter(self.table_folder, self.format.table.key, ["dataset"])
        reject_writer, part_writer, side_writer = (FileWriter(self.scratch) for _ in range(3))
        ids: list[pa.Array] = []
        unreadable_in_a_row = 0
        try:
            for chunk in chunks.in_chunks(_whole_records(self._records(splits, tally), part_writer, side_writer)):
                rows, rejects, any_readable = self._sort_out(chunk, tally)
                unreadable_in_a_row = 0 if any_readable else unreadable_in_a_row + len(chunk)
                if unreadable_in_a_row > MAX_UNREADABLE_IN_A_ROW:
                    raise DataRefused(
                        f"{chunk['source'][0]} is over the limit of {MAX_UNREADABLE_IN_A_ROW:,} unreadable records "
                        f"in a row ({rejects['reason'][0]}); is it the right file?"
                    )
                row_writer.add(rows, [self.dataset])
                reject_writer.add(rejects)
                ids += rows[self.format.id].chunks
        except MatchlakeError as error:  # Raised, it would be retried and buried in a Java trace.
            tally.error = error
        tally.row_files, tally.reject_files = row_writer.close(), reject_writer.close()
        tally.part_files, tally.side_files = part_writer.close(), side_writer.close()
        _note_ids(pa.chunked_array(ids, pa.int64()), tally)
        return tally

    def _records(self, splits: list[FileSplit], tally: Tally) -> Iterator[pa.Table]:
        for split in splits:
            try:
                yield from chunks.records_of(self.format, split, tally)
            except (MatchlakeError, PermissionError, FileNotFoundError) as error:
                if not self.reads_past_refusals:
                    raise
                tally.refused[split.source.name] = describe(error)

    def _sort_out(self, chunk: pa.Table, tally: Tally) -> tuple[pa.Table, pa.Table, bool]:
        """The chunk's valid rows, its rejected records, and whether any record could be read."""
        parsed = chunks.parse(self.format, chunk)
        facts = parsed.facts
        any_readable = bool(is_null(facts[READ_ERROR]).any())
        reasons = self._judge(facts, tally)
        tally.referenced_ids |= parsed.referenced_ids
        is_valid = is_null(reasons)
        if is_valid.any():
            counted_back = parsed.rows[self.format.id].filter(is_valid).to_numpy() - np.flatnonzero(is_valid)
            tally.note_first_ids(int(id_) - tally.records.total() for id_ in (counted_back.min(), counted_back.max()))
        for source in chunk["source"].value_counts().to_pylist():
            tally.records[source["values"]] += source["counts"]
        rows = parsed.rows.append_column("source", chunk["source"]).append_column("position", chunk["position"])
        if is_valid.all():
            return rows, REJECTS.empty_table(), any_readable
        return rows.filter(is_valid), self._rejects(chunk.filter(~is_valid), reasons[~is_valid]), any_readable

    def _judge(self, facts: Facts, tally: Tally) -> np.ndarray:
        """Each record's reason for rejection, or None. The tally gains what Great Expectations is to be shown."""
        reasons = reasons_to_reject(self.rules, facts)
        tally.reasons.update(general_reason(reason) for reason in reasons[~is_null(reasons)])
        tally.samples.setdefault(READABLE, _sample_of(facts, is_null(facts[READ_ERROR])))
        was_skipped = pd.Series(facts[READ_ERROR], dtype="str").str.startswith(SKIPPED).to_numpy(bool)
        facts[READ_ERROR][was_skipped] = None
        for number, rule in enumerate(self.rules):
            fails = rule.failures(facts) & ~was_skipped
            tally.rule_values[number] += rule.count_values(facts)
            if fails.any():
                tally.rule_failures[number] += int(fails.sum())
                tally.samples.setdefault(number, _sample_of(facts, fails))
        return reasons

    def _rejects(self, records: pa.Table, reasons: np.ndarray) -> pa.Table:
        is_typed = ROW in records.column_names
        lines = map(json_line, records[ROW].to_pylist()) if is_typed else records["text"].to_pylist()
        texts = [line.decode(errors="backslashreplace").rstrip("\r\n") for line in lines]
        ids = [int(match[1]) if match else None for match in map(self.format.id_pattern.search, texts)]
        columns = {name: records[name] for name in ("source", "piece", "position", "line")}
        return pa.table(columns | {"record_id": ids, "reason": reasons, "record": texts}, REJECTS)


def _sample_of(facts: Facts, is_wanted: np.ndarray) -> pd.DataFrame:
    """The facts of the first few of these records."""
    rows = np.flatnonzero(is_wanted)[:SAMPLE_ROWS]
    return pd.DataFrame({name: values[rows] for name, values in facts.items()}).astype({READ_ERROR: "str"})


def _note_ids(ids: pa.ChunkedArray, tally: Tally) -> None:
    if len(ids):
        tally.id_ranges.append((pc.min(ids).as_py(), pc.max(ids).as_py()))
        tally.has_repeated_id = len(ids.unique()) < len(ids)


def _whole_records(tables: Iterable[pa.Table], part_writer: FileWriter, side_writer: FileWriter) -> Iterator[pa.Table]:
    """The rest of what a reader gives goes to these writers: parts of records, and rows of the side table."""
    for table in tables:
        if "part_of" not in table.column_names:
            side_writer.add(table)
            continue
        if table["part_of"].null_count < len(table):
            part_writer.add(table.filter(table["part_of"].is_valid()))
            table = table.filter(table["part_of"].is_null())
        yield table
