"""The driver's half of staging: deal the files out to the executors, and judge the batch that comes back."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from matchlake.intake.batch import Batch
from matchlake.intake.format import Format
from matchlake.intake.sources import Source, plan_tasks
from matchlake.intake.staging import Stager
from matchlake.intake.tally import SKIPPED, Tally
from matchlake.lake.errors import DataRefused
from matchlake.lake.lake import Lake
from matchlake.lake.spark.cluster import require_reachable
from matchlake.quality import suites
from matchlake.quality.rules import READ_ERROR, REJECTED_SHARE, Rule, check_rules

log = logging.getLogger(__name__)


def stage(lake: Lake, record_format: Format, dataset: str, sources: Sequence[Source], suite: suites.Suite) -> Batch:
    """Read the files on the executors. A file that is cut short, or a batch that is mostly bad, is refused whole."""
    rules = rules_of(suite)
    empty_record = record_format.parse(pa.array([b"{}\n"], pa.large_binary())).facts
    check_rules(rules, empty_record)
    reject_folder = lake.scratch / "rejects"
    stager = Stager(record_format, rules, dataset, lake.folder(record_format.table), reject_folder)
    with suites.preloading(lake):
        tally = _read_on_executors(lake, stager, sources)
    batch = Batch(lake, record_format, dataset, sources, tally, reject_folder)
    with batch.discarded_on_error():
        if tally.error:
            raise tally.error
        _judge(batch, suite, empty_record.head(0))
    return batch


def rules_of(suite: suites.Suite) -> list[Rule]:
    return [Rule(suites.title(rule), rule["type"], rule["kwargs"]) for rule in suite["expectations"]]


def _read_on_executors(lake: Lake, stager: Stager, sources: Sequence[Source]) -> Tally:
    context = lake.spark.sparkContext
    if local := [source.location for source in sources if source.location.is_local]:
        require_reachable(lake.spark, local[0])
    log.info("Reading %d file(s), %.1f MB", len(sources), sum(source.size for source in sources) / 1e6)
    tasks = plan_tasks(sources, context.defaultParallelism)
    tally = Tally()
    for of_task in context.parallelize(tasks, max(len(tasks), 1)).map(stager.stage).collect():
        tally.add(of_task)
    return tally


def _judge(batch: Batch, suite: suites.Suite, no_facts: pd.DataFrame) -> None:
    """Have Great Expectations validate a sample that includes the failures, and record the batch's true counts."""
    tally, lake, game = batch.tally, batch.lake, batch.format.game
    skipped = sum(count for reason, count in tally.reasons.items() if reason.startswith(SKIPPED))
    judged, rejected = tally.records.total() - skipped, tally.reasons.total() - skipped
    if not judged:
        return
    sample = pd.concat([no_facts, *tally.samples.values()], ignore_index=True)
    sample[REJECTED_SHARE] = rejected / judged
    verdicts = suites.judge(sample, suite, suites.docs_folder(lake, game, batch.dataset, "validity"))
    failures = [tally.rule_failures[number] for number in range(len(verdicts))]
    for number, verdict in enumerate(verdicts):
        if verdict.column == REJECTED_SHARE:
            failures[number] = rejected
        elif verdict.column != READ_ERROR:  # A record that could not be read has no facts to judge.
            verdicts[number] = replace(verdict, success=verdict.success or not failures[number])
    suites.record(lake, verdicts, failures, game=game, dataset=batch.dataset, suite=suite["name"], element_count=judged)
    if any(verdict.column == REJECTED_SHARE and not verdict.success for verdict in verdicts):
        causes = "; ".join(f"{count:,} x {reason}" for reason, count in tally.reasons.most_common(3))
        raise DataRefused(
            f"{rejected:,} of {judged:,} records are invalid, so nothing was stored; "
            f"are these the right files? {causes}"
        )
