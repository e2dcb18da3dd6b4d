import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyspark
import pytest
from records import snapshot, write
from ruamel.yaml import YAML
from services import BIN, KEY, NO_KEYS, SECRET, Process, free_port, upload, wait_for

from matchlake.demo import card_games, drafts
from matchlake.lake.location import Location

COMPOSE = YAML(typ="safe").load(BIN.parent / "compose.yaml")
PIPELINE = """
[hearthstone]
dataset = "live"
landing = ["hearthstone"]
retrain = { recipe = "fast" }

[dota]
dataset = "live"
landing = ["dota"]
"""


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    """Starts processes. At the end they are killed, and none may have logged the secret."""
    logs, numbers, started = tmp_path_factory.mktemp("logs"), itertools.count(), []
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    os.environ |= {"SPARK_HOME": pyspark.__path__[0], "MATCHLAKE_LEASE_SECONDS": "16", "AWS_REGION": "us-east-1"}
    os.environ |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}

    def start(*command, **environment):
        started.append(Process(logs / f"{next(numbers)}-{Path(command[0]).name}.log", *command, **environment))
        return started[-1]

    start("matchlake", "jars", "--s3").succeeds()
    yield start
    for process in started:
        process.signal()
    assert [process.log for process in started if SECRET in process.output] == []


@pytest.fixture(scope="session")
def store(start, tmp_path_factory):
    assert shutil.which("weed"), "these tests need SeaweedFS: micromamba create -p DIR -c conda-forge seaweedfs"
    port = free_port([*range(4), *range(10_000, 10_004)])
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
    folder = tmp_path_factory.mktemp("store")
    server = start(BIN / "object-store", folder, "127.0.0.1", port)
    wait_for((folder / "ready").exists)
    wait_for(lambda: Location.of("s3a://matchlake").exists() and not Location.of("s3a://matchlake/ready").write(b"yes"))
    return server


@pytest.fixture(scope="session")
def cluster(start, store, tmp_path_factory):
    port, work = free_port([0, 1]), tmp_path_factory.mktemp("work")
    url = f"spark://127.0.0.1:{port}"
    master = start(BIN / "spark-master", "127.0.0.1", port, port + 1)

    def is_healthy(service):
        """The service's health check in the compose file, against this master."""
        _, command, url, *text = COMPOSE["services"][service]["healthcheck"]["test"]
        url = re.sub(r"//[^/]*", f"//127.0.0.1:{port + 1}", url)
        return subprocess.run([BIN / command, url, *text], capture_output=True).returncode == 0

    wait_for(lambda: is_healthy("master"))
    assert not is_healthy("worker")
    # Workers know nothing of the store: all that their executors need must come from the driver.
    bare = NO_KEYS | {"AWS_ENDPOINT_URL": None, "AWS_REGION": None}
    workers = [start(BIN / "spark-worker", url, work / str(number), **bare) for number in range(2)]
    wait_for(lambda: master.output.count("Registering worker") == 2)
    wait_for(lambda: is_healthy("worker") and all("Worker cleanup enabled" in worker.output for worker in workers))

    def submit(job, *arguments, options="", script="submit", **environment):
        options = f"--conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=4 {options}"
        return start(
            BIN / script,
            job,
            *arguments,
            SPARK_MASTER_URL=url,
            SUBMIT_OPTIONS=options,
            PYSPARK_PYTHON=sys.executable,
            **environment,
        )

    return SimpleNamespace(submit=submit, master=master, workers=workers, work=work)


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    games = list(card_games.snapshots(120, seed=1, game_ids=True))
    write(folder / "hearthstone/a.json", [*games[::2], "{broken"])
    write(folder / "hearthstone/b.json", [*games[1::2], snapshot(10**6, turn=-1)])
    write(folder / "dota/a.json", [*drafts.heroes(), *drafts.teams(), *drafts.matches(100, seed=1), {"match_id": 999}])
    write(folder / "later.json", card_games.snapshots(30, seed=2, cards=30, game_ids=True))
    write(folder / "pipeline.toml", [PIPELINE])
    return folder


@pytest.fixture(scope="session")
def local_lake(start, inputs, tmp_path_factory):
    """What an undisturbed run on one machine gives."""
    lake = tmp_path_factory.mktemp("local") / "lake"
    start("matchlake", "run", inputs / "pipeline.toml", "--lake", lake).succeeds()
    return lake


@pytest.fixture(scope="session")
def s3_inputs(store, inputs):
    return upload(inputs, "inputs")
