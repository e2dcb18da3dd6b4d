"""Commits a staged batch as if it had run once, and accounts for every record."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from matchlake.intake import constraints, duplicates, ledger, quarantine
from matchlake.intake.batch import STAGED_AT, Batch
from matchlake.intake.format import Format
from matchlake.lake.errors import DataRefused
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary

# Up to this many rows that are turned down are corrections or slips, whatever their share of the batch.
FEW_ROWS = 100
MAX_REASONS_SHOWN = 8
MAX_NOTES_SHOWN = 20
# Sees the verdicts on a batch that has conflicts, and may refuse it.
ConflictCheck = Callable[[DataFrame], None]


@dataclass
class Outcome:
    """What became of a batch's valid rows."""

    new: int
    duplicates: int = 0
    # Duplicates that filled a gap in their stored row.
    filled: int = 0
    # The rows for the quarantine, and how many there are for each reason.
    turned_down: list[DataFrame] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)


def commit(
    batch: Batch, check_conflicts: ConflictCheck | None = None, then: Callable[[], None] | None = None
) -> Summary:
    """Store what is new, in one commit. `then` is a game's own last step, taken before the files count as ingested."""
    lake, table = batch.lake, batch.format.table
    outcome = Outcome(new=batch.tally.valid_rows)
    with batch.discarded_on_error():
        lake.derive_from(table)  # Afterwards, this batch is all that the derived tables lack.
        batch = _without_violations(batch, outcome)
    if outcome.new and duplicates.has_repeated_key(batch):
        _commit_with_repeated_keys(batch, outcome, check_conflicts)
    else:
        quarantine.store(batch, outcome.turned_down)
        batch.append_to_table()
    lake.derive_from(table)
    if then:
        then()
    ledger.record(batch)
    return _summary(batch, outcome)


def nothing_new(lake: Lake, record_format: Format, dataset: str, files: int) -> Summary:
    """End an ingest whose files are all unchanged."""
    lake.derive_from(record_format.table)
    counts = dict.fromkeys(("records", "stored", "quarantined", "duplicates", "filled", "files"), 0)
    lake.run.details.update(counts, unchanged_files=files)
    return Summary(f"{dataset}: nothing new; {files:,} unchanged file(s) skipped", counts)


def _without_violations(batch: Batch, outcome: Outcome) -> Batch:
    violations = constraints.violations(batch)
    if violations is None:
        return batch
    reasons = Counter({row["reason"]: row["count"] for row in violations.groupBy("reason").count().collect()})
    if not reasons:
        return batch
    if _is_most(reasons.total(), outcome.new):
        raise DataRefused(
            f"{reasons.total():,} of {outcome.new:,} records are turned down, so nothing was stored; "
            f"the commonest {reasons.most_common(1)[0][0]}"
        )
    outcome.new -= reasons.total()
    outcome.reasons += reasons
    outcome.turned_down.append(batch.rows.join(violations, STAGED_AT, "inner"))
    return batch.edited(batch.rows.join(violations, STAGED_AT, "left_anti"))


def _commit_with_repeated_keys(batch: Batch, outcome: Outcome, check_conflicts: ConflictCheck | None) -> None:
    record_format = batch.format
    resolution = duplicates.resolve(batch)
    try:
        verdicts = resolution.verdicts.groupBy("verdict").count().collect()
        counts = Counter({row["verdict"]: row["count"] for row in verdicts})
        if counts["conflict"]:
            with batch.discarded_on_error():
                if check_conflicts:
                    check_conflicts(resolution.verdicts)
                if _is_most(counts["conflict"], counts.total()):
                    raise DataRefused(
                        f"{counts['conflict']:,} of {counts.total():,} records contradict others with the same "
                        f"{record_format.id}, so nothing was stored; give these files a dataset of their own"
                    )
            outcome.turned_down.append(resolution.conflicts)
            outcome.reasons[f"same {record_format.id} as a record with other content"] = counts["conflict"]
        outcome.new, outcome.filled = counts["new"], counts["fills"]
        outcome.duplicates = counts["duplicate"] + counts["fills"]

        quarantine.store(batch, outcome.turned_down)
        if outcome.filled:
            writer = batch.lake.writer(record_format.table)
            writer.fill(resolution.changes, record_format.fillable, insert_new=True, dataset=batch.dataset)
        elif outcome.new:
            batch.edited(resolution.changes).append_to_table()
        batch.discard()
    finally:
        resolution.verdicts.unpersist()


def _is_most(turned_down: int, rows: int) -> bool:
    return turned_down > max(FEW_ROWS, rows / 2)


def _summary(batch: Batch, outcome: Outcome) -> Summary:
    reasons = batch.tally.reasons + outcome.reasons
    counts = {
        "records": batch.tally.records.total(),
        "stored": outcome.new,
        "quarantined": reasons.total(),
        "duplicates": outcome.duplicates,
        "filled": outcome.filled,
        "files": len(batch.sources),
    }
    batch.lake.run.details.update(counts)
    account = "{records:,} records = {stored:,} stored + {quarantined:,} quarantined + {duplicates:,} duplicates"
    lines = [f"{batch.dataset}: {account.format(**counts)}"]
    if outcome.filled:
        lines.append(f"  {outcome.filled:,} stored rows gained a label or another missing value")
    lines += [f"  quarantined {count:,}: {reason}" for reason, count in reasons.most_common(MAX_REASONS_SHOWN)]
    notes = _notes(batch)
    lines += [f"  {note}" for note in notes[:MAX_NOTES_SHOWN]]
    if len(notes) > MAX_NOTES_SHOWN:
        lines.append(f"  and {len(notes) - MAX_NOTES_SHOWN} more notes")
    return Summary("\n".join(lines), counts)


def _notes(batch: Batch) -> list[str]:
    """The tasks' notes, and one for each file that gave nothing and that they do not mention."""
    tally, mentioned = batch.tally, " ".join(batch.tally.notes)
    empty = [source.name for source in batch.sources if not tally.records[source.name] and source.name not in mentioned]
    return tally.notes + [f"{name} holds no records" for name in empty]
