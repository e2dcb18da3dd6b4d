"""Commits a staged batch as if it had run once, and accounts for every record."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake import constraints, duplicates, ledger, quarantine
from matchlake.intake.batch import STAGED_AT, Batch
from matchlake.intake.format import ORIGIN, Format
from matchlake.intake.quarantine import QUARANTINE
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
    replaced: int = 0
    duplicates: int = 0
    # Duplicates that filled a gap in their stored row.
    filled: int = 0
    # The rows for the quarantine, and how many there are for each reason.
    turned_down: list[DataFrame] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)
    # The quarantine's rows that are out of date once the batch is stored.
    mended: DataFrame | None = None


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
        outcome.mended = quarantine.add(batch, outcome.turned_down)
        batch.append_to_table()
    lake.derive_from(table)
    if then:
        then()
    # Last, so that a retry that is killed still has its records to do again.
    if outcome.mended is not None:
        lake.writer(QUARANTINE).delete_rows(outcome.mended, game=batch.format.game, dataset=batch.dataset)
    ledger.record(batch)
    return _summary(batch, outcome)


def nothing_new(lake: Lake, record_format: Format, dataset: str, files: int) -> Summary:
    """End an ingest whose files are all unchanged."""
    lake.derive_from(record_format.table)
    counts = dict.fromkeys(("records", "stored", "quarantined", "duplicates", "filled", "replaced", "files"), 0)
    lake.run.details.update(counts, unchanged_files=files)
    return Summary(f"{dataset}: nothing new; {files:,} unchanged file(s) skipped", counts)


def _without_violations(batch: Batch, outcome: Outcome) -> Batch:
    violations = constraints.violations(batch)
    if violations is None:
        return batch
    reasons = Counter({row["reason"]: row["count"] for row in violations.groupBy("reason").count().collect()})
    if not reasons:
        return batch
    if _is_most(batch, reasons.total(), outcome.new):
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
        by_verdict = resolution.verdicts.groupBy("verdict").agg(F.count("*"), F.count("moved_to")).collect()
        counts = Counter({verdict: count for verdict, count, _ in by_verdict})
        if counts["conflict"]:
            with batch.discarded_on_error():
                if check_conflicts:
                    check_conflicts(resolution.verdicts)
                _refuse_conflicts(batch, resolution.verdicts, counts)
            outcome.turned_down.append(resolution.conflicts)
            outcome.reasons[f"same {record_format.id} as a record with other content"] = counts["conflict"]
        outcome.new, outcome.filled, outcome.replaced = counts["new"], counts["fills"], counts["replaces"]
        outcome.duplicates = counts["duplicate"] + counts["fills"]

        # Taken now: after the commit, Spark may drop its cache, and judge against the rows as they then are.
        has_moves = any(moved for _, _, moved in by_verdict) and not batch.request.is_retry
        moves = resolution.moves.localCheckpoint() if has_moves else None
        writer = batch.lake.writer(record_format.table)
        outcome.mended = quarantine.add(batch, outcome.turned_down)
        if outcome.replaced:
            columns = [*record_format.content, *record_format.fillable, *ORIGIN]
            writer.correcting().update(resolution.changes, columns, insert_new=True, dataset=batch.dataset)
        elif outcome.filled:
            filler = writer.correcting() if _fills_an_input(batch, resolution.verdicts) else writer
            filler.fill(resolution.changes, record_format.fillable, insert_new=True, dataset=batch.dataset)
        elif outcome.new:
            batch.edited(resolution.changes).append_to_table()
        if moves is not None:
            writer.update(moves, ["position"], dataset=batch.dataset)
        batch.discard()
    finally:
        resolution.verdicts.unpersist()


def _fills_an_input(batch: Batch, verdicts: DataFrame) -> bool:
    """Whether a stored row gains a value that a derived table is computed from, and does not only repeat."""
    derivations = [derivation for derivation in batch.lake.derivations if derivation.source == batch.format.table]
    inputs = {name for derivation in derivations for name in derivation.inputs if name not in derivation.copied}
    filled = verdicts.where("verdict = 'fills'").select(F.explode("fills")).distinct().collect()
    return any(name in inputs for (name,) in filled)


def _refuse_conflicts(batch: Batch, verdicts: DataFrame, counts: Counter[str]) -> None:
    key = batch.format.id
    if batch.request.replace:
        standing = verdicts.groupBy(key).agg(F.min("source").alias("standing"))
        disputed = verdicts.where("verdict = 'conflict'").join(standing, key, "inner").where("source != standing")
        for row in disputed.take(1):
            raise DataRefused(
                f"{row.standing} and {row.source} differ on {key} {row[key]}, so nothing was stored; "
                "with --replace, give only the corrected one"
            )
    elif _is_most(batch, counts["conflict"], counts.total()):
        raise DataRefused(
            f"{counts['conflict']:,} of {counts.total():,} records contradict others with the same {key}, so nothing "
            "was stored; give these files a dataset of their own, or pass --replace if they are corrections"
        )


def _is_most(batch: Batch, turned_down: int, rows: int) -> bool:
    return turned_down > max(FEW_ROWS, rows / 2) and not batch.request.is_retry


def _summary(batch: Batch, outcome: Outcome) -> Summary:
    reasons = batch.tally.reasons + outcome.reasons
    counts = {
        "records": batch.tally.records.total(),
        "stored": outcome.new + outcome.replaced,
        "quarantined": reasons.total(),
        "duplicates": outcome.duplicates,
        "filled": outcome.filled,
        "replaced": outcome.replaced,
        "files": len(batch.request.sources),
    }
    batch.lake.run.details.update(counts)
    account = "{records:,} records = {stored:,} stored + {quarantined:,} quarantined + {duplicates:,} duplicates"
    lines = [f"{batch.dataset}: {account.format(**counts)}"]
    if outcome.replaced:
        lines.append(f"  {outcome.replaced:,} of those stored took the place of an earlier record")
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
    left_out: dict[str, list[str]] = {}
    for name, cause in tally.left_out.items():
        left_out.setdefault(cause, []).append(name)
    notes = [
        f"left out {names[0]}{f' and {len(names) - 1:,} more' if names[1:] else ''}: {cause}"
        for cause, names in left_out.items()
    ]
    if not batch.request.is_retry and not tally.part_files:
        explained = tally.passed_on.union(tally.left_out)
        quiet = [name for name in batch.file_names if not tally.records[name] and name not in explained]
        notes += [f"{name} holds no records" for name in quiet if name not in mentioned]
    return tally.notes + notes
