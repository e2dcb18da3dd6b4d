import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import botocore.session
import manual
import power_log
import pytest
from aws_server import Aws
from comparing import assert_same_tables, read, statuses
from matches import public_matches
from opendota_server import OpenDota
from records import write
from services import KEY, NO_KEYS, SECRET, upload, wait_for

from matchlake import api
from matchlake.demo import drafts
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.spark import jars

LAKE = "s3a://matchlake/cluster"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def bare_executors(start, tmp_path_factory):
    """Options for executors that have only Python, and the archive."""
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    start("matchlake", "pack", folder / "code.tar").succeeds()
    return (
        f"--archives {folder}/code.tar#code --conf spark.executorEnv.PYTHONPATH=code "
        f"--conf spark.pyspark.python={folder}/bare/bin/python --conf spark.pyspark.driver.python={sys.executable}"
    )


def test_the_pipeline_on_bare_executors_and_s3_gives_the_tables_of_a_local_run(
    cluster, bare_executors, s3_inputs, local_lake
):
    output = cluster.submit("run", f"{s3_inputs}/pipeline.toml", "--lake", LAKE, options=bare_executors).succeeds()
    assert_same_tables(LAKE, local_lake)
    booster = (registry.load(LakeFolder(LAKE), "hearthstone").folder / "lightgbm-0.txt").read().decode()
    assert ("[num_machines: 2]" in booster) == jars.is_spark_3(), "SynapseML fits across the executors"
    assert "Job 1 finished" in output, "under spark-submit, Spark's log is left on"


def test_the_manuals_plugin_reaches_the_executors(cluster, bare_executors, local_lake, tmp_path):
    manual.write_files("your-model.md", tmp_path)
    lake, plugin = upload(local_lake, "plugin"), str(tmp_path / "my_parts.py")
    shared = ["--dataset", "live", "--plugin", plugin, "--lake", lake]
    commands = [("hearthstone_train", shared), ("models_unpin", ["--lake", lake])]
    commands.append(("hearthstone_score", shared))
    driver = Path(__file__).with_name("in_one_driver.py")
    output = cluster.submit(driver, json.dumps(commands), options=bare_executors).succeeds()
    assert re.search(r"card_network +AUC 0.*boosted +AUC 0.*feature pressure +importance", output, re.DOTALL)

    served = api.load_model(lake, "hearthstone", plugins=plugin)
    stored = read(lake, "hearthstone.predictions").to_pylist()
    by_id = {row["gamestate_id"]: row["win_probability"] for row in stored if row["model_id"] == served.id}
    snapshots = read(lake, "hearthstone.snapshots").to_pylist()
    assert served.predict(snapshots) == pytest.approx([by_id[row["gamestate_id"]] for row in snapshots], abs=1e-6)


@contextlib.contextmanager
def without_a_worker(cluster):
    registered = cluster.master.output.count("Registering worker")
    cluster.workers[0].signal()
    yield
    cluster.workers[0].start()
    wait_for(lambda: cluster.master.output.count("Registering worker") > registered)


def test_a_worker_killed_in_training_costs_the_run_nothing(cluster, s3_inputs, local_lake, monkeypatch):
    lake = "s3a://matchlake/lost-worker"
    monkeypatch.setenv("MATCHLAKE_LAKE", lake)
    run = cluster.submit(f"{s3_inputs}/pipeline.toml", 0, 1, script="scheduler")
    wait_for(lambda: re.search("(?s)Fitting lightgbm on.*Submitting ShuffleMapStage", run.output))
    with without_a_worker(cluster):
        run.succeeds()
    assert_same_tables(lake, local_lake)
    assert statuses(lake) == ["succeeded"]


def test_a_fit_across_the_executors_starts_again_when_it_loses_one(cluster, tmp_path):
    job = cluster.submit(Path(__file__).with_name("long_fit.py"), "--lake", tmp_path)
    wait_for(lambda: "10 trees: " in job.output)
    # Both tasks of the second fit have met.
    wait_for(lambda: re.search("(?s)10 trees: .*(received all updates from tasks|closing all sockets)", job.output))
    with without_a_worker(cluster):
        output = job.succeeds()
    assert "10 trees: 40000 rows, learnt True, 2 machines" in output
    assert re.search("(?s)starts again.*1500 trees: 40000 rows, learnt True", output)


def test_every_other_job_runs_and_exits_under_spark_submit(cluster, s3_inputs, local_lake, tmp_path):
    lake = upload(local_lake, "jobs")
    server = OpenDota(drafts.matches(20, seed=2, first_id=1001))
    server.public_matches = list(public_matches(2000, seed=1))
    dynamic = "--conf spark.dynamicAllocation.enabled=true --conf spark.dynamicAllocation.shuffleTracking.enabled=true"
    model = registry.current_id(LakeFolder(lake), "hearthstone")
    log = write(tmp_path / "Power.log", [power_log.eventful_game()])
    # These use SynapseML or TensorFlow, whose threads may keep a driver from ending; or they start no session.
    alone = [
        ("hearthstone_train", "--dataset live --recipe fast", "stack"),
        ("dota_train", "--dataset live", "next_choice"),
        ("models_unpin", "", "the newest"),
    ]
    together = [
        ("hearthstone_review", "synthetic-1-0", "In all"),
        ("dota_similar", "1", "cosine"),
        ("dota_suggest", "--allies 1", "chance of being picked"),
        ("dota_scout", "1", "opens with"),
        ("dota_odds", "--radiant 1", "Radiant wins"),
        ("models_list", "", model),
        ("doctor", "", "on spark://"),
        ("hearthstone_ingest", f"{s3_inputs}/later.json --dataset later", "later: "),
        ("hearthstone_ingest", f"{log} --dataset logs", "logs: 5 records = 5 stored"),
        ("hearthstone_check", "--dataset later --against live", "6 unseen cards"),
        ("hearthstone_score", f"--dataset later --out {lake}/submission.txt", f"lines to {lake}/submission.txt"),
        ("hearthstone_evaluate", "--dataset later", "30 groups"),
        ("hearthstone_study", "--dataset live --max-rows 1000", "Table II"),
        ("dota_ingest", f"{s3_inputs}/dota --dataset live", "100 duplicates"),
        ("dota_fetch", f"--dataset later --patch 1.00 --api-url {server.url}", "20 stored"),
        ("dota_check", "--dataset later --against live", "later against live"),
        ("dota_evaluate", "--dataset later", "20 later matches"),
        ("dota_fetch", f"--dataset later --public --api-url {server.url}", "2,000 stored"),
        ("dota_update", "--dataset later", "public matches were fitted afresh"),
        ("report", f"--out {tmp_path}/report.html", "report.html"),
        ("datasets_drop", "later --game dota", "Dropped"),
        ("maintain", "", "fewer files"),
    ]
    for job, arguments, expected in alone:
        options = dynamic if job == "hearthstone_train" else ""
        assert expected in cluster.submit(job, *arguments.split(), "--lake", lake, options=options).succeeds(), job
    commands = [(job, [*arguments.split(), "--lake", lake]) for job, arguments, _ in together]
    output = cluster.submit(Path(__file__).with_name("in_one_driver.py"), json.dumps(commands)).succeeds()
    assert [job for job, _, expected in together if expected not in output] == []
    assert len(read(lake, "hearthstone.actions")) == 5
    assert set(read(lake, "ops.runs")["status"].to_pylist()) == {"succeeded"}


def test_a_profile_an_s3_uri_and_encryption_reach_every_client(cluster, s3_inputs, tmp_path):
    (tmp_path / "credentials").write_text(f"[lake]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
    profile = NO_KEYS | {"AWS_PROFILE": "lake", "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials")}
    encrypt = "--conf spark.hadoop.fs.s3a.server-side-encryption-algorithm=AES256"
    lake = "s3://matchlake/an encrypted lake"
    arguments = (f"{s3_inputs}/hearthstone", "--dataset", "d", "--lake", lake)
    assert "2 quarantined" in cluster.submit("hearthstone_ingest", *arguments, options=encrypt, **profile).succeeds()
    assert "fewer files" in cluster.submit("maintain", "--lake", lake, options=encrypt, **profile).succeeds()

    client = botocore.session.get_session().create_client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    listed = client.list_objects_v2(Bucket="matchlake", Prefix="an encrypted lake/")["Contents"]
    keys = [entry["Key"] for entry in listed]
    assert {key.rpartition(".")[2] for key in keys} >= {"parquet", "json", "html"}
    encryption = {key: client.head_object(Bucket="matchlake", Key=key).get("ServerSideEncryption") for key in keys}
    assert encryption == dict.fromkeys(keys, "AES256")


def test_doctor_tries_the_store_from_the_executors(cluster, tmp_path):
    """The driver's web identity is exchanged for the store's keys, which is all that the executors get."""
    aws = Aws()
    aws.role_keys = (KEY, SECRET, "")
    (tmp_path / "token").write_text("the-identity")
    identity = NO_KEYS | {
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"),
        "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/lake",
        "AWS_ENDPOINT_URL_STS": aws.url,
    }
    assert "ok      Lake" in cluster.submit("doctor", "--lake", "s3a://matchlake/doctor", **identity).succeeds()
    # Each process has another working folder, so this is like a disk that only the driver has.
    job = cluster.submit("doctor", "--lake", "/proc/self/cwd/lake")
    assert job.wait() == 1
    assert "FAILED  Lake: Python on the executors" in job.output


def test_plain_spark_sql_sees_registered_tables(start, local_lake):
    start("matchlake", "register", "--lake", local_lake).succeeds()
    delta = [
        "--conf=spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
        "--conf=spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
    ]
    query = "SELECT concat('found ', count(DISTINCT gamestate_id)) FROM hearthstone.current_predictions"
    output = start("spark-sql", "--packages", jars.main_packages()[0], *delta, "-e", query).succeeds()
    assert f"found {len(read(local_lake, 'hearthstone.snapshots'))}" in output


def test_the_manuals_command_works_on_a_local_cluster(start, inputs, tmp_path):
    page = ROOT / ("docs/operations.md" if jars.is_spark_3() else "README.md")
    packages = re.search(r"--packages (\S+)", page.read_text())[1]
    for job, arguments in (("ingest", [inputs / "hearthstone"]), ("train", ["--recipe", "fast"])):
        submit = (
            "spark-submit",
            "--master",
            "local-cluster[2,1,2048]",
            "--packages",
            packages,
            ROOT / f"jobs/hearthstone_{job}.py",
        )
        start(*submit, *arguments, "--dataset", "d", "--lake", tmp_path).succeeds()
    assert (
        read(tmp_path, "ops.models")["training_rows"][0].as_py() == len(read(tmp_path, "hearthstone.snapshots")) > 3000
    )


def test_a_cluster_with_no_room_gets_a_message_not_a_hang(cluster, monkeypatch):
    monkeypatch.setenv("MATCHLAKE_EXECUTOR_WAIT", "3")
    job = cluster.submit("hearthstone_train", "--dataset", "live", "--lake", LAKE, options="--executor-memory 64g")
    assert job.wait(90) == 1
    assert "no executor started" in job.output
