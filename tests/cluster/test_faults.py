import signal
import sys

import die_at
import pytest
from comparing import assert_same_tables, read, statuses
from records import write
from services import wait_for

from matchlake.demo import card_games
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.lake.models import registry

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
        killed = start(sys.executable, die_at.__file__, point, *command)
        assert killed.wait() == -signal.SIGKILL, killed.output
        if point == "model.json":
            assert registry.unfinished(LakeFolder(tmp_path))
            assert registry.current_id(LakeFolder(tmp_path), "hearthstone") is None
    start("matchlake", *command).succeeds()
    assert_same_tables(tmp_path, local_lake)
    assert statuses(tmp_path) == ["killed"] * len(POINTS) + ["succeeded"]
    assert len(set(read(tmp_path, "ops.metrics")["model_id"].to_pylist())) == 1


def test_a_driver_killed_while_spark_writes_loses_and_duplicates_nothing(start, inputs, tmp_path):
    games = list(card_games.snapshots(120, seed=1))
    unlabelled = write(tmp_path / "a.json", [state | {"decision": None} for state in games])
    labels = write(tmp_path / "labels.txt", [state["decision"] for state in games])
    lake = tmp_path / "lake"
    start("matchlake", "hearthstone", "ingest", unlabelled, "--dataset", "d", "--lake", lake).succeeds()
    command = ("hearthstone", "ingest", "--labels", labels, "--dataset", "d", "--lake", lake)
    for table in ("hearthstone.snapshots", "hearthstone.features"):
        killed = start(sys.executable, die_at.__file__, f"spark:{table}", *command)
        assert killed.wait() == -signal.SIGKILL, killed.output
        assert list(lake.glob(f"{table.replace('.', '/')}/dataset=d/*.parquet")), "Spark had begun to write"
        assert read(lake, table)["decision"].null_count == len(games)
    start("matchlake", *command).succeeds()
    for table in ("hearthstone.snapshots", "hearthstone.features"):
        assert read(lake, table).select(["gamestate_id", "decision"]).sort_by("gamestate_id")[
            "decision"
        ].to_pylist() == [s["decision"] for s in games]
    assert statuses(lake, "hearthstone ingest") == ["succeeded", "killed", "killed", "succeeded"]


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
    assert start(sys.executable, die_at.__file__, "hearthstone.features", *command).wait() == -signal.SIGKILL

    interrupted = start("matchlake", *command, SPARK_CONF_DIR=str(tmp_path))
    wait_for(lambda: "Encoding" in interrupted.output)
    store.signal(signal.SIGTERM)
    store.wait()
    assert interrupted.wait() == 1
    assert interrupted.output.splitlines()[-1].startswith("error: ")
    assert "\tat " not in interrupted.output
    store.start()
    wait_for(lambda: not Location.of("s3a://matchlake/ready").write(b"again"))
    wait_for(lambda: LakeFolder(lake).marker.read())

    start("matchlake", *command).succeeds()
    assert_same_tables(lake, local_lake)
    assert statuses(lake) == ["killed", "killed", "succeeded"]
