"""A Dota pipeline keeps up with the game by itself, and public matches go from a file or OpenDota to a chance."""

import json

import pytest
from lakes import column, edit, rows
from matches import public_matches, store
from pipelines import open_alerts, runner
from records import as_lines, write, zipped

from matchlake import api
from matchlake.demo import drafts
from matchlake.lake.models import registry

pytestmark = pytest.mark.slow
NEW_HERO = 52


def of_new_patch(count, first_id):
    """In this patch the new hero is the first pick of every other match that leaves it free."""
    for match in drafts.matches(count, seed=first_id, patch=1, hero_count=51, first_id=first_id):
        if match["match_id"] % 2:
            next(step for step in match["picks_bans"] if step["is_pick"])["hero_id"] = NEW_HERO
        yield match


def test_a_pipeline_comes_to_suggest_a_new_hero_with_nobody_stepping_in(lake, tmp_path):
    run = runner(lake, tmp_path, '[dota]\ndataset = "pro"\nlanding = ["in"]\n[dota.retrain]')
    write(tmp_path / "in/0.json", [*drafts.heroes(52), *drafts.matches(500, seed=1)])
    assert run() == ["ingest done", "train done", "compare done", "check done"]
    first = registry.current_id(lake, "dota")

    def first_picks():
        bans = "ban:1,enemy-ban:2,ban:3,enemy-ban:4,ban:5,enemy-ban:6"
        return [hero["hero_id"] for hero in api.run(lake, "dota suggest", draft=bans, top=100).details["answers"][0]]

    assert NEW_HERO not in first_picks()
    write(tmp_path / "in/1.json", of_new_patch(100, 1001))
    assert run() == ["ingest done", "check done"]
    assert NEW_HERO in first_picks()[:10]
    assert "shift" in open_alerts(lake)

    write(tmp_path / "in/2.json", of_new_patch(150, 1101))
    assert run() == ["ingest done", "check done", "update done", "check done"]
    assert first_picks()[0] == NEW_HERO
    assert api.run(lake, "dota similar", hero=str(NEW_HERO)).details["nearest"]
    assert run() == []

    for number in range(3):
        write(tmp_path / f"in/{3 + number}.json", of_new_patch(250, 2001 + 1000 * number))
        assert "update done" in run()
    trained, *updates = registry.model_ids(lake, "dota")
    assert (trained, len(updates), registry.pinned(lake, "dota")) == (first, 3, updates[-1])
    assert column(lake, "ops.models", "model_id") == sorted(set(column(lake, "dota.counters", "model_id")))
    assert set(column(lake, "ops.drift", "reference")) <= {f"model {model}" for model in [trained, *updates]}
    assert sum(column(lake, "ops.performance", "games")) == 1000
    # The updates neither end the alert while it holds nor raise it again.
    assert len(rows(lake, "ops.alerts", kind="shift")) == 1

    api.run(lake, "models pin", model_id=updates[0])
    assert "update waiting" in run()
    assert registry.current_id(lake, "dota", "pro") == updates[0]


def test_a_contest_ends_by_the_time_that_an_update_is_due(lake, tmp_path):
    text = '[dota]\ndataset = "pro"\nlanding = ["in"]\nupdate_every = 60\n[dota.retrain]\nnew_labelled = 100'
    run = runner(lake, tmp_path, text)
    steps = []
    for number, count in enumerate([100, 70, 70, 60]):
        write(tmp_path / f"in/{number}.json", drafts.matches(count, seed=number, first_id=1000 * number + 1))
        steps.append(run())
    assert steps[1] == ["ingest done", "check done", "update done", "check done"]
    # The update has not put off the retraining.
    assert steps[2] == ["ingest done", "check done", "update done", "check done", "train done", "compare waiting"]
    assert {"compare done", "update done"} <= set(steps[3])


def test_public_matches_from_an_archive_to_chances_and_tables(lake, tmp_path):
    matches = list(public_matches(4000, seed=1))
    turbo = [match | {"game_mode": 23} for match in public_matches(50, seed=2, first_id=4001)]
    bad = matches[0] | {"match_id": 9000, "avg_rank_tier": 99}
    patches = [{"id": 1, "name": "1.00", "date": "2023-01-01"}, {"id": 2, "name": "1.01", "date": "2023-12-01"}]
    files = {
        "public.jsonl": as_lines([*matches, *turbo, bad]),
        "league.jsonl": as_lines(
            [*drafts.heroes(), *patches, *drafts.matches(60, seed=1), {"match_id": 99, "picks_bans": []}]
        ),
    }
    (tmp_path / "all.zip").write_bytes(zipped(files))
    counts = api.run(lake, "dota ingest", paths=str(tmp_path / "all.zip"), dataset="d").details
    assert (counts["records"], counts["stored"], counts["quarantined"]) == (4112, 4110, 2)
    reordered = write(tmp_path / "again.jsonl", [m | {"dire_team": m["dire_team"][::-1]} for m in matches[:9]])
    assert api.run(lake, "dota ingest", paths=reordered, dataset="d").details["duplicates"] == 9
    assert api.run(lake, "quarantine retry").details["quarantined"] == 2
    assert {row["record_id"]: row["meant_for"] for row in rows(lake, "ops.quarantine")} == {
        99: None,
        9000: "dota.public_matches",
    }

    api.run(lake, "dota train", dataset="d")
    strong = api.run(lake, "dota odds", radiant="1,2", dire="10,11")
    assert (strong.details["level"], strong.details["as_of"]["patch"]) == ("public", "1.00")
    assert strong.details["radiant_win_probability"] == pytest.approx(0.8, abs=0.06)
    assert api.run(lake, "dota odds", radiant="1", radiant_team="1", dire_team="2").details["level"] == "league"
    by_win = json.loads(api.run(lake, "dota suggest", by="win", top=4, output="json").text)
    assert sorted(by_win["heroes"]) == [1, 2, 3, 4]

    divine = [match for match in matches if match["avg_rank_tier"] == 75]
    won = [
        m["radiant_win"] == (5 in m["radiant_team"])
        for m in divine
        for a, b in ((5, 6), (6, 5))
        if a in m["radiant_team"] and b in m["dire_team"]
    ]
    (counter,) = rows(lake, "dota.counters", hero_id=5, other_id=6, patch="1.00", rank="divine")
    assert (counter["matches"], counter["win_rate"]) == pytest.approx((len(won), sum(won) / len(won)))
    assert column(lake, "dota.hero_rates", "matches", hero_id=5, rank="all") == [4000]
    assert column(lake, "dota.hero_rates", "matches", hero_id=5, rank=None) == [60]

    # An update for new drafts alone keeps the part for public matches, and its tables.
    api.run(lake, "dota ingest", paths=write(tmp_path / "2.json", drafts.matches(5, seed=2, first_id=61)), dataset="d")
    updated = api.run(lake, "dota update", dataset="d").details["model_id"]
    assert api.run(lake, "dota odds", radiant="1,2", dire="10,11").details == strong.details
    assert column(lake, "dota.hero_rates", "matches", hero_id=5, rank="all", model_id=updated) == [4000]

    next_patch = write(tmp_path / "3.json", public_matches(1000, seed=3, first_id=2_000_000))
    api.run(lake, "dota ingest", paths=next_patch, dataset="later")
    assert api.run(lake, "dota evaluate", dataset="later").details["win_public_auc"] > 0.65
    assert api.run(lake, "dota odds", radiant="1,2").details["radiant_win_probability"] == 0.5
    assert api.run(lake, "dota odds", radiant="1,2", dataset="d").details["radiant_win_probability"] > 0.7
    api.run(lake, "dota update", dataset="later")
    assert api.run(lake, "dota odds", radiant="1,2").details["radiant_win_probability"] > 0.7

    api.run(lake, "datasets drop", dataset="later")
    assert set(column(lake, "dota.public_matches", "dataset")) == {"d"}


def test_a_pipeline_of_public_matches_fetches_trains_and_refits(lake, tmp_path, opendota):
    store(lake, "pro", drafts.matches(60, seed=1))
    of_drafts = api.run(lake, "dota train", dataset="pro").details["model_id"]
    opendota.public_matches = list(public_matches(1500, seed=1))
    text = f'[dota]\ndataset = "pubs"\n[dota.fetch]\npublic = true\napi_url = "{opendota.url}"\n[dota.retrain]'
    run = runner(lake, tmp_path, text)
    assert run() == ["fetch done", "train done"]
    assert run() == ["fetch done"]
    opendota.public_matches += public_matches(600, seed=2, first_id=1501)
    assert run() == ["fetch done", "update done"]
    assert column(lake, "dota.public_matches", "match_id") == list(range(1, 2101))
    assert registry.current_id(lake, "dota") == of_drafts
    assert api.run(lake, "dota odds", radiant="1", rank="divine").details["as_of"]["match_id"] == 2100

    api.run(lake, "models pin", model_id=registry.current_id(lake, "dota", "pubs"))
    store(lake, "pro", drafts.matches(20, seed=2, first_id=61))
    assert api.run(lake, "dota evaluate", dataset="pro").details["model_id"] == of_drafts
    api.run(lake, "report", out=str(tmp_path / "report.html"))
    assert "<td>public matches</td>" in (tmp_path / "report.html").read_text()


def test_own_nicknames_are_ingested_and_ratings_follow_a_users_edit(filled, tmp_path):
    api.run(
        filled,
        "dota ingest",
        paths=write(tmp_path / "n.csv", ["nickname,hero", "Stabby,Bog Blade"]),
        dataset="synthetic",
    )
    assert api.run(filled, "dota similar", hero="stabby").details["read_as"] == {"stabby": "Bog Blade"}

    edit(filled, "dota.team_ratings", "ALTER TABLE {} ADD COLUMN note STRING", "UPDATE {} SET note = 'mine'")
    edit(filled, "dota.matches", "UPDATE {} SET radiant_win = NOT radiant_win WHERE match_id = 1")
    query = "SELECT rating, note FROM dota.team_ratings WHERE match_id = 1 ORDER BY team_id"
    before = [
        row["rating"] for row in sorted(rows(filled, "dota.team_ratings", match_id=1), key=lambda row: row["team_id"])
    ]
    expected = [(pytest.approx(rating), "mine") for rating in before[::-1]]
    assert list(map(tuple, api.sql(filled, query).collect())) == expected
    api.run(filled, "models pin", model_id=registry.current_id(filled, "dota"))
    stored = sorted(rows(filled, "dota.team_ratings", match_id=1), key=lambda row: row["team_id"])
    assert [(row["rating"], row["note"]) for row in stored] == expected
