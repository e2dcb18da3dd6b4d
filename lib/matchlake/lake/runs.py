"""A run: it holds the lock, cleans up after dead runs, and is recorded in `ops.runs` however it ends."""

import contextlib
import json
import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from matchlake.lake import lock as locks
from matchlake.lake.errors import DataRefused, UsageError, describe
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.models import publishing as models
from matchlake.lake.schema import Table
from matchlake.lake.store import FORMAT_VERSION

log = logging.getLogger(__name__)
RUNS = Table("ops.runs")


@dataclass
class Run:
    id: str
    lock: locks.DiskLock | locks.Lease
    # Whatever the job notes here is stored with the run.
    details: dict[str, Any] = field(default_factory=dict)


@contextlib.contextmanager
def writing(lake: Lake, job: str, dataset: str | list[str] | None = None) -> Iterator[Run]:
    """Run a job that writes. Inside another run, it shares that run's lock."""
    is_outermost = not lake.runs
    if isinstance(dataset, str) and (
        not dataset or dataset != dataset.strip() or not dataset.isprintable() or len(dataset.encode()) > 80
    ):
        raise UsageError("a dataset's name is 1 to 80 bytes of printable text, with no space at either end")
    lake.spark  # noqa: B018  A cluster that cannot use this lake is refused before the lake is touched.
    with contextlib.ExitStack() as cleanup:
        lock = locks.acquire(lake.root) if is_outermost else lake.run.lock
        if is_outermost:
            cleanup.callback(lock.release)
        started = datetime.now(UTC)
        run = Run(f"{started:%Y%m%dT%H%M%S%f}"[:-3] + f"-{secrets.token_hex(2)}", lock)
        datasets = ", ".join(dataset) if isinstance(dataset, list) else dataset
        row = {"run_id": run.id, "job": job, "dataset": datasets, "started_at": started.isoformat()}
        # Until the run ends, this note is its record: a later run that finds it knows that it was killed.
        note = lake.root / "_runs" / f"{run.id}.json"
        note.write(json.dumps(row | {"status": "killed"}).encode())
        lake.runs.append(run)
        cleanup.callback(lake.runs.pop)
        try:
            if is_outermost:
                _recover(lake, note)
            yield run
        except BaseException as error:
            status = "blocked" if isinstance(error, DataRefused) else "failed"
            with contextlib.suppress(Exception):  # The store or Spark may be what failed; the note then stays.
                _finish(lake, note, row | {"status": status, "error": describe(error)})
            raise
        _finish(lake, note, row | {"status": "succeeded"})


def _finish(lake: Lake, note: Location, row: dict[str, Any]) -> None:
    row |= {"ended_at": datetime.now(UTC).isoformat(), "details": json.dumps(lake.runs[-1].details, default=str)}
    note.write(json.dumps(row).encode())
    _record(lake, [row])
    note.delete()
    lake.scratch.delete()


def _record(lake: Lake, rows: list[dict[str, Any]]) -> None:
    times = ("started_at", "ended_at")
    lake.append(
        RUNS, [row | {name: datetime.fromisoformat(row[name]) for name in times if name in row} for row in rows]
    )


def _recover(lake: Lake, own_note: Location) -> None:
    if not lake.marker.exists():
        lake.marker.write(json.dumps({"format_version": FORMAT_VERSION}).encode())
    notes = [note for note in own_note.parent.listing() if note != own_note and note.name.endswith(".json")]
    if notes:
        rows = [json.loads(note.read()) for note in notes]
        recorded = {row.run_id for row in lake.read(RUNS, run_id=[row["run_id"] for row in rows]).collect()}
        _record(lake, [row for row in rows if row["run_id"] not in recorded])
        log.info("Cleaning up after %d interrupted run(s)", len(notes))
        (lake.root / "_scratch").delete()
    models.remove_unfinished(lake)
    if notes:
        models.mark_current(lake)
    for note in notes:
        note.delete()
