import json
import platform

import numpy as np
import pytest
from lakes import column, rows
from records import snapshot, write
from sklearn.metrics import log_loss, roc_auc_score

from matchlake import api
from matchlake.demo import card_games
from matchlake.hearthstone.training import study
from matchlake.lake.errors import DataRefused, MatchlakeError, TooLittleData
from matchlake.lake.models import registry
from matchlake.lake.spark import jars
from matchlake.report.page import render

TRAINING, LATER = (
    list(card_games.snapshots(300, seed=1)),
    list(card_games.snapshots(100, seed=2, cards=30, game_ids=True)),
)


def names_in(state):
    return {
        card["name"]
        for cards in (state["player"]["hand"], state["player"]["played_cards"], state["opponent"]["played_cards"])
        for card in cards
    }


def test_new_cards_are_named_and_take_the_unseen_route(demo):
    new = {card_games.card(number)["name"] for number in range(24, 30)}
    assert set(column(demo, "ops.drift", "item", game="hearthstone", is_unseen=True)) == new
    affected = [state["gamestate_id"] for state in LATER if names_in(state) & new]
    assert column(demo, "hearthstone.predictions", "gamestate_id", route="unseen", has_unseen_cards=True) == affected
    assert column(demo, "ops.drift", "count", game="hearthstone", kind="affected", item="rows") == [len(affected)]


def test_stored_figures_are_those_of_the_stored_predictions(demo):
    scores = [
        row["win_probability"]
        for row in sorted(rows(demo, "hearthstone.predictions"), key=lambda row: row["gamestate_id"])
    ]
    won = [state["decision"] for state in LATER]
    found = {row["metric"]: row for row in rows(demo, "ops.metrics", stage="test", slice="all")}
    assert found["auc"]["value"] == pytest.approx(roc_auc_score(won, scores), abs=1e-4)
    assert found["log_loss"]["value"] == pytest.approx(log_loss(won, scores))
    assert 0.6 < found["auc"]["low"] < found["auc"]["value"] < found["auc"]["high"]
    assert (found["auc"]["groups"], found["auc"]["rows"]) == (100, len(LATER))


def test_the_default_stack_has_a_member_of_each_kind_on_its_leaderboard(demo):
    (model,) = rows(demo, "ops.models", game="hearthstone")
    members = json.loads(model["members"])
    assert [(member["trained_by"], member["rows"]) for member in members] == [
        (by, len(TRAINING)) for by in ("SynapseML" if jars.is_spark_3() else "pandas UDF", "pandas UDF", "Keras")
    ]
    assert set(column(demo, "ops.metrics", "member", stage="validation", slice="all")) == {
        "stack",
        *(m["name"] for m in members),
    }


def test_the_stack_does_not_lose_to_a_member(demo):
    found = rows(demo, "ops.metrics", stage="validation", slice="all")
    for metric, best in (("auc", max), ("log_loss", min)):
        values = {row["member"]: row["value"] for row in found if row["metric"] == metric}
        assert values["stack"] == best(values.values())


def test_no_game_crosses_a_fold_though_the_file_has_no_game_ids(demo):
    matrix, names = api.feature_matrix(demo, "synthetic")
    found = {row.gamestate_id: row for row in matrix.collect()}
    games = card_games.snapshots(300, seed=1, game_ids=True)
    folds = {(state["game_id"], found[state["gamestate_id"]].fold) for state in games}
    assert (len(folds), len({fold for _, fold in folds})) == (300, 5)
    assert found[200].features[names.index("player_hp")] == TRAINING[199]["player"]["hero"]["hp"]


def test_training_games_are_no_test_under_any_name(filled, tmp_path):
    renamed = [state | {"gamestate_id": state["gamestate_id"] + 10**6} for state in TRAINING[::3]]
    api.run(filled, "hearthstone ingest", paths=write(tmp_path / "a.json", renamed), dataset="disguised")
    with pytest.raises(MatchlakeError, match="no test of it"):
        api.run(filled, "hearthstone evaluate", dataset=["synthetic", "disguised"])


def test_a_submission_keeps_a_line_for_each_record_and_shift_can_block(filled, tmp_path):
    records = [*LATER[:40], "{broken", *LATER[41:80]]
    api.run(filled, "hearthstone ingest", paths=write(tmp_path / "a.json", records), dataset="d")
    with pytest.raises(DataRefused, match="--fail-on-shift"):
        api.run(filled, "hearthstone score", dataset="d", fail_on_shift=True)
    assert rows(filled, "hearthstone.predictions", dataset="d") == []
    api.run(filled, "hearthstone score", dataset="d", out=str(tmp_path / "out.txt"))
    earlier = {
        row["gamestate_id"]: row["win_probability"]
        for row in rows(filled, "hearthstone.predictions", dataset="synthetic-later")
    }
    assert np.loadtxt(tmp_path / "out.txt") == pytest.approx(
        [(earlier | {41: 0.5})[number] for number in range(1, 81)], abs=1e-5
    )


def test_check_names_a_balance_patch_and_passes_more_of_the_same_games(filled, tmp_path):
    card = card_games.card(3)
    text = json.dumps(list(card_games.snapshots(100, seed=9)))
    old = f'"name": "{card["name"]}", "id": 3, "crystals_cost": {card["crystals_cost"]}'
    api.run(
        filled, "hearthstone ingest", paths=write(tmp_path / "a.json", [text.replace(old, old[:-1] + "9")]), dataset="d"
    )
    found = api.run(filled, "hearthstone check", dataset="d", against="synthetic")
    assert found.details["flagged"] == {"changed": 3}
    assert set(column(filled, "ops.drift", "item", dataset="d", is_shifted=True)) == {card["name"]}


def test_data_that_cannot_be_split_honestly_is_refused(lake, tmp_path):
    cases = {
        "at least 200": [snapshot(n, decision=n % 2) for n in range(50)],
        "both outcomes": [snapshot(n, decision=1) for n in range(300)],
        "only 1 game": [snapshot(n, decision=n % 2) for n in range(300)],
    }
    for message, states in cases.items():
        api.run(lake, "hearthstone ingest", paths=write(tmp_path / f"{message}.json", states), dataset=message)
        with pytest.raises(TooLittleData, match=message):
            api.run(lake, "hearthstone train", dataset=message)


def test_the_paper_recipe_and_its_leaky_split(filled):
    model = api.run(
        filled,
        "hearthstone train",
        dataset="synthetic",
        recipe="paper",
        split="rows",
        trees=10,
        trials=3,
        max_rows=4000,
    )
    own = {"model_id": model.details["model_id"]}
    assert "LEAKY" in model.text
    assert set(column(filled, "ops.metrics", "is_leaky", **own)) == {True}
    assert len(set(column(filled, "ops.metrics", "member", slice="all", **own))) == 8
    assert len(rows(filled, "ops.trials", **own)) == 5 * 3
    assert column(filled, "ops.models", "model_id", game="hearthstone", is_current=True) == [own["model_id"]]
    assert api.run(filled, "hearthstone evaluate", dataset="synthetic-later").details["auc"] > 0.7

    page = render(filled)
    assert "so its figures are leaky" in page
    assert "has shifted from model" not in page, "that model has been replaced"

    first = registry.model_ids(filled, "hearthstone")[0]
    api.run(filled, "models pin", model_id=first)
    assert [
        row[0] for row in api.sql(filled, "SELECT DISTINCT model_id FROM hearthstone.current_predictions").collect()
    ] == [first]
    api.run(filled, "models drop", model_id=own["model_id"])
    assert rows(filled, "hearthstone.predictions", **own) == rows(filled, "ops.models", **own) == []


def test_on_arm_the_lightgbm_package_trains_instead(filled, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    found = api.run(filled, "hearthstone train", dataset="synthetic", recipe="fast").details
    (member,) = registry.load(filled, "hearthstone").manifest["members"]
    assert (member["engine"], member["trained_by"]) == ("lightgbm", "pandas UDF")
    assert found["auc"] > 0.7


def test_the_study_shows_the_leak(filled, monkeypatch):
    monkeypatch.setattr(study, "LEAVES", (10, 1000))
    api.run(filled, "hearthstone study", dataset="synthetic", test="synthetic-later")
    by_game, by_row = (
        rows(filled, "hearthstone.study", split=split, leaves=1000, min_rows_in_leaf=10)[0]
        for split in ("games", "rows")
    )
    assert by_row["holdout_auc"] > max(by_row["test_auc"], by_game["holdout_auc"]) + 0.1
    assert "What a split by row hides" in render(filled)
