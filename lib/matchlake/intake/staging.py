"""The executors' half of an ingest: parse each record once, judge it, and write files that are not yet committed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from matchlake.intake.records import CHUNK_BYTES, LineCounts
from matchlake.intake.sources import Piece
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import Location
from matchlake.lake.parts import Part, write_part
from matchlake.lake.schema import Table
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
# Such a record is no fault of the file's, so it does not count toward a refusal.
SKIPPED = "skipped: "
PART_BYTES = 192 * 2**20
SAMPLE_ROWS = 50


@dataclass
class Tally:
    """What tasks report. It stays small however many records there are."""

    records: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    rule_failures: Counter[int] = field(default_factory=Counter)
    line_counts: LineCounts = field(default_factory=Counter)
    parts: defaultdict[str, list[Part]] = field(default_factory=lambda: defaultdict(list))
    # Rows for small reference tables, by table name and key.
    references: dict[tuple[str, Any], dict[str, Any]] = field(default_factory=dict)
    # The facts of some records: the first few (under -1), and the first few that broke each rule.
    samples: dict[int, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: MatchlakeError | None = None

    def add(self, other: "Tally") -> "Tally":
        for name in ("records", "reasons", "rule_failures", "line_counts", "references"):
            getattr(self, name).update(getattr(other, name))
        for kind, written in other.parts.items():
            self.parts[kind] += written
        self.samples = other.samples | self.samples
        self.notes += other.notes
        self.error = self.error or other.error
        return self


@dataclass(frozen=True)
class Parsed:
    """One row of each for every text; `facts` includes `read_error`."""

    rows: pa.Table
    facts: pd.DataFrame


@dataclass(frozen=True)
class Format:
    """How one game's files become rows."""

    game: str
    table: Table
    kinds: tuple[str, ...]
    # Two rows with one key are the same record if these agree, and their labels do not disagree.
    content: tuple[str, ...]
    label: str
    records: Callable[[list[Piece], Tally], Iterator[pa.Table]]
    parse: Callable[[pa.Array], Parsed]

    @property
    def id(self) -> str:
        return self.table.key[-1]

    @property
    def fillable(self) -> list[str]:
        """The columns that are not content: a value that arrives later fills the row."""
        return [
            name for name in self.table.columns if name not in (*self.table.key, *self.content, "source", "position")
        ]


@dataclass(frozen=True)
class Stager:
    format: Format
    rules: list[Rule]
    # Where to write `rows`, `rejects` and, with `derive`, the `derived` rows.
    folders: dict[str, Location]
    derive: Callable[[pa.Table], pa.Table] | None = None

    def __call__(self, pieces: list[Piece]) -> Tally:
        tally = Tally()
        try:
            pending: defaultdict[str, list[pa.Table]] = defaultdict(list)
            for chunk in _in_chunks(self.format.records(pieces, tally)):
                for kind, rows in self._sort_out(chunk, tally).items():
                    pending[kind] += [rows] if len(rows) else []
                if sum(rows.nbytes for tables in pending.values() for rows in tables) > PART_BYTES:
                    self._write(pending, tally)
            self._write(pending, tally)
        except MatchlakeError as error:  # Raised, it would be retried and buried in a Java trace.
            tally.error = error
        return tally

    def _sort_out(self, chunk: pa.Table, tally: Tally) -> dict[str, pa.Table]:
        parsed = self.format.parse(chunk["text"].chunk(0))
        facts = parsed.facts
        facts[READ_ERROR] = chunk["reason"].to_pandas().fillna(facts[READ_ERROR])
        reasons = self._judge(facts, tally)
        is_valid = pd.isna(reasons)
        tally.records.update({s["values"]: s["counts"] for s in chunk["source"].value_counts().to_pylist()})
        rows = parsed.rows.append_column("source", chunk["source"]).append_column("position", chunk["position"])
        if is_valid.all():
            sorted_out = {"rows": rows}
        else:
            sorted_out = {
                "rows": rows.filter(is_valid),
                "rejects": self._rejects(chunk.filter(~is_valid), reasons[~is_valid]),
            }
        if self.derive and is_valid.any():
            sorted_out["derived"] = self.derive(sorted_out["rows"])
        return sorted_out

    def _judge(self, facts: pd.DataFrame, tally: Tally) -> np.ndarray:
        """Each record's reason for rejection, or None: its read error, else the first rule that it breaks."""
        reasons = facts[READ_ERROR].to_numpy(object, na_value=None, copy=True)
        tally.reasons.update(re.sub(r"\d+", "N", reason)[:120] for reason in reasons[pd.notna(reasons)])
        facts[READ_ERROR] = facts[READ_ERROR].mask(facts[READ_ERROR].str.startswith(SKIPPED))
        was_skipped = pd.notna(reasons) & facts[READ_ERROR].isna().to_numpy()
        tally.samples.setdefault(-1, facts[pd.isna(reasons)].head(SAMPLE_ROWS))
        for number, rule in enumerate(self.rules):
            failed = rule.failures(facts) & ~was_skipped
            if failed.any():
                tally.rule_failures[number] += int(failed.sum())
                tally.samples.setdefault(number, facts[failed].head(SAMPLE_ROWS))
                first = failed & pd.isna(reasons)
                reasons[first] = [rule.reason(value) for value in facts[rule.column][first]]
                tally.reasons += Counter({rule.breach: int(first.sum())})
        return reasons

    def _rejects(self, records: pa.Table, reasons: np.ndarray) -> pa.Table:
        texts = [text.decode(errors="backslashreplace").rstrip("\r\n") for text in records["text"].to_pylist()]
        # Even a record that is not JSON may show its id, which keeps its place among labels.
        pattern = re.compile(rf'"{self.format.id}"\s*:\s*"?(\d{{1,18}})(?:\.0*)?"?\s*[,}}]')
        ids = [int(found[1]) if (found := pattern.search(text)) else None for text in texts]
        columns = {name: records[name] for name in ("source", "piece", "position", "line")}
        return pa.table(columns | {"record_id": ids, "reason": reasons, "record": texts}, REJECTS)

    def _write(self, pending: dict[str, list[pa.Table]], tally: Tally) -> None:
        for kind, tables in pending.items():
            if tables:
                tally.parts[kind].append(write_part(self.folders[kind], pa.concat_tables(tables), [self.format.id]))
        pending.clear()


def _in_chunks(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join the records of small files, so that parsing is always done on many at once."""
    pending: list[pa.Table] = []
    size = 0
    for table in tables:
        pending += [table] if len(table) else []
        size += table.nbytes
        if size > CHUNK_BYTES / 2 and pending:
            yield pa.concat_tables(pending).combine_chunks()
            pending, size = [], 0
    if pending:
        yield pa.concat_tables(pending).combine_chunks()
