"""A user's own features and members, from training to MLflow."""

import json
import re
import shlex
import shutil
from pathlib import Path

import manual
import mlflow
import pytest
from lakes import column, edit, rows
from mlflow_server import serving
from pipelines import open_alerts, runner
from records import write

from matchlake import api
from matchlake.command.commands import COMMANDS, job_of
from matchlake.command.launch import execute
from matchlake.demo import card_games
from matchlake.lake.errors import MatchlakeError, TooLittleData, UsageError
from matchlake.lake.models import registry

pytestmark = pytest.mark.slow
PAGE = "your-model.md"
CARD_IDS = """
from matchlake import api

@api.feature
def first_id(snapshots):
    return [sum(card["id"] for card in snapshot["player"]["hand"][:1]) / 1000 for snapshot in snapshots.records]
"""


def test_the_page_adds_a_feature_and_a_member_and_all_ways_of_scoring_agree(demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lake = api.Lake(shutil.copytree(demo.root.path, tmp_path / "lake"), demo.spark)
    manual.write_files(PAGE, tmp_path)
    before, printed = registry.current_id(lake, "hearthstone"), {}
    for line in manual.blocks(PAGE, "sh")[0].splitlines():
        program, *words = shlex.split(line.replace("MODEL_ID", registry.current_id(lake, "hearthstone")), comments=True)
        if program == "export":
            monkeypatch.setenv(*words[0].split("="))
            continue
        (command,) = (name for name in COMMANDS if words[: len(name.split())] == name.split())
        assert execute(job_of(command), words[len(command.split()) :]) == 0, capsys.readouterr().err
        printed[command] = capsys.readouterr().out
    notebook = {}
    exec(manual.blocks(PAGE, "python")[-1], notebook)
    mlflow.set_tracking_uri(None)

    lake = api.Lake(lake.root.path, demo.spark)  # With the plugin that the page's shell has named.
    model = registry.load(lake, "hearthstone")
    assert re.search(
        r"^  boosted +AUC 0\.[78].*^  feature pressure +importance", printed["hearthstone train"], re.S | re.M
    )
    assert f"now the current model, in place of {before}" in printed["hearthstone train"]
    assert "on the same held-out games" in printed["hearthstone train"]
    assert re.search(r"boosted +health_share", printed["sql"])
    assert "boosted" in column(lake, "ops.metrics", "member", model_id=model.id, stage="validation")
    assert {need["name"] for need in model.needs} == {"pressure", "boosted"}
    assert "health_share" in column(lake, "ops.drift", "item", reference=f"model {model.id}", kind="feature")

    stored = sorted(rows(lake, "hearthstone.predictions", model_id=model.id), key=lambda row: row["gamestate_id"])
    expected = pytest.approx([row["win_probability"] for row in stored], abs=1e-6)
    assert notebook["in_process"] == expected
    assert notebook["from_mlflow"].win_probability.tolist() == expected
    percentages = re.findall(r"([\d.]+)%", printed["hearthstone predict"])
    assert [float(text) / 100 for text in percentages] == pytest.approx(notebook["in_process"], abs=0.00051)

    comparison = api.run(lake, "models compare", first=before, second=model.id, dataset="synthetic-later").details
    tested = rows(lake, "ops.metrics", model_id=before, stage="test", slice="all", metric="log_loss")[0]["value"]
    assert (comparison["games"], comparison["losses"][0]) == (100, pytest.approx(tested))
    assert comparison["low"] < comparison["losses"][0] - comparison["losses"][1] < comparison["high"]
    with pytest.raises(TooLittleData, match="new to both"):
        api.run(lake, "models compare", first=before, second=model.id, dataset="synthetic")
    with pytest.raises(UsageError, match="needs the feature 'pressure' of the plugin 'my_parts'"):
        api.run(api.Lake(lake.root.path, demo.spark, plugins=[]), "hearthstone score", dataset="synthetic")

    hidden, in_full = (
        rows(lake, "ops.metrics", model_id=model.id, slice_value=name, metric="auc")[0]
        for name in ("unseen", "not_hidden")
    )
    assert hidden["rows"] == in_full["rows"] < model.manifest["training_rows"]

    # The exported model needs neither the lake nor the plugin's file.
    shutil.rmtree(tmp_path / "lake")
    (tmp_path / "my_parts.py").unlink()
    with serving("models:/matchlake-hearthstone@champion", f"sqlite:///{tmp_path}/mlflow.db") as post:
        assert [row["win_probability"] for row in post(notebook["snapshots"]).json()["predictions"]] == expected
        refusal = post([notebook["snapshots"][0] | {"turn": 500}])
    assert refusal.status_code == 400
    assert 'breaks the rule "The turn is from 0 to 200"' in refusal.json()["message"]


def test_a_pipeline_watches_an_own_feature_exports_its_champion_and_follows_a_correction(lake, tmp_path, monkeypatch):
    write(tmp_path / "ids.py", [CARD_IDS])
    text = 'plugins = ["ids"]\n[hearthstone]\ndataset = "live"\nlanding = ["in"]\nretrain = { recipe = "fast" }\n'
    run = runner(lake, tmp_path, text + 'export = { mlflow = "${REGISTRY}" }')
    write(tmp_path / "in/a.json", card_games.snapshots(60, seed=1, game_ids=True))
    with pytest.raises(MatchlakeError, match="environment variable REGISTRY"):
        run()
    assert list(open_alerts(lake)) == ["failed_export"]

    monkeypatch.setenv("REGISTRY", "sqlite:///mlflow.db")
    assert (run(), run(), open_alerts(lake)) == (["export done"], [], {})
    client, champion = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db"), registry.current_id(lake, "hearthstone")
    version = client.get_model_version_by_alias("matchlake-hearthstone-live", "champion")
    assert (version.tags["matchlake_model_id"], Path(version.source).parents[2]) == (champion, tmp_path / "mlartifacts")

    # No built-in feature reads a card's id.
    scored = column(lake, "hearthstone.predictions", "gamestate_id")
    hand = "transform(player.hand, card -> from_json(replace(to_json(card), '\"id\":', '\"id\":9'), 'CARD'))"
    card = lake.read("hearthstone.snapshots").schema["player"].dataType["hand"].dataType.elementType.simpleString()
    edit(
        lake,
        "hearthstone.snapshots",
        f"UPDATE {{}} SET player.hand = {hand.replace('CARD', card)} WHERE gamestate_id = 1",
    )
    assert [
        row.gamestate_id for row in lake.read("hearthstone.predictions").orderBy("gamestate_id").collect()
    ] == scored[1:]

    later = json.dumps(list(card_games.snapshots(60, seed=2, game_ids=True, first_id=10**6)))
    write(tmp_path / "in/b.json", [later.replace('"id": ', '"id": 9')])
    run()
    assert "first_id" in open_alerts(lake)["shift"]
