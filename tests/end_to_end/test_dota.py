import json

import pytest
from lakes import column, rows
from records import write

from matchlake import api
from matchlake.demo import drafts
from matchlake.lake.errors import MatchlakeError


def test_check_names_the_new_heroes_and_the_new_order(demo):
    assert set(column(demo, "ops.drift", "item", game="dota", is_unseen=True)) == {
        hero["localized_name"] for hero in drafts.heroes(52)[48:]
    }
    assert column(demo, "ops.drift", "item", game="dota", kind="order", is_shifted=True) == [drafts.ORDERS[1]]


def test_similar_answers_as_the_neighbours_table_does(demo):
    nearest = api.run(demo, "dota similar", hero="ash oracle").details["nearest"]
    stored = sorted(rows(demo, "dota.hero_neighbours", name="Ash Oracle"), key=lambda row: row["rank"])
    assert [hero["name"] for hero in nearest] == [row["other_name"] for row in stored]
    assert rows(demo, "dota.hero_embeddings", name="Ash Oracle")[0]["role_colour"] == "blue"


def test_rates_count_the_training_matches(demo):
    steps = [entry for match in drafts.matches(500, seed=1) for entry in match["picks_bans"] if entry["hero_id"] == 7]
    (row,) = rows(demo, "dota.hero_rates", hero_id=7)
    assert (row["picks"], row["ban_rate"]) == (
        sum(s["is_pick"] for s in steps),
        sum(not s["is_pick"] for s in steps) / 500,
    )


def test_suggest_answers_a_file_line_for_line(demo, tmp_path):
    so_far = next(drafts.matches(1, seed=3))["picks_bans"][:6]
    as_stored = [{"step" if key == "order" else key: value for key, value in step.items()} for step in so_far]
    questions = [
        {"id": "a", "allies": [1, 2, 3, 4], "unavailable": list(range(5, 43))},
        {"id": 2, "picks_bans": so_far, "team": 0, "is_pick": True},
        {"id": 2, "picks_bans": as_stored[::-1], "team": 0, "is_pick": True},
    ]
    first, second, third = map(
        json.loads,
        api.run(demo, "dota suggest", file=write(tmp_path / "q", questions), output="json").text.splitlines(),
    )
    assert (first["id"], sorted(first["heroes"])) == ("a", list(range(43, 53)))
    assert (second["id"], len(set(second["heroes"]) - {entry["hero_id"] for entry in so_far})) == (2, 10)
    assert third == second
    assert api.run(demo, "dota scout", team="bog").details["team_id"] == 2


def test_the_blog_recipe_trains_and_only_later_matches_are_a_test(filled):
    api.run(filled, "dota train", dataset=["synthetic", "synthetic-later"], patch="1.01", recipe="blog")
    model = column(filled, "ops.models", "model_id", recipe="blog", training_rows=150)[0]
    assert {len(row["embedding"]) for row in rows(filled, "dota.hero_embeddings", model_id=model)} == {10}
    with pytest.raises(MatchlakeError, match="no match later"):
        api.run(filled, "dota evaluate", dataset="synthetic-later")
