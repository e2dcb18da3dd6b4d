"""One writer at a time: a lock that lives in the lake and frees itself when its holder dies."""

import contextlib
import logging
import random
import threading
import time
import uuid

import filelock

from matchlake.lake.errors import MatchlakeError, describe, seconds_in
from matchlake.lake.location import Location

log = logging.getLogger(__name__)


class DiskLock:
    """The lock of a lake on a disk. The operating system drops it with the process, also over NFS."""

    def __init__(self, root: Location) -> None:
        self._lock = filelock.FileLock(f"{root.path}/_lock", thread_local=False)

    def try_acquire(self) -> bool:
        with contextlib.suppress(filelock.Timeout):
            self._lock.acquire(blocking=False)
        return self._lock.is_locked

    def verify(self) -> None:
        """It cannot be lost."""

    def release(self) -> None:
        self._lock.release()


class Lease:
    """The lock of a lake in an object store.

    Each contender writes a claim, then lists the claims; only one that finds itself alone goes on.
    That needs no conditional write, and claims are aged by the store's clock alone.
    """

    def __init__(self, root: Location) -> None:
        self._claim = root / "_leases" / uuid.uuid4().hex
        self._seconds = seconds_in("MATCHLAKE_LEASE_SECONDS", 60)
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewed = 0.0

    def try_acquire(self) -> bool:
        self._write_claim()
        claims = self._claim.parent.listing()
        now = claims.pop(self._claim).mtime
        is_contested = any((now - claim.mtime).total_seconds() <= self._seconds for claim in claims.values())
        # A store that is waking up may take most of a lease to write the claim.
        is_fresh = time.time() - self._renewed < self._seconds / 4
        if is_contested or not is_fresh:
            self._claim.delete()
            return False
        for dead in claims:
            dead.delete()
        self._renewer.start()
        return True

    def verify(self) -> None:
        """Raise unless the lease is still this run's. Whoever takes it over deletes the claim."""
        if not self._is_held():
            raise MatchlakeError("the lake's lock lapsed, so nothing more was written; run the job again")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with contextlib.suppress(OSError):  # It will expire.
            self._claim.delete()

    def _is_held(self) -> bool:
        # Give up well before others may take over, so that a commit under way can land.
        return time.time() - self._renewed <= 0.75 * self._seconds and self._claim.exists()

    def _write_claim(self) -> None:
        started = time.time()
        self._claim.write(b"held")
        self._renewed = started

    def _renew(self) -> None:
        while not self._released.wait(self._seconds / 8):
            with contextlib.suppress(OSError, MatchlakeError):  # The store may be back before the lease lapses.
                if not self._is_held():
                    return
                self._write_claim()


def acquire(root: Location) -> DiskLock | Lease:
    lock = DiskLock(root) if root.is_local else Lease(root)
    wait = seconds_in("MATCHLAKE_LOCK_WAIT", 120)
    deadline = time.monotonic() + wait
    try:
        if lock.try_acquire():
            return lock
    except OSError as error:
        raise MatchlakeError(f"this command writes to {root}, and cannot: {describe(error)}") from error
    log.info("Another run is writing to %s; waiting up to %.0f s", root, wait)
    while time.monotonic() < deadline:
        time.sleep(random.uniform(0.2, 1.5))
        if lock.try_acquire():
            return lock
    raise MatchlakeError(f"another run is writing to {root}; try again when it ends, or raise MATCHLAKE_LOCK_WAIT")
