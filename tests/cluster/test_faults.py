import signal
import sys
import time
from pathlib import Path

import pytest
from comparing import assert_same_tables, read, statuses
from services import wait_for

from matchlake.lake.models import registry
from matchlake.lake.store import Store

# In the order in which a run reaches them, so that each run gets a little further than the last.
POINTS = (
    "hearthstone.snapshots",
    "hearthstone.features",
    "ops.files",
    "model.json",
    "hearthstone.pin",
    "hearthstone.predictions",
    "dota.picks_bans",
)


def test_a_driver_killed_at_each_stage_loses_and_duplicates_nothing(start, inputs, local_lake, tmp_path):
    command = ("run", inputs / "pipeline.toml", "--lake", tmp_path)
    for point in POINTS:
        killed = start(sys.executable, Path(__file__).with_name("die_at.py"), point, *command)
        assert killed.wait() == -signal.SIGKILL, killed.output
        if point == "model.json":
            assert registry.unfinished(Store(tmp_path))
            assert registry.current_id(Store(tmp_path), "hearthstone") is None
    start("matchlake", *command).succeeds()
    assert_same_tables(tmp_path, local_lake)
    assert statuses(tmp_path) == ["killed"] * len(POINTS) + ["succeeded"]
    assert len(set(read(tmp_path, "ops.metrics")["model_id"].to_pylist())) == 1


@pytest.mark.parametrize("on_s3", [False, True], ids=["disk", "s3"])
def test_of_two_runs_started_at_once_one_waits(start, store, inputs, tmp_path, on_s3):
    lake = "s3a://matchlake/race" if on_s3 else tmp_path
    runs = [start("matchlake", "dota", "ingest", inputs / "dota", "--dataset", "d", "--lake", lake) for _ in range(2)]
    outputs = sorted((run.succeeds() for run in runs), key=lambda output: "nothing new" in output)
    assert "100 stored" in outputs[0]
    assert "Another run is writing" in outputs[1]
    assert (len(read(lake, "dota.matches")), statuses(lake, "dota ingest")) == (100, ["succeeded"] * 2)


def test_a_run_on_s3_is_completed_after_a_kill_and_an_outage(start, store, s3_inputs, local_lake, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text(
        "spark.hadoop.fs.s3a.attempts.maximum 1\nspark.hadoop.fs.s3a.retry.limit 2\n"
    )
    lake = "s3a://matchlake/outage"
    command = ("run", f"{s3_inputs}/pipeline.toml", "--lake", lake)
    assert (
        start(sys.executable, Path(__file__).with_name("die_at.py"), "hearthstone.features", *command).wait()
        == -signal.SIGKILL
    )

    interrupted = start("matchlake", *command, SPARK_CONF_DIR=str(tmp_path))
    wait_for(lambda: "Fitting five folds" in interrupted.output)
    store.signal(signal.SIGTERM)
    store.wait()
    assert interrupted.wait() == 1
    assert interrupted.output.splitlines()[-1].startswith("error: ")
    assert "\tat " not in interrupted.output
    store.start()
    wait_for(lambda: Store(lake).marker.read())
    time.sleep(2)

    start("matchlake", *command).succeeds()
    assert_same_tables(lake, local_lake)
    assert statuses(lake) == ["killed", "killed", "succeeded"]
