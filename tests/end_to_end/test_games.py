"""The tables of games and cards, reviews, and training on games that have an order and a time."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import power_log
import pytest
from lakes import column, edit, rows
from records import held, snapshot, write
from scipy.stats import binomtest

from matchlake import api
from matchlake.demo import card_games
from matchlake.hearthstone.analysis.win_rates import matchups
from matchlake.hearthstone.classes import class_name
from matchlake.hearthstone.training import logistic
from matchlake.lake.errors import UsageError

# With a quote and a space, which neither a path nor SQL may take for its own.
MINE = "Bob's logs"
DECK = ["CS2_231"] * 29 + ["CS2_168"]


def wilson(wins, games):
    return pytest.approx(tuple(binomtest(wins, games).proportion_ci(method="wilson")), abs=1e-4)


def by(name, found):
    return {row[name]: row for row in found}


@pytest.fixture(scope="module")
def logged(demo_run, tmp_path_factory):
    """The demo's lake, with two wins and a loss as logs, a win as XML, and a win in the mulligan; all scored."""
    folder = tmp_path_factory.mktemp("logged")
    lake = api.Lake(shutil.copytree(demo_run[0].root.path, folder / "lake"), demo_run[0].spark)
    games = [power_log.eventful_game(number, won=number != 3) for number in (1, 2, 3)]
    write(folder / "logs/Power.log", [*games, power_log.conceded_in_the_mulligan(5)])
    write(folder / "logs/4.xml", [power_log.as_xml(power_log.eventful_game(4), "2021-12-31T23:30:00-05:00", DECK)])
    api.run(lake, "hearthstone ingest", paths=str(folder / "logs"), dataset=MINE)
    api.run(lake, "hearthstone score", dataset=MINE)
    return lake


@pytest.fixture
def editable(logged, tmp_path):
    return api.Lake(shutil.copytree(logged.root.path, tmp_path / "copy"), logged.spark)


def test_every_logged_game_counts_and_each_decision_has_its_action(logged):
    games = rows(logged, "hearthstone.games", dataset=MINE)
    assert sorted((game["won"], game["turns"], game["decisions"]) for game in games) == [
        (False, 2, 5),
        (True, 0, 0),
        *[(True, 2, 5)] * 3,
    ]
    (dated,) = (game for game in games if game["played_at"])
    assert (str(dated["played_on"]), dated["played_at"].hour, len(dated["deck"])) == ("2021-12-31", 4, 30)
    assert column(logged, "hearthstone.actions", "card", action="play") == ["Ice Block"] * 4 + ["Wisp"] * 4
    (matchup,) = rows(logged, "hearthstone.matchups", dataset=MINE)
    counts = [matchup[name] for name in ("player_class", "opponent_class", "games", "wins", "win_rate")]
    assert counts == ["Demon Hunter", "Mage", 5, 4, 0.8]
    assert (matchup["win_rate_low"], matchup["win_rate_high"]) == wilson(4, 5)


def test_a_cards_statistics_are_those_of_its_games_and_of_the_stored_predictions(logged):
    stats = by("name", rows(logged, "hearthstone.card_stats"))
    counts = ("games", "offered_games", "kept_games", "drawn_games", "played_games", "played_wins")
    assert {name: [row[count] for count in counts] for name, row in stats.items()} == {
        "Chillwind Yeti": [4, 4, 0, 0, 0, 0],
        "Fireball": [4, 0, 0, 4, 0, 0],
        "Ice Block": [4, 4, 4, 4, 4, 3],
        "Murloc Raider": [1, 0, 0, 0, 0, 0],
        "Wisp": [4, 4, 4, 4, 4, 3],
    }
    assert (stats["Wisp"]["kept_win_rate_low"], stats["Wisp"]["kept_win_rate_high"]) == wilson(3, 4)
    assert stats["Fireball"]["played_win_rate"] is stats["Fireball"]["played_change"] is None
    assert stats["Ice Block"]["played_change"] > 0, "though the model has never seen a secret"
    before, after, *_ = sorted(rows(logged, "hearthstone.predictions", dataset=MINE), key=lambda r: r["gamestate_id"])
    assert stats["Ice Block"]["played_change"] == pytest.approx(after["win_probability"] - before["win_probability"])


def test_snapshots_with_game_ids_give_matchups_too(demo):
    firsts = [s for s in card_games.snapshots(100, seed=2, cards=30, game_ids=True) if s["game_step"] == 0]
    expected = {}
    for state in firsts:
        classes = tuple(class_name(state[side]["hero"]["hero_card_id"]) for side in ("player", "opponent"))
        expected.setdefault(classes, []).append(state["decision"])
    found = rows(demo, "hearthstone.matchups")
    assert {(row["player_class"], row["opponent_class"]): (row["games"], row["wins"]) for row in found} == {
        classes: (len(results), sum(results)) for classes, results in expected.items()
    }


def test_a_small_sample_ranks_behind_a_large_one(spark):
    games = [("d", "Mage", "Lucky", True)] * 9 + [("d", "Mage", "Common", n < 22) for n in range(40)]
    games += [("d", "Mage", "Better", n < 28) for n in range(40)]
    ranked = matchups(
        spark.createDataFrame(games, "dataset string, player_class string, opponent_class string, won boolean")
    )
    assert [row.opponent_class for row in ranked.orderBy("rank").collect()] == ["Better", "Common", "Lucky"]


def test_a_review_has_the_stored_predictions_and_names_what_is_wrong_with_a_request(logged):
    games = by("decisions", rows(logged, "hearthstone.games", dataset=MINE, won=True))
    game_id = games[5]["game_id"]
    review = api.run(logged, "hearthstone review", game_id=game_id)
    moves = [event for event in review.details["events"] if event["kind"] == "move"]
    scores = by("gamestate_id", rows(logged, "hearthstone.predictions", dataset=MINE))
    expected = [
        scores[id]["win_probability"] for id in column(logged, "hearthstone.actions", "gamestate_id", game_id=game_id)
    ]
    assert [move["before"] for move in moves] == pytest.approx(expected, abs=1e-5)
    assert all(text in review.text for text in ("Demon Hunter against Mage", "Use Fireblast on their hero", "You won."))
    as_json = api.run(logged, "hearthstone review", game_id="synthetic-2-0", output="json")
    assert {event["kind"] for event in json.loads(as_json.text)["events"]} == {"move", "opponent", "draw"}
    for wrong, message in ((games[0]["game_id"], "nothing to review"), ("it's' OR 1=1", "there is no game")):
        with pytest.raises(UsageError, match=message):
            api.run(logged, "hearthstone review", game_id=wrong)


@pytest.mark.slow
def test_the_documented_queries_of_games_give_rows(logged):
    page = (Path(__file__).parents[2] / "docs/games.md").read_text()
    queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert len(queries) >= 4
    for query in queries:
        assert api.sql(logged, query.replace("'mine'", '"Bob\'s logs"').replace(">= 30", ">= 1")).count(), query


@pytest.mark.slow
def test_the_tables_follow_edits_and_new_games_and_keep_the_users_column(editable, tmp_path):
    lake = editable
    (lost,) = column(lake, "hearthstone.games", "game_id", dataset=MINE, won=False)
    edit(
        lake, "hearthstone.games", "ALTER TABLE {} ADD COLUMN note STRING", "UPDATE {} SET note = 'fun' WHERE turns = 0"
    )
    edit(lake, "hearthstone.snapshots", f"DELETE FROM {{}} WHERE game_id = '{lost}'")
    # A reader sees it at once, and the next job stores it.
    assert lake.read("hearthstone.matchups", dataset=MINE).select("games", "wins").collect() == [(4, 4)]
    assert lake.read("hearthstone.games").where("note = 'fun'").count() == 1
    assert column(lake, "hearthstone.matchups", "games", dataset=MINE) == [5]

    # One game is new. Of another the log is cut short, and of a third it lacks the XML's deck.
    cut = power_log.eventful_game(1).partition("BLOCK_START BlockType=ATTACK")[0]
    other_account = power_log.eventful_game(4).replace("lo=99887", "lo=5")
    more = write(tmp_path / "Power.log", [power_log.eventful_game(6), other_account, cut])
    api.run(lake, "hearthstone ingest", paths=more, dataset=MINE)
    assert column(lake, "hearthstone.matchups", "wins", dataset=MINE, games=5) == [5]
    assert column(lake, "hearthstone.games", "turns", note="fun") == [0]
    assert len(rows(lake, "hearthstone.actions")) == 4 * 5
    assert len(rows(lake, "hearthstone.game_logs")) == 6
    assert column(lake, "hearthstone.card_stats", "games", name="Murloc Raider") == [1]

    api.run(lake, "hearthstone ingest", paths=write(tmp_path / "7.log", [power_log.eventful_game(7)]), dataset=MINE)
    assert len(set(ids := column(lake, "hearthstone.actions", "gamestate_id"))) == len(ids) == 5 * 5
    api.run(lake, "datasets drop", dataset=MINE)
    for table in ("games", "game_logs", "actions", "matchups", "card_stats"):
        assert rows(lake, f"hearthstone.{table}", dataset=MINE) == []


@pytest.mark.slow
def test_logs_that_were_stored_without_all_this_gain_it_when_ingested_again(logged, editable):
    lake, logs = editable, str(Path(logged.root.path).parent / "logs")
    columns = ("played_at", "player_extras", "opponent_extras", "action_taken", "since_last")
    edit(lake, "hearthstone.snapshots", "UPDATE {} SET " + ", ".join(f"{name} = NULL" for name in columns))
    edit(lake, "hearthstone.game_logs", "DELETE FROM {}")
    edit(lake, "ops.files", "UPDATE {} SET lake_format = NULL")

    found = api.run(lake, "hearthstone ingest", paths=logs, dataset=MINE).details
    assert (found["stored"], found["quarantined"], found["filled"]) == (0, 0, 20)
    for table in ("snapshots", "features", "games", "actions", "matchups"):
        now, expected = (rows(each, f"hearthstone.{table}", dataset=MINE) for each in (lake, logged))
        assert sorted(map(repr, now)) == sorted(map(repr, expected)), table
    assert rows(lake, "hearthstone.predictions", dataset=MINE) == [], "their snapshots have changed"
    assert "nothing new" in api.run(lake, "hearthstone ingest", paths=logs, dataset=MINE).text


@pytest.mark.slow
def test_nothing_that_judges_a_fold_or_the_newest_games_has_learnt_their_results(lake, tmp_path, monkeypatch):
    """Every game's result is a coin toss, and each has a mark of its own, so only a leak can predict it."""
    states = []
    for game, won in enumerate(np.random.default_rng(0).integers(2, size=150).tolist()):
        hand = [held(f"Card {game}")] * 3
        for step in range(20):
            # Half of each game's rows lack its time.
            of_game = {"game_id": str(game), "game_step": step, "decision": won, "played_at": step % 2 * game or None}
            states.append(snapshot(len(states), hand, hero={"hp": 1 + game % 25, "armor": game // 25}, **of_game))
    api.run(lake, "hearthstone ingest", paths=write(tmp_path / "a.json", states), dataset="d")
    # Without its penalty, the regression learns each mark by heart, and would pass that on in the targets.
    monkeypatch.setattr(logistic, "CARD_PENALTY", 0.001)
    found = api.run(lake, "hearthstone train", dataset="d").details
    assert max(column(lake, "ops.metrics", "value", metric="auc", slice="all")) < 0.65
    assert found["newest"]["auc"] < 0.75
    assert column(lake, "ops.metrics", "rows", metric="auc", slice="time") == [30 * 20]


@pytest.mark.slow
def test_each_dataset_and_the_newest_games_are_measured_apart_and_misleading_rows_are_left_out(lake, tmp_path):
    def dated(state):
        return state | {"played_at": 1_600_000_000 + 600 * int(state["game_id"].rpartition("-")[2])}

    own = list(map(dated, card_games.snapshots(150, seed=1, game_ids=True)))
    backward = [state | {"decision": 1 - state["decision"]} for state in card_games.snapshots(400, seed=2)]
    for name, states in (("own", own), ("backward", backward)):
        api.run(lake, "hearthstone ingest", paths=write(tmp_path / f"{name}.json", states), dataset=name)

    pooled = api.run(lake, "hearthstone train", dataset=["own", "backward"], recipe="fast")
    assert "held-out matchups of backward, games of own" in pooled.text
    assert pooled.details["datasets"]["own"]["auc"] < 0.5 < pooled.details["datasets"]["backward"]["auc"]

    focused = api.run(lake, "hearthstone train", dataset=["own", "backward"], focus="own").details
    assert (focused["other_rows"], focused["auc"] > 0.75, focused["newest"]["auc"] > 0.65) == (0, True, True)
    measured = rows(lake, "ops.metrics", model_id=focused["model_id"], slice="time", metric="auc")
    assert [row["groups"] for row in measured] == [31]
    with pytest.raises(UsageError, match="not among the datasets"):
        api.run(lake, "hearthstone train", dataset="backward", focus="own")

    # The same games without their ids would leak into those with them.
    without_ids = [state | {"game_id": None} for state in own[::2]]
    api.run(lake, "hearthstone ingest", paths=write(tmp_path / "copy.json", without_ids), dataset="copy")
    assert api.feature_matrix(lake, ["own", "copy"])[0].where("group NOT LIKE 'matchup%'").isEmpty()
