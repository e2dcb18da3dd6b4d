"""Training on drafts, updating, and every answer start no JVM, so these use a real lake without Spark."""

import json
import re
import shutil
import socket
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from lakes import column, released, rows
from matches import new_lake, picks_of, store
from records import write

from matchlake import api
from matchlake.command.launch import execute
from matchlake.demo import drafts
from matchlake.dota.analysis.teams import team_names
from matchlake.dota.tables import MATCHES, TEAM_RATINGS, TEAMS
from matchlake.jobs import dota_suggest
from matchlake.lake.errors import UsageError
from matchlake.lake.models import registry
from matchlake.lake.runs import writing

EARLIER = list(drafts.matches(400, seed=1))
LATER = list(drafts.matches(120, seed=2, patch=1, hero_count=52, first_id=1001))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    lake = new_lake(tmp_path_factory.mktemp("trained"))
    store(lake, "pro", EARLIER)
    api.run(lake, "dota train", dataset="pro")
    return lake


@pytest.fixture
def lake(trained, tmp_path):
    lake = api.Lake(shutil.copytree(trained.root.path, tmp_path / "lake"))
    yield lake
    assert not lake.has_used_spark


def test_answers_follow_the_lake_and_say_how_recent_they_are(lake):
    before = api.run(lake, "dota suggest", allies="ab", top=100)
    store(lake, "later", LATER)
    after = api.run(lake, "dota suggest", allies="ab", top=100)
    assert (len(before.details["answers"][0]), len(after.details["answers"][0])) == (47, 51)
    assert after.details["as_of"] == {"match_id": 1120, "patch": "1.01", "date": "2023-11-22"}
    assert "Read 'ab' as Ash Blade.\nThe data goes up to match 1120 (2023-11-22" in after.text
    assert "120 of its matches are newer than the model" in after.text
    assert api.run(lake, "dota suggest", allies="ab", top=100, dataset="pro").details == before.details

    for dataset in ("later", "pro"):
        api.run(lake, "datasets drop", dataset=dataset)
    assert api.run(lake, "dota suggest", allies="ab", top=100).details == before.details


def test_an_update_takes_new_heroes_in_and_takes_the_pinned_models_place(lake):
    first = registry.current_id(lake, "dota")
    api.run(lake, "models pin", model_id=first)
    assert api.run(lake, "dota update", dataset="pro").details == {"model_id": first, "new_matches": 0}

    store(lake, "later", LATER[:60] + LATER[61:])
    with pytest.raises(UsageError, match="new to this model"):
        api.run(lake, "dota similar", hero="moss blade")
    summary = api.run(lake, "dota update", dataset="later")
    second = summary.details["model_id"]
    assert "119 new matches" in summary.text
    assert "New heroes: Moss Blade" in summary.text
    assert registry.pinned(lake, "dota") == second != first
    assert column(lake, "dota.hero_embeddings", "hero_id", model_id=second) == list(range(1, 53))
    assert len(api.run(lake, "dota similar", hero="moss blade").details["nearest"]) == 10

    store(lake, "later", [LATER[60]])
    late = api.run(lake, "dota update", dataset="later").details
    assert (late["new_matches"], late["next_choice_top_5"]) == (1, summary.details["next_choice_top_5"])
    assert registry.load(lake, "dota").origin == first


def test_evaluate_shows_frozen_fresh_and_updated_and_keeps_no_model(lake):
    def turned_over(match):
        return match | {"picks_bans": [step | {"hero_id": 53 - step["hero_id"]} for step in match["picks_bans"]]}

    store(lake, "later", map(turned_over, LATER))
    details = api.run(lake, "dota evaluate", dataset="later", update_every=60).details
    assert details["frozen_next_choice_top_5"] < details["next_choice_top_5"] < details["updated_next_choice_top_5"]
    members = set(column(lake, "ops.metrics", "member", stage="test", metric="top_5"))
    assert members == {"frozen", "model", "updated", "model_without_teams", "pick_rate_baseline"}
    assert len(registry.model_ids(lake, "dota")) == 1


@pytest.mark.slow
def test_a_released_model_is_trained_afresh_in_place_of_an_update(tmp_path):
    lake = api.Lake(released(tmp_path))
    (old,) = [model for model in registry.newest_first(lake, "dota") if model.manifest["recipe"] == "default"]
    with pytest.raises(UsageError, match="no win chances"):
        api.run(lake, "dota odds", radiant="1")
    api.run(lake, "dota update", dataset="later", model=old.id)
    assert registry.load(lake, "dota", registry.model_ids(lake, "dota")[-1]).manifest["training_rows"] == 100


def test_odds_answer_a_file_line_for_line(lake, tmp_path):
    questions = [
        {"id": 1, "radiant": [1, 2, 3, 4, 5], "dire": [6, 7, 8, 9, 10]},
        {"id": "b", "radiant": ["ab"], "dire": []},
    ]
    lines = api.run(lake, "dota odds", file=write(tmp_path / "q", questions), output="json").text.splitlines()
    single = api.run(lake, "dota odds", radiant="1,2,3,4,5", dire="6,7,8,9,10")
    assert json.loads(lines[0]) == {"id": 1, "radiant_win_probability": single.details["radiant_win_probability"]}
    assert json.loads(lines[1])["id"] == "b"
    assert f"AUC {single.details['skill']['auc']:.3f}" in single.text
    with pytest.raises(UsageError, match=r"line 2: .*`dire`"):
        api.run(lake, "dota odds", file=write(tmp_path / "q", [questions[0], {"radiant": []}]))


def test_scout_reads_the_lake_as_it_is_and_says_when_a_team_last_played(lake):
    def sides_of_team_3(matches):
        return [
            (m, side) for m in matches for side, name in enumerate(["radiant", "dire"]) if m[f"{name}_team_id"] == 3
        ]

    store(lake, "later", [match for match in LATER if not sides_of_team_3([match])])
    report = api.run(lake, "dota scout", team="cliff", top=1)
    latest = sides_of_team_3(EARLIER)[-100:]
    openings = [picks_of(match, side)[0] for match, side in latest]
    (commonest,) = report.details["opens_with"]
    assert commonest["matches"] == openings.count(commonest["hero_id"]) == max(map(openings.count, openings))
    assert report.details["wins"] == sum(match["radiant_win"] != side for match, side in latest)
    assert (report.details["patches"], report.details["last_date"]) == ({"1.00": len(latest)}, "2023-11-17")
    assert "None of these matches is of patch 1.01" in report.text
    with pytest.raises(UsageError, match=r"no match of patch 1.01 \(it has: 1.00\)"):
        api.run(lake, "dota scout", team="cliff", patch="1.01")

    store(lake, "later", [match for match, _ in sides_of_team_3(LATER)])
    assert api.run(lake, "dota scout", team="cliff", patch="1.01").details["matches"] == len(sides_of_team_3(LATER))


def test_team_ratings_follow_new_late_and_deleted_matches(tmp_path):
    def ratings(lake):
        return sorted(rows(lake, "dota.team_ratings"), key=lambda row: (row["match_id"], row["team_id"]))

    at_once, bit_by_bit = new_lake(tmp_path / "a"), new_lake(tmp_path / "b")
    store(at_once, "pro", EARLIER[:40])
    for dataset, matches in (("pro", EARLIER[5:20]), ("other", EARLIER[15:50]), ("pro", EARLIER[:5])):
        store(bit_by_bit, dataset, matches)
    with writing(bit_by_bit, "test"):
        bit_by_bit.writer(MATCHES).delete(match_id=list(range(41, 51)))
    assert ratings(bit_by_bit) == ratings(at_once)
    assert len(ratings(at_once)) == 80

    of_team = [row for row in ratings(at_once) if row["team_id"] == 1]
    assert [row["rating_before"] for row in of_team] == [1500, *(row["rating"] for row in of_team[:-1])]
    version = at_once.version(TEAM_RATINGS)
    store(at_once, "copy", EARLIER[:40])
    assert at_once.version(TEAM_RATINGS) == version


def test_an_option_that_is_given_twice_keeps_all_its_heroes(lake, capsys):
    assert execute(dota_suggest.run, f"--bans 1,2 --bans 3 --top 99 --format json --lake {lake.root}".split()) == 0
    assert set(json.loads(capsys.readouterr().out)["heroes"]) == set(range(4, 49))


def test_teams_of_one_name_are_told_apart_by_their_matches(lake):
    with writing(lake, "test"):
        names = {90: "Ash Synthetics", 91: "Natus Vincere", 92: "NAVI Junior"}
        lake.writer(TEAMS).append([{"team_id": team, "name": name} for team, name in names.items()])
    assert team_names(lake).find("navi") == 91
    with pytest.raises(UsageError, match=r"\(1: \d+ matches, the last on 2023-11-17\)") as refusal:
        team_names(lake).find("ash synthetics")
    assert "(90: 0 matches)" in str(refusal.value)


def test_a_loaded_and_an_exported_model_answer_as_the_commands_do(lake, tmp_path):
    store(lake, "later", LATER)
    match = LATER[-1]
    teams = {name: match[name] for name in ("radiant_team_id", "dire_team_id")}
    lineups = {"radiant": picks_of(match, 0), "dire": picks_of(match, 1)}
    matchups, requests = [lineups | teams, {"radiant": ["ab"], "dire": []}], [{"allies": ["ab"], "enemies": [2]}]
    odds = api.run(lake, "dota odds", file=write(tmp_path / "a.jsonl", matchups)).details["answers"]
    chances = [answer["radiant_win_probability"] for answer in odds]
    rankings = api.run(lake, "dota suggest", file=write(tmp_path / "b.jsonl", requests)).details["answers"]

    model = api.load_model(lake.root.path)
    assert model.predict([*matchups, match]).tolist() == [*chances, chances[0]]
    assert model.suggest(requests) == rankings
    with pytest.raises(api.MatchlakeError, match=r"record 2 cannot be answered: .* is given twice"):
        model.predict([lineups, {"radiant": [1], "dire": [1]}])

    uri = f"sqlite:///{tmp_path}/mlflow.db"
    first, again = (api.run(lake, "models export", model_id=model.id, mlflow=uri, alias="it").details for _ in range(2))
    assert (first["model_uri"], first["is_new"], again["is_new"]) == ("models:/matchlake-dota/1", True, False)
    client = mlflow.MlflowClient(uri)
    version = client.get_model_version_by_alias("matchlake-dota", "it")
    logged = client.get_run(version.run_id).data
    (top_5,) = rows(lake, "ops.metrics", member="model", slice_value="next_choice", metric="top_5")
    assert logged.metrics["validation/model/next_choice/top_5"] == top_5["value"]
    assert logged.params["delta_version.dota.matches"] == str(model.stored.manifest["delta_versions"]["dota.matches"])
    requirements = Path(version.source, "requirements.txt").read_text()
    assert re.findall(r"(.+)==", requirements) == [
        "deltalake",
        "mlflow-skinny",
        "msgspec",
        "numpy",
        "pandas",
        "pyarrow",
    ]

    shutil.rmtree(lake.root.path)
    answers = mlflow.pyfunc.load_model(version.source).predict(pd.DataFrame([*matchups, *requests]))
    assert answers.radiant_win_probability[:2].tolist() == chances
    assert answers.heroes[2] == [hero["hero_id"] for hero in rankings[0]]


def test_a_registry_that_is_down_gets_one_line_without_its_password(lake, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        uri = f"http://me:s3c@127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(api.MatchlakeError, match=r"MLflow did not take model .*127\.0\.0\.1") as raised:
            api.run(lake, "models export", model_id=registry.current_id(lake, "dota"), mlflow=uri)
    assert "s3c" not in str(raised.value)


def test_train_says_that_a_weaker_model_has_taken_over_and_that_a_pinned_one_stays(lake):
    first = registry.current_id(lake, "dota")
    weaker = api.run(lake, "dota train", dataset="pro", recipe="blog")
    assert f"now the current model, in place of {first} (default).\n  It is worse on the same held-out" in weaker.text
    difference = weaker.details["against_previous"]
    values = column(lake, "ops.metrics", "value", member="model", slice_value="next_choice", metric="top_5")
    assert [difference["new"], difference["old"]] == pytest.approx(values)

    api.run(lake, "models pin", model_id=first)
    store(lake, "pro", LATER)
    later = api.run(lake, "dota train", dataset="pro", recipe="blog")
    assert (later.details["is_current"], later.details["against_previous"]["is_paired"]) == (False, False)
    assert f"since {first} (default) is pinned" in later.text
