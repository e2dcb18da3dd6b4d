"""The lake that each release wrote opens, whole, and goes on working."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from lakes import column, edit, released, rows
from records import write
from released.write_lake import answers, contents

from matchlake import api
from matchlake.demo import card_games, drafts
from matchlake.lake.folder import FORMAT_VERSION

pytestmark = pytest.mark.parametrize("lake_format", [1])


@pytest.fixture
def lake(spark, tmp_path, lake_format):
    return api.Lake(released(tmp_path, lake_format), spark)


@pytest.fixture
def expected(lake, tmp_path):
    return json.loads((tmp_path / "expected.json").read_text())


def files_of(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*")}


def test_reading_finds_every_row_and_the_same_answers_and_writes_nothing(lake, expected, tmp_path):
    before = files_of(tmp_path / "lake")
    for name, released_contents in expected["tables"].items():
        assert contents(lake.read(name).select(released_contents["columns"])) == released_contents, name
    models = api.run(lake, "models list").details["models"]
    assert models == sorted(expected["models"], key=lambda model: model["model_id"])
    assert sorted(model["recipe"] for model in models) == ["blog", "default", "default", "fast", "paper"]
    for model in models:
        # Single-precision sums differ in their last digits from one processor to another.
        assert answers(lake, model) == pytest.approx(expected["answers"][model["model_id"]], abs=1e-5), model["recipe"]
    api.run(lake, "report", out=str(tmp_path / "report.html"))
    assert files_of(tmp_path / "lake") == before


def test_it_is_migrated_and_then_ingested_into_trained_on_and_run(lake, expected, tmp_path):
    predictions = rows(lake, "hearthstone.predictions")
    games = list(card_games.snapshots(40, seed=3, first_id=10_000, game_ids=True))
    write(tmp_path / "landing/hearthstone/2.json", games)
    write(tmp_path / "landing/dota/2.json", drafts.matches(30, seed=3, first_id=2001))
    steps = api.run(lake, "run", pipeline=str(tmp_path / "pipeline.toml")).details["steps"]

    taken = [f"{step['game']} {step['step']} {step['status']}" for step in steps]
    assert taken[:4] == [
        f"hearthstone {step}" for step in ("ingest done", "score done", "train done", "compare waiting")
    ]
    assert taken[-2:] == ["dota ingest done", "dota check done"]
    assert lake.format_version() == FORMAT_VERSION
    count = expected["tables"]["hearthstone.snapshots"]["rows"] + len(games)
    assert len(rows(lake, "hearthstone.snapshots")) == len(rows(lake, "hearthstone.features")) == count
    assert len(rows(lake, "dota.picks_bans", dataset="pro")) == (80 + 30) * 20
    after = {repr(row) for row in rows(lake, "hearthstone.predictions")}
    assert {repr(row) for row in predictions} < after
    assert api.run(lake, "dota train", dataset="pro").details["next_choice_top_5"] > 0.2

    # In a process of its own, a command has no session unless it starts one.
    def matchlake(*arguments, **environment):
        command = [Path(sys.executable).with_name("matchlake"), *arguments, "--lake", str(lake.root)]
        return subprocess.check_output(command, env=os.environ | environment, text=True)

    assert matchlake("run", tmp_path / "pipeline.toml", JAVA_HOME=str(tmp_path)) == "Nothing is due.\n"
    matchlake("report", "--out", tmp_path / "report.html", JAVA_HOME=str(tmp_path))
    assert "quarantined from dota dataset pro" in (tmp_path / "report.html").read_text()


def test_features_that_the_release_left_outdated_are_mended(lake, tmp_path):
    edit(lake, "hearthstone.snapshots", "UPDATE {} SET turn = 77 WHERE dataset = 'later' AND gamestate_id = 1")
    # The release compared keys and labels alone, and then noted the tables as agreeing.
    note = tmp_path / "lake/_derived/hearthstone.features.json"
    stamp = json.loads(note.read_text())
    note.write_text(json.dumps(stamp | {"source": stamp["source"] + 1}))
    assert api.run(lake, "hearthstone score", dataset="later").details["scored"] == 1
    assert column(lake, "hearthstone.features", "turn", dataset="later", gamestate_id=1) == [77]
