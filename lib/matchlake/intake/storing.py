"""Commits a staged batch as if it had run once, and accounts for every record."""

from collections import Counter
from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake import duplicates, ledger, quarantine
from matchlake.intake.batch import Batch
from matchlake.lake.errors import DataRefused
from matchlake.lake.summary import Summary

# Up to this many are corrections or slips, whatever their share of the batch.
MANY_CONFLICTS = 100


def resolve(batch: Batch) -> duplicates.Resolution:
    return duplicates.resolve(batch.rows, batch.rivals(), batch.form)


def commit(
    batch: Batch,
    vet: Callable[[DataFrame], None] | None = None,
    complete: Callable[[], None] = lambda: None,
) -> Summary:
    """Store what is new, in one commit.

    `vet` sees the verdicts on repeated keys first, and may refuse the batch; `complete` runs once the rows are stored.
    """
    counts = Counter(new=sum(part.rows for part in batch.tally.parts["rows"]))
    batch.derivation.refresh(batch.lake)
    if counts["new"] and duplicates.has_repeated_key(batch.rows, batch.rivals(), batch.form.id):
        counts = _commit_resolved(batch, vet)
    else:
        quarantine.store(batch)
        batch.commit()
    complete()
    batch.derivation.refresh(batch.lake)
    ledger.record(batch)
    return _summary(batch, counts)


def _commit_resolved(batch: Batch, vet: Callable[[DataFrame], None] | None) -> Counter[str]:
    found = resolve(batch)
    try:
        counts = Counter({row[0]: row[1] for row in found.verdicts.groupBy("verdict").count().collect()})
        with batch.discarded_on_error():
            if vet and counts["conflict"]:
                vet(found.verdicts)
            if counts["conflict"] > max(MANY_CONFLICTS, counts.total() / 2):
                raise DataRefused(
                    f"{counts['conflict']:,} of {counts.total():,} records contradict others with the same "
                    f"{batch.form.id}, so nothing was stored; give these files a dataset of their own"
                )
        quarantine.store(batch, found.conflicts if counts["conflict"] else None)
        if counts["fills"]:
            changes = found.changes.withColumn("dataset", F.lit(batch.dataset))
            batch.lake.fill(batch.form.table, changes, batch.form.fillable, dataset=batch.dataset)
        elif counts["new"]:
            batch.edited(rows=found.changes).commit()
        batch.discard()
    finally:
        found.verdicts.unpersist()
    return counts


def _summary(batch: Batch, verdicts: Counter[str]) -> Summary:
    tally = batch.tally
    counts = {
        "records": tally.records.total(),
        "stored": verdicts["new"],
        "quarantined": tally.reasons.total() + verdicts["conflict"],
        "duplicates": verdicts["duplicate"] + verdicts["fills"],
        "filled": verdicts["fills"],
        "files": len(batch.sources),
    }
    batch.lake.run.details.update(counts)
    line = "{records:,} records = {stored:,} stored + {quarantined:,} quarantined + {duplicates:,} duplicates"
    lines = [f"{batch.dataset}: " + line.format(**counts)]
    if counts["filled"]:
        lines.append(f"  {counts['filled']:,} stored rows gained a label or another missing value")
    reasons = tally.reasons + Counter({f"same {batch.form.id} as a record with other content": verdicts["conflict"]})
    lines += [f"  quarantined {count:,}: {reason}" for reason, count in reasons.most_common(8)]
    noted = " ".join(tally.notes)
    empty = [
        f"{file.name} holds no records"
        for file in batch.sources
        if not tally.records[file.name] and file.name not in noted
    ]
    notes = tally.notes + empty
    lines += [f"  {note}" for note in notes[:20]] + [f"  and {len(notes) - 20} more notes"] * (len(notes) > 20)
    return Summary("\n".join(lines), counts)
