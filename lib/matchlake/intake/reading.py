"""The driver's half of staging: deal the files out to the executors, and judge the batch that comes back."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from matchlake.intake.batch import Batch
from matchlake.intake.files.sources import Source
from matchlake.intake.files.tasks import plan_tasks
from matchlake.intake.format import Format
from matchlake.intake.readers import record_files
from matchlake.intake.request import Request
from matchlake.intake.staging import Stager
from matchlake.intake.tally import SKIPPED, Tally
from matchlake.lake.errors import DataRefused, FilesRefused
from matchlake.lake.lake import Lake
from matchlake.lake.spark.cluster import require_reachable
from matchlake.quality import suites
from matchlake.quality.rules import REJECTED_SHARE, Rule, check_rules, rules_of

log = logging.getLogger(__name__)


def stage(lake: Lake, record_format: Format, request: Request, check: Callable[[Tally], None] | None = None) -> Batch:
    """Read the files on the executors. A file that is cut short, or a batch that is mostly bad, is refused whole.

    `check` may refuse it too, before the suite's verdicts are recorded.
    """
    rules = rules_of(request.suite)
    check_rules(rules, record_format.facts_of_empty_record())
    folder = lake.folder(record_format.table)
    stager = Stager(record_format, rules, request.dataset, folder, lake.scratch, request.names_refused_files)
    log.info("Reading %d file(s), %.1f MB", len(request.sources), sum(file.size for file in request.sources) / 1e6)
    with suites.preloading(lake):
        batch = _read(lake, stager, request)
        stricter = _stricter(stager, batch)
        if stricter != stager:
            log.info("Reading them again, to set aside what only the whole batch shows to be invalid")
            batch.discard()
            batch = _read(lake, stricter, request)
    with batch.discarded_on_error():
        _refuse_if_nothing_was_read(batch)
        if check:
            check(batch.tally)
        _judge(batch, rules)
    return batch


def _read(lake: Lake, stager: Stager, request: Request) -> Batch:
    record_format = stager.format
    batch = Batch(lake, record_format, request, _run_tasks(lake, stager, request.sources))
    with batch.discarded_on_error():
        if refused := batch.tally.refused:
            raise FilesRefused(next(iter(refused.values())), reasons=refused)
        if record_format.assemble and not batch.tally.error and (assembled := record_format.assemble(batch)):
            of_assembled = replace(
                stager, format=replace(record_format, read=record_files.read), reads_past_refusals=False
            )
            batch.tally.add(_run_tasks(lake, of_assembled, assembled))
        if batch.tally.error:
            raise batch.tally.error
    for archive, members in batch.tally.members.items():
        if not members:
            batch.tally.left_out[archive] = f"no file in it ends in .{', .'.join(record_format.kinds)}"
    return replace(batch)  # Without the frames that it has cached, which lack the assembled rows.


def _run_tasks(lake: Lake, stager: Stager, sources: Sequence[Source]) -> Tally:
    context = lake.spark.sparkContext
    if local := [source.location for source in sources if source.location.is_local]:
        require_reachable(lake.spark, local[0])
    tasks = plan_tasks(sources, context.defaultParallelism)
    tally = Tally()
    for of_task in context.parallelize(tasks, max(len(tasks), 1)).map(stager.stage).collect():
        tally.add(of_task)
    return tally


def _stricter(stager: Stager, batch: Batch) -> Stager:
    """The stager as it would have been, had it known the whole batch."""
    rules = [
        rule if _holds(batch, number, rule) else rule.without_tolerance() for number, rule in enumerate(stager.rules)
    ]
    record_format = stager.format
    if record_format.stricter_parser and (parser := record_format.stricter_parser(batch.lake, batch.tally)):
        record_format = replace(record_format, parse=parser)
    return replace(stager, format=record_format, rules=rules)


def _holds(batch: Batch, number: int, rule: Rule) -> bool:
    values = batch.tally.rule_values[number]
    if batch.request.is_retry:  # Rejects alone would fail any `mostly`, so the stored rows count as having passed.
        values += batch.lake.count(batch.format.table, dataset=batch.dataset)
    return rule.holds(batch.tally.rule_failures[number], values)


def _refuse_if_nothing_was_read(batch: Batch) -> None:
    """Beside other files, one that holds no records is only noted."""
    tally, request = batch.tally, batch.request
    has_any = tally.records or tally.references or tally.side_files or tally.passed_on
    if tally.left_out and not (has_any or request.is_retry or request.may_hold_nothing):
        name, cause = next(iter(tally.left_out.items()))
        others = f", and neither do the {len(tally.left_out) - 1:,} other(s)" if len(tally.left_out) > 1 else ""
        raise DataRefused(f"{name} holds no records ({cause}){others}; are these the right files?")


def _judge(batch: Batch, rules: list[Rule]) -> None:
    """Have Great Expectations validate a sample that includes the failures, and record the batch's true counts."""
    tally, lake, game, suite = batch.tally, batch.lake, batch.format.game, batch.request.suite
    skipped = sum(count for reason, count in tally.reasons.items() if reason.startswith(SKIPPED))
    judged, rejected = tally.records.total() - skipped, tally.reasons.total() - skipped
    if not judged:
        return
    sample = pd.concat(tally.samples.values(), ignore_index=True)
    sample[REJECTED_SHARE] = rejected / judged
    verdicts = suites.judge(sample, suite, suites.docs_folder(lake, game, batch.dataset, "validity"))
    failures = [tally.rule_failures[number] for number in range(len(rules))]
    for number, rule in enumerate(rules):
        if rule.column == REJECTED_SHARE:
            failures[number] = rejected
        else:
            verdicts[number] = replace(verdicts[number], success=_holds(batch, number, rule))
        if failures[number] and not rule.is_critical and not verdicts[number].success:
            tally.notes.insert(0, f"{verdicts[number].severity}: {failures[number]:,} x {rule.breach}")
    suites.record(lake, verdicts, failures, game=game, dataset=batch.dataset, suite=suite["name"], element_count=judged)
    if any(verdict.column == REJECTED_SHARE and verdict.blocks for verdict in verdicts):
        causes = "; ".join(f"{count:,} x {reason}" for reason, count in tally.reasons.most_common(3))
        raise DataRefused(
            f"{rejected:,} of {judged:,} records are invalid, so nothing was stored; "
            f"are these the right files? {causes}"
        )
