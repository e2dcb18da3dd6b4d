import time

import pytest

from matchlake import api
from matchlake.lake import lock, runs
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import Location
from matchlake.lake.models.publishing import MODELS
from matchlake.lake.tables import writer


@pytest.mark.parametrize("kind", [lock.DiskLock, lock.Lease])
def test_a_lock_has_one_holder_until_released(tmp_path, kind):
    first, second = kind(Location.of(tmp_path)), kind(Location.of(tmp_path))
    assert (first.try_acquire(), second.try_acquire()) == (True, False)
    first.release()
    assert second.try_acquire()
    second.release()


def test_a_lease_that_is_not_renewed_stops_its_holder_and_frees_the_lake(tmp_path, monkeypatch):
    monkeypatch.setenv("MATCHLAKE_LEASE_SECONDS", "1")
    stalled, successor = lock.Lease(Location.of(tmp_path)), lock.Lease(Location.of(tmp_path))
    monkeypatch.setattr(stalled._renewer, "start", lambda: None)
    assert stalled.try_acquire()
    time.sleep(1.1)
    with pytest.raises(MatchlakeError, match="lapsed"):
        stalled.verify()
    assert successor.try_acquire()
    successor.release()


def test_a_claim_that_the_store_was_slow_to_write_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("MATCHLAKE_LEASE_SECONDS", "2")
    lease, write = lock.Lease(Location.of(tmp_path)), Location.write
    with monkeypatch.context() as slow:
        slow.setattr(Location, "write", lambda *arguments: (time.sleep(0.6), write(*arguments)))
        assert not lease.try_acquire()
    assert lease.try_acquire()
    lease.release()


def test_a_lease_that_is_lost_while_rows_are_written_stops_their_commit(tmp_path, monkeypatch):
    def lease_on(root):
        lease = lock.Lease(root)
        assert lease.try_acquire()
        return lease

    def close_and_lose_the_lease(files, close=writer.FileWriter.close):
        Location.of(tmp_path / "_leases").delete()
        return close(files)

    monkeypatch.setattr(runs, "acquire", lease_on)
    lake = api.Lake(tmp_path)
    with pytest.raises(MatchlakeError, match="lapsed"), runs.writing(lake, "test"):  # noqa: PT012
        lake.writer(MODELS).append([{"model_id": "in time"}])
        monkeypatch.setattr(writer.FileWriter, "close", close_and_lose_the_lease)
        lake.writer(MODELS).append([{"model_id": "too late"}])
    assert lake.read_arrow(MODELS)["model_id"].to_pylist() == ["in time"]
    assert lake.version(runs.RUNS) == -1
