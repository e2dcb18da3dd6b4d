import pytest
from lakes import column, rows
from pipelines import open_alerts, runner
from records import write

from matchlake.demo import card_games, drafts
from matchlake.hearthstone.validation.splits import is_comparison_holdout
from matchlake.lake.errors import DataRefused
from matchlake.lake.models import registry
from matchlake.lake.tables.schema import Table


@pytest.mark.slow
def test_a_better_model_is_promoted_and_a_worse_one_is_not(lake, tmp_path):
    run = runner(
        lake,
        tmp_path,
        '[hearthstone]\ndataset = "live"\nlanding = ["in"]\n'
        '[hearthstone.retrain]\nrecipe = "fast"\nnew_labelled = 1000\nmin_test_games = 20',
    )
    write(tmp_path / "in/1.json", card_games.snapshots(15, seed=1, game_ids=True))
    assert run(dry_run=True) == ["ingest planned", "train planned"]
    assert not lake.root.exists()
    assert run() == ["ingest done", "train done", "compare done", "score done"]
    versions = {table.name: lake.version(table) for table in lake.stored_tables()}
    assert run() == []
    assert [name for name in versions if lake.version(Table(name)) != versions[name]] == ["ops.runs"]

    write(tmp_path / "in/2.json", card_games.snapshots(500, seed=2, first_id=10_000, game_ids=True))
    assert run() == ["ingest done", "score done", "train done", "compare done", "score done"]
    second = registry.model_ids(lake, "hearthstone")[1]
    assert registry.pinned(lake, "hearthstone") == second

    # Only the games that the next model trains on are mislabelled, so it is judged on true labels and loses.
    games = list(card_games.snapshots(500, seed=3, first_id=100_000, game_ids=True))
    ids = lake.spark.createDataFrame(
        [(name, 0, 0) for name in {s["game_id"] for s in games}],
        "game_id string, player_hero_card_id int, opponent_hero_card_id int",
    )
    withheld = {row.game_id for row in ids.where(is_comparison_holdout()).collect()}
    write(
        tmp_path / "in/3.json", [s if s["game_id"] in withheld else s | {"decision": 1 - s["decision"]} for s in games]
    )
    assert run() == ["ingest done", "score done", "train done", "compare done"]
    assert column(lake, "ops.models", "model_id", is_current=True) == [second]
    won, lost = sorted(rows(lake, "ops.contests"), key=lambda contest: contest["model_id"])
    assert (won["outcome"], lost["outcome"], lost["champion_id"]) == ("promoted", "lost", second)
    assert won["low"] < won["difference"] < won["high"] < 0 < lost["low"]
    assert column(lake, "hearthstone.predictions", "gamestate_id", model_id=second) == column(
        lake, "hearthstone.snapshots", "gamestate_id"
    )


@pytest.mark.slow
def test_a_challenger_waits_for_later_matches_and_a_refused_file_holds_up_no_other(filled, tmp_path):
    run = runner(
        filled,
        tmp_path,
        '[dota]\ndataset = "synthetic-later"\nlanding = ["in"]\n'
        '[dota.retrain]\non_shift = true\nalso_datasets = ["synthetic"]',
    )
    champion = registry.current_id(filled, "dota")
    assert run() == ["check done", "train done", "compare waiting"]
    assert registry.pinned(filled, "dota") == champion
    assert "shift" in open_alerts(filled)

    write(tmp_path / "in/1.json", drafts.matches(60, seed=5, patch=1, hero_count=52, first_id=2001))
    (tmp_path / "in/2.json.gz").write_bytes(b"\x1f\x8b")
    with pytest.raises(DataRefused, match="truncated") as refusal:
        run(output="json")
    assert '"status": "blocked"' in refusal.value.findings
    assert 2060 in column(filled, "dota.matches", "match_id")
    assert registry.pinned(filled, "dota") == registry.model_ids(filled, "dota")[1]
    assert "2.json.gz" in open_alerts(filled)["refused_file"]

    assert run() == []
    assert "refused_file" in open_alerts(filled)
    (tmp_path / "in/2.json.gz").unlink()
    run()
    assert "refused_file" not in open_alerts(filled)
