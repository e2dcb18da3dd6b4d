"""A run: it holds the lock, cleans up after dead runs, and is recorded in `ops.runs` however it ends."""

import contextlib
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from matchlake.lake.errors import DataRefused, MatchlakeError, as_raised_in_workers, describe
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.lock import DiskLock, Lease, acquire
from matchlake.lake.migrations import migrate
from matchlake.lake.models import publishing
from matchlake.lake.run_ids import is_run_id, new_run_id
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.version import TableVersion

log = logging.getLogger(__name__)
RUNS = Table("ops.runs")
# A run's row of `ops.runs`, with its times as text.
Record = dict[str, Any]


@dataclass
class Run:
    id: str
    job: str
    lock: DiskLock | Lease
    # Whatever the job notes here is stored with the run.
    details: dict[str, Any] = field(default_factory=dict)
    # The derived tables that this run has brought up to date.
    caught_up: set[Table] = field(default_factory=set)
    # The version of each table that it last read, and when that was written.
    opened: dict[Table, tuple[TableVersion, int | None]] = field(default_factory=dict)


@contextlib.contextmanager
def writing(lake: Lake, job: str, dataset: str | Sequence[str] | None = None) -> Iterator[Run]:
    """Run a job that writes. Inside another run, it shares that run's lock."""
    is_outermost = not lake.runs
    with contextlib.ExitStack() as cleanup:
        if is_outermost:
            lock = acquire(lake.root)
            cleanup.callback(lock.release)
            lake.format_version()  # A newer matchlake may have held the lock.
        else:
            lock = lake.run.lock
        started = datetime.now(UTC)
        run = Run(new_run_id(started), job, lock)
        datasets = dataset if dataset is None or isinstance(dataset, str) else ", ".join(dataset)
        record = {"run_id": run.id, "job": job, "dataset": datasets, "started_at": started.isoformat()}
        # Until the run ends, this note is its record: a later run that finds it knows that it was killed.
        note = lake.root / "_runs" / f"{run.id}.json"
        note.write_note(record | {"status": "killed"})
        lake.runs.append(run)
        cleanup.callback(lake.runs.pop)
        try:
            has_recovered = False
            if is_outermost:
                migrate(lake)
                has_recovered = _recover(lake, note)
            with as_raised_in_workers():
                yield run
            if is_outermost:
                _refresh(lake.refresh_digests)
            # A command that has not needed the JVM does not start one for this, unless a dead run left it undone.
            if is_outermost and (lake.has_used_spark or has_recovered):
                _refresh(lake.refresh_rollups)
        except BaseException as error:
            status = error.status if isinstance(error, MatchlakeError) else "failed"
            with contextlib.suppress(Exception):  # The store or Spark may be what failed; the note then stays.
                _finish(lake, note, record | {"status": status, "error": describe(error)})
            raise
        _finish(lake, note, record | {"status": "succeeded"})


def _refresh(refresh_tables: Callable[[], None]) -> None:
    """An edit or a constraint of the user's may prevent it. That is no failure of this job, whose work is done."""
    try:
        refresh_tables()
    except MatchlakeError as error:
        log.warning("A derived table stays out of date for other engines, since %s", error)


def _finish(lake: Lake, note: Location, record: Record) -> None:
    record |= {"ended_at": datetime.now(UTC).isoformat(), "details": json.dumps(lake.run.details, default=str)}
    lake.run.lock.verify()  # If the lock was lost, its new holder has recorded this run as killed.
    note.write_note(record)
    if _store(lake, record):
        note.delete()
    lake.scratch.delete()


def _store(lake: Lake, record: Record) -> bool:
    """Add a run to `ops.runs`. A constraint of the user's may refuse it, which must not hold up the lake's jobs."""
    # A path or an argument need not be valid UTF-8, and an error may quote it.
    texts = {name: text.encode(errors="backslashreplace").decode() for name, text in record.items() if text}
    times = {name: datetime.fromisoformat(record[name]) for name in ("started_at", "ended_at") if name in record}
    try:
        lake.writer(RUNS).append([texts | times])
    except DataRefused as error:
        log.warning("Run %s stays a note in _runs/, since %s", record["run_id"], error)
        return False
    return True


def _recover(lake: Lake, own_note: Location) -> bool:
    """Remove what dead runs left half done, and record them. Tells whether there were any."""
    publishing.remove_unfinished(lake)
    notes = {_run_id_of(note): note for note in own_note.parent.listing() if note != own_note}
    notes = {run_id: note for run_id, note in notes.items() if is_run_id(run_id)}
    if not notes:
        return False
    log.info("Cleaning up after %d interrupted run(s)", len(notes))
    lake.scratch.parent.delete()
    publishing.mark_current(lake)
    recorded = lake.read_arrow(RUNS, ["run_id"], run_id=list(notes))["run_id"].to_pylist()
    for run_id, note in notes.items():
        # A host that loses power may leave a note empty; its name still tells the run.
        if run_id in recorded or _store(lake, {"run_id": run_id, "status": "killed"} | note.read_note()):
            note.delete()
    return True


def _run_id_of(note: Location) -> str:
    return note.name.removesuffix(".json")
