"""What the tasks of an ingest report to the driver."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.tables.files import DataFile

if TYPE_CHECKING:
    import pandas as pd

# Begins the reason for a record that is no fault of the file's, and so does not count toward a refusal.
SKIPPED = "skipped: "
# The key, in `Tally.samples`, of the records that could be read.
READABLE = -1
# The lines in each split, by file name and start. They turn a split's line numbers into the file's.
LineCounts = Counter[tuple[str, int]]


def general_reason(reason: str) -> str:
    """A reason without the record's own value or place, so that records can be counted by it."""
    return re.sub(r'(?<="): .*| \(byte \d+\)|(?<=\[)\d+(?=\])', "", reason)[:120]


@dataclass
class Tally:
    """It stays small however many records there are."""

    # How many records each file held, and how many were rejected for each reason.
    records: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    # How many values each rule judged, and how many failed it, by the rule's place in the suite.
    rule_values: Counter[int] = field(default_factory=Counter)
    rule_failures: Counter[int] = field(default_factory=Counter)
    line_counts: LineCounts = field(default_factory=Counter)
    # The files in each archive, and why a file gave no records.
    members: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    # The files that are left to another of the game's formats.
    passed_on: set[str] = field(default_factory=set)
    # The staged files of valid rows, of rejected records, of parts of records, and of the side table's rows.
    row_files: list[DataFile] = field(default_factory=list)
    reject_files: list[DataFile] = field(default_factory=list)
    part_files: list[DataFile] = field(default_factory=list)
    side_files: list[DataFile] = field(default_factory=list)
    # Each task's least and greatest id, and whether any task met an id twice.
    id_ranges: list[tuple[int, int]] = field(default_factory=list)
    has_repeated_id: bool = False
    # What the first record's id would be, counting back by one from a valid record's. If the ids count up by one, all
    # agree; else two of the values are kept.
    first_ids: set[int] = field(default_factory=set)
    # Rows for small reference tables, by table name and key.
    references: dict[tuple[str, Any], dict[str, Any]] = field(default_factory=dict)
    referenced_ids: set[int] = field(default_factory=set)
    # The facts of the first few records that could be read, and of the first few that broke each rule.
    samples: dict[int, "pd.DataFrame"] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: MatchlakeError | None = None
    # Why each file could not be read, if the task was to read on past it.
    refused: dict[str, str] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        """`other` is of the records that follow."""
        self.note_first_ids(first_id - self.records.total() for first_id in other.first_ids)
        self.records.update(other.records)
        self.reasons.update(other.reasons)
        self.rule_values.update(other.rule_values)
        self.rule_failures.update(other.rule_failures)
        self.line_counts.update(other.line_counts)
        for archive, names in other.members.items():
            self.members.setdefault(archive, []).extend(names)
        self.left_out.update(other.left_out)
        self.passed_on |= other.passed_on
        self.part_files += other.part_files
        self.side_files += other.side_files
        self.row_files += other.row_files
        self.reject_files += other.reject_files
        self.id_ranges += other.id_ranges
        self.has_repeated_id |= other.has_repeated_id
        self.references.update(other.references)
        self.referenced_ids |= other.referenced_ids
        self.samples = other.samples | self.samples
        self.notes = list(dict.fromkeys(self.notes + other.notes))
        self.error = self.error or other.error
        self.refused = other.refused | self.refused

    def note_first_ids(self, first_ids: Iterable[int]) -> None:
        if len(self.first_ids) < 2:
            self.first_ids.update(first_ids)

    def may_have_any(self, ids: pa.ChunkedArray) -> bool:
        """Whether any of these ids is in the range of some task's valid rows."""
        in_ranges = (pc.and_(pc.greater_equal(ids, low), pc.less_equal(ids, high)) for low, high in self.id_ranges)
        return any(pc.any(is_in_range).as_py() for is_in_range in in_ranges)

    @property
    def valid_rows(self) -> int:
        return self.records.total() - self.reasons.total()
