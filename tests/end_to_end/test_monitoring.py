"""What a pipeline remembers from run to run."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import die_at
import pytest
from deltalake import DeltaTable
from lakes import column, edit, files_with, rows
from pipelines import NOTIFY, open_alerts, runner
from records import write
from sklearn.metrics import log_loss, roc_auc_score
from webhook_server import TOKEN

from matchlake import api
from matchlake.demo import card_games, drafts
from matchlake.hearthstone import observer
from matchlake.hearthstone.tables import FEATURES
from matchlake.lake.errors import DataRefused
from matchlake.lake.models import registry

pytestmark = pytest.mark.slow
MANUAL = Path(__file__).parents[2] / "docs/monitoring.md"
HEARTHSTONE = '[hearthstone]\ndataset = "live"\nlanding = ["in"]\n[hearthstone.retrain]\nrecipe = "fast"\n'
POOL = [card_games.card(number) for number in range(24)]
# The patch buffs Amber Hound.
PATCHED = [POOL[0] | {"crystals_cost": 1, "attack": 8, "hp": 8}, *POOL[1:]]


def land(folder, number, games, pool=POOL, game_ids=True, **changes):
    states = [state | changes for state in card_games.play(pool, games, number, 100_000 * number, game_ids)]
    write(folder / f"in/{number}.json", states)
    return states


def kill_run(lake, folder, point):
    command = [sys.executable, die_at.__file__, point, "run", folder / "pipeline.toml", "--lake", str(lake.root)]
    killed = subprocess.run(command, start_new_session=True, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr


def rows_checked(lake, model_id):
    """The rows that the model's latest check held, in its window of everything."""
    history = rows(lake, "ops.drift_history", reference=f"model {model_id}", window="since training")
    return max(history, key=lambda row: row["checked_at"])["window_rows"]


def test_a_balance_patch_from_alert_to_promotion_with_kills_on_the_way(lake, tmp_path, webhook):
    run = runner(lake, tmp_path, HEARTHSTONE + "on_shift = true" + NOTIFY)
    land(tmp_path, 1, 80)
    run()
    first = registry.current_id(lake, "hearthstone")
    checked = len(land(tmp_path, 2, 20))
    assert run() == ["ingest done", "score done"]
    assert open_alerts(lake) == {}

    # The patch's games come before their results, so nothing can be learnt from them yet.
    patched = list(card_games.play(PATCHED, 900, seed=3, first_id=300_000, game_ids=True))
    write(tmp_path / "in/3.json", [state | {"decision": None} for state in patched])
    kill_run(lake, tmp_path, "ops.alerts")
    assert open_alerts(lake) == {}
    assert "compare waiting" in run()
    assert rows_checked(lake, first) == checked + len(patched), "the killed run's rows count once"
    assert list(open_alerts(lake)) == ["shift"]
    assert "Amber Hound" in open_alerts(lake)["shift"]
    assert registry.current_id(lake, "hearthstone") == first
    flagged = rows(lake, "ops.drift_history", kind="changed", is_shifted=True)
    assert {row["item"] for row in flagged} == {"Amber Hound"}
    assert run() == []
    assert list(open_alerts(lake)) == ["shift"], "a quiet run forgets nothing"

    write(tmp_path / "in/3.json", patched)
    kill_run(lake, tmp_path, "hearthstone.pin")
    run()
    newest = registry.model_ids(lake, "hearthstone")[-1]
    assert registry.current_id(lake, "hearthstone") == newest
    (contest,) = rows(lake, "ops.contests", model_id=newest)
    assert (contest["outcome"], contest["high"] < 0) == ("promoted", True)
    assert open_alerts(lake) == {}
    assert len(rows(lake, "hearthstone.predictions", model_id=newest)) == len(rows(lake, "hearthstone.snapshots"))
    assert [title for title in webhook.titles if "shift" in title] == [
        "Opened: hearthstone live: shift",
        "Closed: hearthstone live: shift",
    ]
    assert webhook.titles.count("Opened: hearthstone live: failed job") == 2
    assert not files_with(lake, TOKEN)
    for query in re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        assert api.sql(lake, query).take(1), query


def test_a_patch_stays_learnt_under_a_long_history_and_after_a_vacuum(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(observer, "NEWEST_GAMES", 20)
    run = runner(lake, tmp_path, HEARTHSTONE)
    land(tmp_path, 1, 500)
    land(tmp_path, 2, 150, [*POOL, card_games.card(100)], decision=None)
    run()
    assert "have no label" in open_alerts(lake)["shift"]
    rotated = POOL[1:]
    land(tmp_path, 3, 400, rotated)
    run()
    assert POOL[0]["name"] in open_alerts(lake)["shift"]

    api.run(lake, "maintain")
    assert DeltaTable(lake.folder(FEATURES).path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    runner(lake, tmp_path, HEARTHSTONE + "on_shift = true\nmax_wait_days = 0")()
    (contest,) = rows(lake, "ops.contests")
    assert 50 < contest["games"] < 110, "a fifth of the games since the champion, and none from before it"

    # The card that left is in most of the new model's games, and the one that was never labelled is in none.
    api.run(lake, "models pin", model_id=contest["model_id"], dataset="live")
    run = runner(lake, tmp_path, HEARTHSTONE)
    land(tmp_path, 4, 300, rotated)
    run()
    assert open_alerts(lake) == {}
    land(tmp_path, 5, 300, rotated[1:])
    run()
    assert POOL[1]["name"] in open_alerts(lake)["shift"]
    assert POOL[0]["name"] not in open_alerts(lake)["shift"]


def test_late_labels_are_measured_once_and_a_drop_makes_the_pipeline_retrain(lake, tmp_path):
    run = runner(lake, tmp_path, HEARTHSTONE + "on_performance_drop = true")
    land(tmp_path, 1, 300)
    run()
    model = registry.current_id(lake, "hearthstone")

    def measured(name):
        return sum(column(lake, "ops.performance", name, model_id=model))

    games, count = 30, len(land(tmp_path, 4, 30))
    land(tmp_path, 2, 100, decision=None)
    run()
    assert measured("games") == games
    states = land(tmp_path, 2, 100)
    assert "train done" not in run()
    assert (measured("games"), measured("rows")) == (games + 100, count + len(states))
    assert open_alerts(lake) == {}

    upsets = [state | {"decision": 1 - state["decision"]} for state in land(tmp_path, 3, 100)]
    write(tmp_path / "in/3.json", upsets)
    assert "train done" in run()
    (alert,) = rows(lake, "ops.alerts")
    assert alert["kind"] == "performance_drop"
    assert f"Model {model} does worse" in alert["message"]


def test_a_drop_outlasts_a_correction_and_ends_when_its_labels_are_mended(filled, tmp_path):
    run = runner(filled, tmp_path, '[hearthstone]\ndataset = "live"\nlanding = ["in"]')
    states = land(tmp_path, 11, 150)
    write(tmp_path / "in/11.json", [state | {"decision": 1 - state["decision"]} for state in states])
    run()
    assert "performance_drop" in open_alerts(filled)
    edit(filled, "hearthstone.snapshots", "DELETE FROM {} WHERE gamestate_id BETWEEN 1100000 AND 1100200")
    run()
    assert "performance_drop" in open_alerts(filled)
    edit(filled, "hearthstone.snapshots", "UPDATE {} SET decision = 1 - decision WHERE dataset = 'live'")
    run()
    assert "performance_drop" not in open_alerts(filled)
    assert column(filled, "ops.performance", "games", dataset="live") == [150]


def test_performance_equals_that_of_the_stored_predictions_and_shift_follows_an_edit(filled, tmp_path):
    run = runner(filled, tmp_path, '[hearthstone]\ndataset = "live"\nlanding = ["in"]')
    states = land(tmp_path, 11, 40)
    run()
    unseen = land(tmp_path, 12, 30, [*POOL, *[card_games.card(100)] * 5])
    run()
    assert card_games.card(100)["name"] in open_alerts(filled)["shift"]
    assert "matchlake hearthstone train --dataset live" in open_alerts(filled)["shift"]
    predicted = {
        row["gamestate_id"]: row["win_probability"] for row in rows(filled, "hearthstone.predictions", dataset="live")
    }
    labels, probabilities = zip(*[(s["decision"], predicted[s["gamestate_id"]]) for s in states + unseen], strict=True)
    periods = rows(filled, "ops.performance", dataset="live")
    assert sum(row["games"] for row in periods) == 70
    assert sum(row["log_loss"] * row["rows"] for row in periods) == pytest.approx(
        log_loss(labels, probabilities, normalize=False)
    )
    if len(periods) == 1:  # Unless midnight came between the runs.
        assert periods[0]["auc"] == pytest.approx(roc_auc_score(labels, probabilities), abs=1e-3)
        assert periods[0]["auc_low"] < periods[0]["auc"] < periods[0]["auc_high"]

    api.run(filled, "maintain")
    edit(filled, "hearthstone.snapshots", "DELETE FROM {} WHERE gamestate_id >= 1200000")
    run()
    assert rows_checked(filled, registry.current_id(filled, "hearthstone")) == len(states)
    assert open_alerts(filled) == {}


def test_a_dota_match_that_comes_late_is_checked_and_measured(lake, tmp_path):
    run = runner(lake, tmp_path, '[dota]\ndataset = "pro"\nlanding = ["in"]\n[dota.retrain]\nnew_labelled = 9999')
    write(tmp_path / "in/1.json", drafts.matches(150, seed=1, first_id=1000))
    run()
    model = registry.current_id(lake, "dota")
    write(tmp_path / "in/2.json", drafts.matches(10, seed=2, first_id=2000))
    run()
    write(tmp_path / "in/3.json", drafts.matches(15, seed=3, hero_count=52, first_id=1))
    run()
    assert rows_checked(lake, model) == 25
    assert rows(lake, "ops.drift", kind="unseen")
    periods = rows(lake, "ops.performance", model_id=model)
    assert sum(row["games"] for row in periods) == 25
    assert all(0 < row["top_5_low"] < row["top_5"] < row["top_5_high"] < 1 for row in periods)

    shutil.rmtree(f"{lake.root}/_derived/pipelines")
    run()
    assert rows_checked(lake, model) == 25
    write(tmp_path / "in/4.json", drafts.matches(5, seed=4, first_id=3000))
    run()
    assert sum(column(lake, "ops.performance", "games", model_id=model)) == 30


def test_two_pipelines_keep_their_own_champions_and_alerts(lake, tmp_path):
    standard = runner(lake, tmp_path / "standard", HEARTHSTONE.replace("live", "standard"))
    wild = runner(lake, tmp_path / "wild", HEARTHSTONE.replace("live", "wild"))
    wild_pool = [card_games.card(number) for number in range(40)]
    land(tmp_path / "standard", 1, 40)
    land(tmp_path / "wild", 2, 40, wild_pool)
    assert standard() == wild() == ["ingest done", "train done", "compare done", "score done"]
    first, second = registry.model_ids(lake, "hearthstone")
    assert registry.champions(lake, "hearthstone") == {"standard": first, "wild": second}
    assert registry.current_id(lake, "hearthstone") == first
    current = api.sql(lake, "SELECT DISTINCT dataset, model_id FROM hearthstone.current_predictions").collect()
    assert dict(current) == {"standard": first, "wild": second}

    land(tmp_path / "standard", 3, 100, wild_pool[20:])
    standard()
    wild()
    assert standard() == wild() == []
    assert [alert["dataset"] for alert in api.run(lake, "status").details["alerts"]] == ["standard"]
    api.run(lake, "datasets drop", dataset="standard")
    assert open_alerts(lake) == {}


def test_a_model_trained_by_hand_stays_with_its_pipeline_and_contends_only_if_admitted(lake, tmp_path):
    text = '[dota]\ndataset = "{}"\nlanding = ["in"]\n'
    pro = runner(lake, tmp_path / "pro", text.format("pro"))
    write(tmp_path / "pro/in/1.json", drafts.matches(100, seed=1))
    pro()
    by_hand = api.run(lake, "dota train", dataset="pro").details["model_id"]
    pro()
    retraining = text.format("open") + "update_every = 0\n[dota.retrain]\nmin_test_games = 20\n"
    other = runner(lake, tmp_path / "open", retraining)
    write(tmp_path / "open/in/1.json", drafts.matches(1500, seed=2, first_id=1000))
    other()
    experiment = api.run(lake, "dota train", dataset="open").details["model_id"]
    write(tmp_path / "open/in/2.json", drafts.matches(300, seed=3, first_id=5000))
    other()
    assert registry.current_id(lake, "dota", "open") == by_hand
    runner(lake, tmp_path / "open", retraining + "hand_trained_challengers = true")()
    assert registry.current_id(lake, "dota", "open") == experiment
    assert registry.current_id(lake, "dota", "pro") == by_hand


def test_a_model_trained_by_hand_without_game_ids_is_compared_on_later_games(lake, tmp_path):
    land(tmp_path, 1, 15, game_ids=False)
    api.run(lake, "hearthstone ingest", paths=str(tmp_path / "in"), dataset="live")
    api.run(lake, "hearthstone train", dataset="live", recipe="fast")
    run = runner(lake, tmp_path, HEARTHSTONE + "new_labelled = 8000\nmin_test_games = 120")
    land(tmp_path, 2, 400, game_ids=False)
    assert run()[-2:] == ["train done", "compare waiting"]
    land(tmp_path, 3, 250, game_ids=False)
    run()
    by_hand, challenger = registry.model_ids(lake, "hearthstone")
    assert column(lake, "ops.contests", "outcome", champion_id=by_hand) == ["promoted"]
    assert registry.current_id(lake, "hearthstone") == challenger


def test_a_contest_that_waits_holds_up_no_training_and_ends_at_its_deadline(lake, tmp_path):
    text = '[dota]\ndataset = "pro"\nlanding = ["in"]\n[dota.retrain]\nnew_labelled = 20\nmin_test_games = 500\n'
    run = runner(lake, tmp_path, text)
    for number, count in enumerate([100, 20, 20]):
        write(tmp_path / f"in/{number}.json", drafts.matches(count, seed=number, first_id=1 + 1000 * number))
        assert "train done" in run()
    assert column(lake, "ops.contests", "outcome") == ["waiting", "waiting"]
    runner(lake, tmp_path, text + "max_wait_days = 0")()
    assert column(lake, "ops.contests", "outcome") == ["undecided", "undecided"]
    assert registry.current_id(lake, "dota") == registry.model_ids(lake, "dota")[0]


def test_alerts_on_the_input_open_and_close(lake, tmp_path):
    text = '[dota]\ndataset = "pro"\nlanding = ["in"]\n'
    run = runner(lake, tmp_path, text)
    write(tmp_path / "in/1.json", drafts.matches(300, seed=1))
    run()
    good, bad = list(drafts.matches(100, seed=2, first_id=1000)), drafts.matches(12, seed=3, first_id=2000)
    write(tmp_path / "in/2.json", [*good, *(match | {"picks_bans": match["picks_bans"][:7]} for match in bad)])
    write(tmp_path / "in/3.json", [{"match_id": number, "picks_bans": "none"} for number in range(3000, 3200)])
    write(tmp_path / "in/table/_delta_log/00000000000000000000.json", ["damaged"])
    with pytest.raises(DataRefused, match="2 files are set aside") as refusal:
        run()
    assert "is a Delta table that is damaged" in refusal.value.findings
    assert len(rows(lake, "dota.matches")) == 400
    shutil.rmtree(tmp_path / "in/table")
    assert open_alerts(lake).keys() == {"refused_file", "quarantine_rise"}

    write(tmp_path / "in/3.json", drafts.matches(200, seed=4, first_id=3000))
    run()
    assert open_alerts(lake) == {}
    runner(lake, tmp_path, text + "quiet_hours = 0.00001")()
    assert list(open_alerts(lake)) == ["quiet_feed"]
    write(tmp_path / "in/4.json", drafts.matches(1, seed=5, first_id=4000))
    runner(lake, tmp_path, text + "quiet_hours = 1")()
    assert open_alerts(lake) == {}
