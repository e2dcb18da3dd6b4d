"""The driver's half of staging: deal the files out to the executors, and judge the batch that comes back."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import pandas as pd
import pyarrow as pa

from matchlake.intake.batch import Batch
from matchlake.intake.sources import Source, plan_tasks
from matchlake.intake.staging import SKIPPED, Format, Stager, Tally
from matchlake.lake.derived import Derivation
from matchlake.lake.errors import DataRefused
from matchlake.lake.lake import Lake
from matchlake.lake.preloading import preloading
from matchlake.lake.spark.cluster import require_reachable
from matchlake.quality import suites
from matchlake.quality.rules import READ_ERROR, REJECTED_SHARE, Rule, check_rules

log = logging.getLogger(__name__)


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
    with preloading(suites.LIBRARY):
        tally = reduce(Tally.add, context.parallelize(tasks, max(len(tasks), 1)).map(stager).collect(), Tally())
    batch = Batch.of(lake, form, derivation, dataset, sources, tally, folders)
    with batch.discarded_on_error():
        if tally.error:
            raise tally.error
        _judge(batch, suite, no_facts)
    return batch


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
