import re
import subprocess
import sys
from pathlib import Path

from comparing import assert_same_tables, read, statuses
from opendota_server import OpenDota
from services import upload, wait_for

from matchlake.demo import drafts
from matchlake.lake.models import registry
from matchlake.lake.spark import jars
from matchlake.lake.store import Store

LAKE = "s3a://matchlake/cluster"
ROOT = Path(__file__).parents[2]


def test_the_pipeline_on_bare_executors_and_s3_gives_the_tables_of_a_local_run(
    start, cluster, s3_inputs, local_lake, tmp_path
):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    start("matchlake", "pack", tmp_path / "code.tar").succeeds()
    options = (
        f"--archives {tmp_path}/code.tar#code --conf spark.executorEnv.PYTHONPATH=code --conf spark.log.level=INFO "
        f"--conf spark.pyspark.python={tmp_path}/bare/bin/python --conf spark.pyspark.driver.python={sys.executable}"
    )
    output = cluster.submit("run", f"{s3_inputs}/pipeline.toml", "--lake", LAKE, options=options).succeeds()
    assert_same_tables(LAKE, local_lake)
    assert "[num_machines: 2]" in (registry.load(Store(LAKE), "hearthstone").folder / "lightgbm-0.txt").read().decode()
    assert "Job 1 finished" in output, "the submitter's log level stands"


def test_a_worker_killed_mid_job_costs_at_most_that_run(cluster, s3_inputs, local_lake, monkeypatch):
    lake, victim = "s3a://matchlake/lost-worker", cluster.workers[0]
    monkeypatch.setenv("MATCHLAKE_LAKE", lake)
    first = cluster.submit("run", f"{s3_inputs}/pipeline.toml")
    wait_for(lambda: "by SynapseML" in first.output)
    victim.signal()
    code = first.wait(300)
    victim.start()
    wait_for(lambda: cluster.master.output.count("Registering worker") == 3)
    cluster.submit(f"{s3_inputs}/pipeline.toml", 0, 1, script="scheduler").succeeds()
    assert_same_tables(lake, local_lake)
    assert statuses(lake) == ["failed" if code else "succeeded", "succeeded"]


def test_every_other_job_runs_and_exits_under_spark_submit(cluster, s3_inputs, local_lake, tmp_path):
    lake = upload(local_lake, "jobs")
    server = OpenDota(drafts.matches(20, seed=2, first_id=1001))
    dynamic = "--conf spark.dynamicAllocation.enabled=true --conf spark.dynamicAllocation.shuffleTracking.enabled=true"
    model = registry.current_id(Store(lake), "hearthstone")
    jobs = [
        ("doctor", "", "on spark://"),
        ("hearthstone_ingest", f"{s3_inputs}/later.json --dataset later", "0 quarantined"),
        ("hearthstone_check", "--dataset later --against live", "6 unseen cards"),
        ("hearthstone_train", "--dataset live", "card_network"),
        ("models_unpin", "", "the newest"),
        ("hearthstone_score", f"--dataset later --out {lake}/submission.txt", "Wrote"),
        ("hearthstone_evaluate", "--dataset later", "30 groups"),
        ("hearthstone_study", "--dataset live --max-rows 1000", "Table II"),
        ("dota_ingest", f"{s3_inputs}/dota --dataset live", "100 duplicates"),
        ("dota_fetch", f"--dataset later --patch 1.00 --api-url {server.url}", "20 stored"),
        ("dota_check", "--dataset later --against live", "later against live"),
        ("dota_train", "--dataset live", "next_choice"),
        ("dota_evaluate", "--dataset later", "20 later matches"),
        ("dota_similar", "1", "cosine"),
        ("dota_suggest", "--allies 1", "chance of being picked"),
        ("dota_scout", "1", "opens with"),
        ("report", f"--out {tmp_path}/report.html", "Wrote"),
        ("datasets_drop", "later --game dota", "Dropped"),
        ("maintain", "", "fewer files"),
        ("models_list", "", model),
    ]
    for job, arguments, expected in jobs:
        options = dynamic if job == "hearthstone_train" else ""
        assert expected in cluster.submit(job, *arguments.split(), "--lake", lake, options=options).succeeds(), job
    assert set(read(lake, "ops.runs")["status"].to_pylist()) == {"succeeded"}


def test_plain_spark_sql_sees_registered_tables(start, local_lake):
    start("matchlake", "register", "--lake", local_lake).succeeds()
    delta = [
        "--conf=spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
        "--conf=spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
    ]
    query = "SELECT concat('found ', count(DISTINCT gamestate_id)) FROM hearthstone.current_predictions"
    output = start("spark-sql", "--packages", jars.DELTA, *delta, "-e", query).succeeds()
    assert f"found {len(read(local_lake, 'hearthstone.snapshots'))}" in output


def test_the_readmes_command_works_on_a_local_cluster(start, inputs, tmp_path):
    packages = re.search(r"--packages (\S+)", (ROOT / "README.md").read_text())[1]
    for job, arguments in (("ingest", [inputs / "hearthstone"]), ("train", ["--recipe", "fast"]), ("score", [])):
        submit = (
            "spark-submit",
            "--master",
            "local-cluster[2,1,2048]",
            "--packages",
            packages,
            ROOT / f"jobs/hearthstone_{job}.py",
        )
        start(*submit, *arguments, "--dataset", "d", "--lake", tmp_path).succeeds()
    assert len(read(tmp_path, "hearthstone.predictions")) == len(read(tmp_path, "hearthstone.snapshots")) > 3000


def test_a_cluster_with_no_room_gets_a_message_not_a_hang(cluster, monkeypatch):
    monkeypatch.setenv("MATCHLAKE_EXECUTOR_WAIT", "3")
    job = cluster.submit("hearthstone_train", "--dataset", "live", "--lake", LAKE, options="--executor-memory 64g")
    assert job.wait(90) == 1
    assert "no executor started" in job.output
