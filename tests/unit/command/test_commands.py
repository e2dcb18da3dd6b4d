import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from lakes import column, released

from matchlake.command.cli import COMMANDS
from matchlake.command.launch import execute
from matchlake.demo import card_games

ROOT = Path(__file__).parents[3]
LIVE_ROWS = len(list(card_games.snapshots(40, seed=1))[::2])
LATER_ROWS = len(list(card_games.snapshots(12, seed=2, cards=30))[::2])


def test_every_job_file_is_a_command_with_help(capsys):
    assert {file.stem for file in (ROOT / "jobs").glob("[a-z]*.py")} == {name.replace(" ", "_") for name in COMMANDS}
    for name in COMMANDS:
        assert execute(import_module(f"matchlake.jobs.{name.replace(' ', '_')}").run, ["--help"], name) == 0
        assert "--lake" in capsys.readouterr().out


@pytest.mark.parametrize(
    "module",
    [
        "api",
        "command.cli",
        "jobs.dota_suggest",
        "jobs.dota_similar",
        "jobs.dota_odds",
        "jobs.dota_scout",
        "jobs.hearthstone_predict",
        "jobs.models_list",
        "jobs.status",
    ],
)
def test_quick_commands_import_neither_spark_nor_tensorflow(module):
    code = f"import sys, matchlake.{module}; print({{'pyspark', 'tensorflow', 'pandas'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_wrong_usage_gets_one_line_and_exit_2(capsys, tmp_path):
    job = import_module("matchlake.jobs.dota_similar").run
    assert [execute(job, ["--nope"]), execute(job, ["Axe", "--lake", str(tmp_path)])] == [2, 2]
    assert [line[:6] for line in capsys.readouterr().err.splitlines()] == ["error:"] * 2


def test_commands_that_need_only_small_tables_start_no_jvm(tmp_path):
    lake = released(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "quiet.toml").write_text('[dota]\ndataset = "new"\nlanding = ["empty"]\n')

    def matchlake(*arguments):
        command = [Path(sys.executable).with_name("matchlake"), *arguments, "--lake", lake]
        return subprocess.check_output(command, env=os.environ | {"JAVA_HOME": str(tmp_path)}, text=True)

    assert json.loads(matchlake("datasets", "list", "--format", "json"))["datasets"] == [
        {"game": "hearthstone", "dataset": "later", "rows": LATER_ROWS, "labelled": LATER_ROWS},
        {"game": "hearthstone", "dataset": "live", "rows": LIVE_ROWS, "labelled": LIVE_ROWS},
        {"game": "dota", "dataset": "later", "rows": 20, "labelled": 20},
        {"game": "dota", "dataset": "pro", "rows": 80, "labelled": 80},
    ]
    assert matchlake("models", "list").count("current (pinned)") == 2
    assert matchlake("run", tmp_path / "quiet.toml") == "Nothing is due.\n"
    matchlake("datasets", "drop", "later", "--game", "dota")
    assert set(column(lake, "dota.picks_bans", "dataset")) == {"pro"}
