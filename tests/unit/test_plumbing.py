import json
import runpy
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from matchlake.command.cli import COMMANDS
from matchlake.command.launch import execute
from matchlake.lake import lock
from matchlake.lake.errors import MatchlakeError, UsageError, describe
from matchlake.lake.location import Location
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.spark import session
from matchlake.lake.store import Store
from matchlake.pipeline import config, policy
from matchlake.quality import suites
from matchlake.quality.rules import FAILS, Rule

ROOT = Path(__file__).parents[2]


def test_every_job_file_is_a_command_with_help(capsys):
    assert {file.stem for file in (ROOT / "jobs").glob("[a-z]*.py")} == {name.replace(" ", "_") for name in COMMANDS}
    for name in COMMANDS:
        assert execute(import_module(f"matchlake.jobs.{name.replace(' ', '_')}").run, ["--help"], name) == 0
        assert "--lake" in capsys.readouterr().out


@pytest.mark.parametrize(
    "module", ["command.cli", "jobs.dota_suggest", "jobs.dota_similar", "jobs.dota_scout", "jobs.models_list"]
)
def test_quick_commands_import_neither_spark_nor_tensorflow(module):
    code = f"import sys, matchlake.{module}; print({{'pyspark', 'tensorflow', 'pandas'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_wrong_usage_gets_one_line_and_exit_2(capsys, tmp_path):
    job = import_module("matchlake.jobs.dota_similar").run
    assert [execute(job, ["--nope"]), execute(job, ["Axe", "--lake", str(tmp_path)])] == [2, 2]
    assert [line[:6] for line in capsys.readouterr().err.splitlines()] == ["error:"] * 2


@pytest.mark.parametrize(("reply", "message"), [(None, "no Java found"), ('openjdk version "25.0.1"', "is Java 25")])
def test_a_missing_or_unsuitable_java_is_named(tmp_path, monkeypatch, reply, message):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    if reply:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/java").write_text(f"#!/bin/sh\necho '{reply}' >&2\n")
        (tmp_path / "bin/java").chmod(0o755)
    with pytest.raises(MatchlakeError, match=message):
        session.check_java()


def test_spark_4_is_refused():
    with pytest.raises(UsageError, match=r"use Spark 3\.5"):
        session.check_spark("4.0.1")


def test_a_newer_lake_is_refused(tmp_path):
    (tmp_path / "_matchlake.json").write_text('{"format_version": 99}')
    with pytest.raises(MatchlakeError, match="upgrade matchlake"):
        Store(tmp_path)


def test_an_error_is_cut_to_its_root_cause_and_loses_its_credentials(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2hunter2")
    error = RuntimeError(
        "An error occurred\n: org.x.SparkException: aborted\n\tat x\n"
        "Caused by: java.io.IOException: bad hunter2hunter2\n\tat y"
    )
    assert describe(error) == "java.io.IOException: bad ***"
    with pytest.raises(UsageError, match="must not hold credentials"):
        Location.of("s3a://key:se/cret@bucket/lake")


@pytest.mark.parametrize("kind", [lock.DiskLock, lock.Lease])
def test_a_lock_has_one_holder_until_released(tmp_path, kind):
    first, second = kind(Location.of(tmp_path)), kind(Location.of(tmp_path))
    assert (first.try_acquire(), second.try_acquire()) == (True, False)
    first.release()
    assert second.try_acquire()
    second.release()


def test_a_lease_that_is_not_renewed_stops_its_holder_and_frees_the_lake(tmp_path, monkeypatch):
    monkeypatch.setenv("MATCHLAKE_LEASE_SECONDS", "0.3")
    stalled, successor = lock.Lease(Location.of(tmp_path)), lock.Lease(Location.of(tmp_path))
    monkeypatch.setattr(stalled._renewer, "start", lambda: None)
    assert stalled.try_acquire()
    time.sleep(0.4)
    with pytest.raises(MatchlakeError, match="lapsed"):
        stalled.verify()
    assert successor.try_acquire()
    successor.release()


def test_record_rules_reject_the_rows_that_great_expectations_does(tmp_path):
    facts = pd.DataFrame({"x": [None, -1, 0, 1, 2, 3.0], "read_error": None})
    options = [{"min_value": 0, "max_value": 2, "strict_max": True}, {"value_set": [0, 1]}, {"value_set": [3]}, {}, {}]
    rules = [Rule(kind, kind, {"column": "x"} | given) for kind, given in zip(FAILS, options, strict=True)]
    suite = {"name": "s", "expectations": [{"type": rule.kind, "kwargs": rule.options} for rule in rules]}
    verdicts = suites.judge(facts, suite, Location.of(tmp_path))
    assert [verdict.unexpected for verdict in verdicts] == [
        rule.failures(facts).nonzero()[0].tolist() for rule in rules
    ]
    assert "Data Docs" in (tmp_path / "index.html").read_text()


def test_an_expectation_that_raises_is_an_error_not_a_failure(tmp_path):
    suite = {
        "name": "s",
        "expectations": [{"type": "expect_column_values_to_be_between", "kwargs": {"column": "nope", "max_value": 1}}],
    }
    with pytest.raises(MatchlakeError, match="raised an error"):
        suites.judge(pd.DataFrame({"x": [1]}), suite, Location.of(tmp_path))


@pytest.mark.parametrize("file", sorted((ROOT / "expectations").glob("*.json")), ids=lambda file: file.stem)
def test_each_suite_loads_in_great_expectations_as_it_is(file):
    import great_expectations as gx

    suite = json.loads(file.read_text())
    assert len(gx.ExpectationSuite(**suite).expectations) == len(suite["expectations"])


def test_a_pipeline_file_names_an_unknown_setting_and_resolves_its_paths(tmp_path):
    file = tmp_path / "p.toml"
    file.write_text('[dota]\ndataset = "d"\nlanding = ["in", "/abs"]\n')
    assert config.load(str(file)).dota.landing == [f"{tmp_path}/in", "/abs"]
    file.write_text(file.read_text() + "[dota.retrain]\nmax_age = 3\n")
    with pytest.raises(UsageError, match=r"unknown setting `max_age`.*dota\.retrain"):
        config.load(str(file))


@pytest.mark.parametrize(
    ("settings", "labelled", "has_shifted", "reason"),
    [
        ({"new_labelled": 50}, 149, True, None),
        ({"new_labelled": 50}, 150, False, "there are 50 new labelled rows"),
        ({"new_labelled": 50}, 60, False, "there are 60 new labelled rows"),
        ({"on_shift": True}, 101, True, "the data has shifted"),
        ({"on_shift": True, "max_age_days": 1}, 100, True, None),
        ({"max_age_days": 9}, 101, False, "the model is over 9 days old"),
        ({"max_age_days": 11}, 101, False, None),
    ],
)
def test_retraining_policy(settings, labelled, has_shifted, reason):
    manifest = {
        "created_at": (datetime.now(UTC) - timedelta(days=10)).isoformat(),
        "datasets": ["d"],
        "labelled_rows": 100,
    }
    assert (
        policy.reason_to_train(
            config.Retrain(**settings), StoredModel("m", "dota", None, manifest), ["d"], labelled, has_shifted
        )
        == reason
    )


def test_the_page_of_tables_is_up_to_date():
    assert runpy.run_path(ROOT / "docs/generate_tables.py")["page"]() == (ROOT / "docs/tables.md").read_text()
