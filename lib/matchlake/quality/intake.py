"""The driver's half of an ingest: judge the batch, then commit it as if it had run once."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.lake.cluster import require_reachable
from matchlake.lake.derived import Derivation
from matchlake.lake.errors import DataRefused
from matchlake.lake.job import Summary
from matchlake.lake.schema import Table
from matchlake.lake.tables import Lake, collect
from matchlake.quality import duplicates, quarantine, suites
from matchlake.quality.batch import Batch
from matchlake.quality.rules import READ_ERROR, REJECTED_SHARE, Rule, check_rules
from matchlake.quality.sources import Source, plan_tasks
from matchlake.quality.staging import SKIPPED, Format, Stager, Tally

log = logging.getLogger(__name__)
FILES = Table("ops.files")
# Up to this many are corrections or slips, whatever their share of the batch.
MANY_CONFLICTS = 100


def changed(lake: Lake, game: str, dataset: str, sources: Sequence[Source]) -> list[Source]:
    """The files that the dataset has not taken in as they are now."""
    if lake.version(FILES) < 0 or not sources:
        return list(sources)
    taken = set(
        collect(lake.read(FILES, game=game, dataset=dataset).select("source", "size", "modified")).itertuples(False)
    )
    is_due = {source: (source.name, source.size, source.modified) not in taken for source in sources}
    # A CSV of matches and one of picks mean something only together.
    any_csv = any(due for source, due in is_due.items() if source.kind == "csv")
    return [source for source, due in is_due.items() if due or (any_csv and source.kind == "csv")]


def stage(
    lake: Lake,
    form: Format,
    derivation: Derivation,
    dataset: str,
    sources: Sequence[Source],
    suite: suites.Suite,
    will_edit: bool = False,
) -> Batch:
    """Read the files on the executors. A file that is cut short, or a batch that is mostly bad, is refused whole."""
    suites.preload()
    rules = [Rule(suites.title(rule), rule["type"], rule["kwargs"]) for rule in suite["expectations"]]
    no_facts = form.parse(pa.array([b"{}\n"], pa.large_binary())).facts
    check_rules(rules, no_facts)
    for source in {source.location.is_local: source for source in sources}.values():
        require_reachable(lake.spark, source.location)
    log.info("Reading %d file(s), %.1f MB", len(sources), sum(source.size for source in sources) / 1e6)
    folders = {
        "rows": lake.folder(form.table),
        "derived": lake.folder(derivation.target),
        "rejects": lake.scratch / "rejects",
    }
    stager = Stager(form, rules, folders, None if will_edit else derivation.compute)
    context = lake.spark.sparkContext
    tasks = plan_tasks(sources, context.defaultParallelism)
    tally = reduce(Tally.add, context.parallelize(tasks, max(len(tasks), 1)).map(stager).collect(), Tally())
    batch = Batch.of(lake, form, derivation, dataset, sources, tally, folders)
    with batch.discarded_on_error():
        if tally.error:
            raise tally.error
        _judge(batch, suite, no_facts)
    return batch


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
    _record_files(batch)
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


def _judge(batch: Batch, suite: suites.Suite, no_facts: pd.DataFrame) -> None:
    tally, lake = batch.tally, batch.lake
    skipped = sum(count for reason, count in tally.reasons.items() if reason.startswith(SKIPPED))
    judged, rejected = tally.records.total() - skipped, tally.reasons.total() - skipped
    if not judged:
        return
    sample = pd.concat([no_facts.head(0), *tally.samples.values()], ignore_index=True)
    sample[REJECTED_SHARE] = rejected / judged
    docs = suites.docs_folder(lake, batch.form.game, batch.dataset, "validity")
    verdicts = suites.judge(sample, suite, docs)
    failures = [tally.rule_failures[number] for number in range(len(verdicts))]
    for number, verdict in enumerate(verdicts):
        if verdict.column == REJECTED_SHARE:
            failures[number] = rejected
        elif verdict.column != READ_ERROR:  # A record that could not be read has no facts to judge.
            verdicts[number] = replace(verdict, success=verdict.success or not failures[number])
    context = {"game": batch.form.game, "dataset": batch.dataset, "suite": suite["name"], "element_count": judged}
    suites.record(lake, verdicts, failures, **context)
    if any(verdict.column == REJECTED_SHARE and not verdict.success for verdict in verdicts):
        causes = "; ".join(f"{count:,} x {reason}" for reason, count in tally.reasons.most_common(3))
        raise DataRefused(
            f"{rejected:,} of {judged:,} records are invalid, so nothing was stored; "
            f"are these the right files? {causes}"
        )


def _record_files(batch: Batch) -> None:
    """Last of all: from here on the files are skipped."""
    lake = batch.lake
    shared = {
        "game": batch.form.game,
        "dataset": batch.dataset,
        "run_id": lake.run.id,
        "ingested_at": datetime.now(UTC),
    }
    rows = [
        shared
        | {"source": file.name, "size": file.size, "modified": file.modified, "records": batch.tally.records[file.name]}
        for file in batch.sources
    ]
    lake.upsert(FILES, rows)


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


def nothing_new(lake: Lake, dataset: str, files: int) -> Summary:
    counts = dict.fromkeys(("records", "stored", "quarantined", "duplicates", "filled", "files"), 0)
    lake.run.details.update(counts, unchanged_files=files)
    return Summary(f"{dataset}: nothing new; {files:,} unchanged file(s) skipped", counts)
