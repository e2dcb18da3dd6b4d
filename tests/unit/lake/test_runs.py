import json

import pytest
from lakes import column, delta, released, rows

from matchlake import api
from matchlake.lake.errors import DataRefused, MatchlakeError, UsageError
from matchlake.lake.runs import writing

DEAD_RUN = "20260101T000000000-abcd"


@pytest.mark.parametrize("content", [b"", b'{"run_id": "2026', b"[]", b"\xff"])
def test_a_damaged_note_of_a_run_is_recorded_as_killed_and_blocks_nobody(tmp_path, content):
    (tmp_path / "_runs/folder").mkdir(parents=True)
    for name in (f"{DEAD_RUN}.json", "stray.json", "stray"):
        (tmp_path / "_runs" / name).write_bytes(content)
    for _ in range(2):
        with writing(api.Lake(tmp_path), "test"):
            pass
    assert column(tmp_path, "ops.runs", "status") == ["killed", "succeeded", "succeeded"]
    assert column(tmp_path, "ops.runs", "run_id", status="killed") == [DEAD_RUN]


def test_an_error_that_is_not_valid_text_is_recorded(tmp_path):
    with pytest.raises(MatchlakeError), writing(api.Lake(tmp_path), "test"):
        raise MatchlakeError("no file \udcff")
    assert [(row["status"], row["error"]) for row in rows(tmp_path, "ops.runs")] == [("failed", "no file \\udcff")]


def test_only_half_written_models_are_cleaned_away_and_not_the_users_folders(tmp_path):
    for folder in (f"dota/{DEAD_RUN}", "dota/exports", "mine/first"):
        (tmp_path / "models" / folder).mkdir(parents=True)
    with writing(api.Lake(tmp_path), "test"):
        pass
    assert sorted(folder.name for folder in tmp_path.glob("models/*/*")) == ["exports", "first"]


def test_a_lake_that_a_newer_matchlake_took_over_meanwhile_is_left_alone(tmp_path):
    lake = api.Lake(tmp_path)
    (tmp_path / "_matchlake.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(MatchlakeError, match="upgrade matchlake"), writing(lake, "test"):
        pass
    assert not (tmp_path / "ops").exists()


def test_a_drop_that_an_append_only_table_refuses_deletes_nothing(tmp_path):
    lake = api.Lake(released(tmp_path))
    for name in ("ops.models", "dota.matches"):
        delta(lake, name).alter.set_table_properties({"delta.appendOnly": "true"})
    names = ("ops.models", "ops.files", "dota.hero_embeddings", "dota.picks_bans")
    before = [len(rows(lake, name)) for name in names], api.run(lake, "models list").text
    with pytest.raises(DataRefused, match=r"ops\.models is append-only"):
        api.run(lake, "models drop", model_id=column(lake, "ops.models", "model_id", recipe="blog")[0])
    with pytest.raises(DataRefused, match=r"dota\.matches is append-only"):
        api.run(lake, "datasets drop", dataset="pro")
    assert ([len(rows(lake, name)) for name in names], api.run(lake, "models list").text) == before


@pytest.mark.parametrize("name", ["__HIVE_DEFAULT_PARTITION__", "", " a", "a\n", "é" * 41])
@pytest.mark.parametrize("command", ["hearthstone ingest", "dota ingest"])
def test_a_name_that_no_dataset_can_have_is_refused_before_anything_is_written(tmp_path, command, name):
    with pytest.raises(UsageError, match=r"dataset"):
        api.run(api.Lake(tmp_path / "lake"), command, paths=__file__, dataset=name)
    assert not (tmp_path / "lake").exists()
