"""The tables are the user's: whatever she does to them with plain Spark SQL, jobs honour."""

import shutil
import time

import numpy as np
import pytest
from lakes import column, delta, edit, rows
from records import snapshot, write

from matchlake import api
from matchlake.demo import card_games, drafts
from matchlake.lake import lock, runs
from matchlake.lake.errors import DataRefused, MatchlakeError
from matchlake.lake.runs import writing
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.version import TableVersion
from matchlake.lake.tables.writer import TableWriter

pytestmark = pytest.mark.slow
SNAPSHOTS, FEATURES, PREDICTIONS = "hearthstone.snapshots", "hearthstone.features", "hearthstone.predictions"
LATER = list(card_games.snapshots(100, seed=2, cards=30, game_ids=True))
IN_LATER = "dataset = 'synthetic-later'"


def ingest(lake, file, records, dataset="d", **options):
    return api.run(lake, "hearthstone ingest", paths=write(file, records), dataset=dataset, **options).details


def by_id(lake, table, value, **equal):
    return {row["gamestate_id"]: row[value] for row in rows(lake, table, **equal)}


def test_rows_that_break_a_constraint_are_quarantined_and_the_others_stored(lake, tmp_path):
    ingest(lake, tmp_path / "a.json", [snapshot(1)])
    edit(lake, SNAPSHOTS, "ALTER TABLE {} ADD CONSTRAINT early CHECK (turn < 9 AND dataset != 'x')")
    edit(lake, FEATURES, "ALTER TABLE {} ADD CONSTRAINT alive CHECK (player_hp > 5)")
    records = [snapshot(1), snapshot(2, turn=9), snapshot(3), snapshot(4, hero={"hp": 2})]
    counts = ingest(lake, tmp_path / "b.json", records)
    assert [counts[name] for name in ("records", "stored", "quarantined", "duplicates")] == [4, 1, 2, 1]
    assert column(lake, SNAPSHOTS, "gamestate_id") == column(lake, FEATURES, "gamestate_id") == [1, 3]
    assert {row["record_id"]: row["reason"] for row in rows(lake, "ops.quarantine")} == {
        2: "breaks the constraint early of hearthstone.snapshots: turn < 9 AND dataset != 'x'",
        4: "breaks the constraint alive of hearthstone.features: player_hp > 5",
    }

    with pytest.raises(DataRefused, match="101 of 101 records are turned down"):
        ingest(lake, tmp_path / "c.json", [snapshot(number) for number in range(101)], dataset="x")
    edit(lake, SNAPSHOTS, "ALTER TABLE {} ADD CONSTRAINT no_wins CHECK (decision IS NULL OR decision = 0)")
    with pytest.raises(DataRefused, match="no_wins"):
        api.run(lake, "hearthstone ingest", labels=write(tmp_path / "labels.txt", "1111"), dataset="d")
    assert by_id(lake, FEATURES, "decision") == {1: None, 3: None}


def test_a_row_on_which_a_constraint_divides_by_zero_is_quarantined(lake, tmp_path):
    ingest(lake, tmp_path / "a.json", [snapshot(1)])
    edit(lake, SNAPSHOTS, "ALTER TABLE {} ADD CONSTRAINT odd CHECK (turn / (gamestate_id % 2) > 0)")
    assert ingest(lake, tmp_path / "b.json", [snapshot(2), snapshot(3)])["quarantined"] == 1
    assert column(lake, SNAPSHOTS, "gamestate_id") == [1, 3]


def test_a_constraint_added_just_before_the_commit_holds(lake, monkeypatch):
    models, is_plain = Table("ops.models"), TableVersion.is_plain

    def is_plain_and_then_constrained(stored, access="read"):
        answer = is_plain(stored, access)
        if access == "append" and stored.table == models and not stored.constraints:
            edit(lake, models.name, "ALTER TABLE {} ADD CONSTRAINT short CHECK (length(model_id) < 2)")
        return answer

    with writing(lake, "test"):
        lake.writer(models).append([{"model_id": "a"}])
        monkeypatch.setattr(TableVersion, "is_plain", is_plain_and_then_constrained)
        with pytest.raises(DataRefused, match="short"):
            lake.writer(models).append([{"model_id": "too long"}])
    assert column(lake, models.name, "model_id") == ["a"]


def test_her_columns_keep_their_values_through_ingests_and_labels(lake, tmp_path):
    ingest(lake, tmp_path / "a.json", [snapshot(1), snapshot(2)])
    for table in (SNAPSHOTS, FEATURES, "ops.files"):
        # These names are also those of working columns in the jobs.
        edit(lake, table, "ALTER TABLE {} ADD COLUMNS (label string, reason string)", "UPDATE {} SET label = 'mine'")
    edit(lake, SNAPSHOTS, "ALTER TABLE {} ADD COLUMN player.hero.note string", "UPDATE {} SET player.hero.note = 'n'")

    counts = ingest(lake, tmp_path / "a.json", [snapshot(1, decision=1), snapshot(2), snapshot(3)])
    assert [counts[name] for name in ("stored", "quarantined", "filled")] == [1, 0, 1]
    api.run(lake, "hearthstone ingest", labels=write(tmp_path / "labels.txt", "101"), dataset="d")
    for table in (SNAPSHOTS, FEATURES):
        assert by_id(lake, table, "decision") == {1: 1, 2: 0, 3: 1}
        assert by_id(lake, table, "label") == {1: "mine", 2: "mine", 3: None}
    assert [(row["records"], row["label"]) for row in rows(lake, "ops.files")] == [(3, "mine")]
    notes = api.sql(lake, "SELECT player.hero.note FROM hearthstone.snapshots ORDER BY gamestate_id").collect()
    assert [row.note for row in notes] == ["n", "n", None]


def test_after_a_delete_and_an_update_only_what_changed_is_scored_again(filled, tmp_path):
    before = by_id(filled, PREDICTIONS, "win_probability")
    edit(
        filled,
        SNAPSHOTS,
        f"DELETE FROM {{}} WHERE {IN_LATER} AND gamestate_id <= 5",
        f"UPDATE {{}} SET player.hero.hp = 1 WHERE {IN_LATER} AND gamestate_id = 6",
        f"UPDATE {{}} SET decision = 1 - decision, went_first = true WHERE {IN_LATER} AND gamestate_id = 7",
    )
    edit(filled, PREDICTIONS, "DELETE FROM {} WHERE gamestate_id = 8")
    edit(filled, FEATURES, f"DELETE FROM {{}} WHERE {IN_LATER} AND gamestate_id = 1")

    # Reading is right at once, and writes nothing.
    version = delta(filled, FEATURES).version()
    matrix, names = api.feature_matrix(filled, "synthetic-later")
    first = matrix.orderBy("gamestate_id").first()
    assert (first.gamestate_id, first.features[names.index("player_hp")]) == (6, 1)
    assert api.sql(filled, "SELECT min(gamestate_id) FROM hearthstone.current_predictions").first()[0] == 7
    assert delta(filled, FEATURES).version() == version

    added = LATER[0] | {"gamestate_id": len(LATER) + 1}
    ingest(filled, tmp_path / "a.json", [added], dataset="synthetic-later")
    summary = api.run(filled, "hearthstone score", dataset="synthetic-later", out=str(tmp_path / "out.txt"))
    after = by_id(filled, PREDICTIONS, "win_probability")
    assert summary.details["scored"] == 3
    assert sorted(after) == list(range(6, len(LATER) + 2))
    assert after.pop(6) < before[6] - 0.02
    assert after.pop(added["gamestate_id"]) == pytest.approx(before[1], abs=1e-5)
    assert after == pytest.approx({number: before[number] for number in after}, abs=1e-5)
    assert by_id(filled, FEATURES, "decision", dataset="synthetic-later")[7] == 1 - LATER[6]["decision"]
    stored = [value for _, value in sorted(by_id(filled, PREDICTIONS, "win_probability").items())]
    assert np.loadtxt(tmp_path / "out.txt") == pytest.approx(stored, abs=1e-6)


def test_restored_merged_and_repeated_rows_leave_one_right_prediction_for_each_snapshot(filled, tmp_path):
    def submission():
        api.run(filled, "hearthstone score", dataset="d", out=str(tmp_path / "out.txt"))
        assert column(filled, PREDICTIONS, "gamestate_id", dataset="d") == column(
            filled, FEATURES, "gamestate_id", dataset="d"
        )
        return np.loadtxt(tmp_path / "out.txt")

    def right(*ids):
        return pytest.approx([expected[number] for number in ids], abs=1e-5)

    def restore(versions):
        for table, version in versions.items():
            edit(filled, table, f"RESTORE TABLE {{}} TO VERSION AS OF {version}")

    expected = by_id(filled, PREDICTIONS, "win_probability")
    ingest(filled, tmp_path / "a.json", LATER[:4])
    assert submission() == right(1, 2, 3, 4)
    first_predictions = {PREDICTIONS: delta(filled, PREDICTIONS).version()}

    # The file is written anew, so its records have the positions of earlier ones.
    edit(filled, SNAPSHOTS, "DELETE FROM {} WHERE dataset = 'd' AND gamestate_id IN (2, 3)")
    ingest(filled, tmp_path / "a.json", LATER[4:6])
    assert submission() == right(1, 4, 5, 6)
    restore(first_predictions)
    edit(filled, FEATURES, "INSERT INTO {0} SELECT * FROM {0} WHERE dataset = 'd' AND gamestate_id = 4")
    assert submission() == right(1, 4, 5, 6)

    unmerged = {table: delta(filled, table).version() for table in (SNAPSHOTS, FEATURES)}
    merge = "MERGE INTO {} USING (SELECT 1 AS id) ON dataset = 'd' AND gamestate_id = id"
    edit(filled, SNAPSHOTS, merge + " WHEN MATCHED THEN UPDATE SET player.hero.hp = 1")
    assert submission()[0] < expected[1] - 0.02
    restore(unmerged)
    assert submission() == right(1, 4, 5, 6)


def test_a_constraint_that_refuses_a_runs_record_holds_up_no_job(lake):
    with writing(lake, "first"):
        pass
    edit(lake, "ops.runs", "ALTER TABLE {} ADD CONSTRAINT has_ended CHECK (ended_at >= started_at)")
    note = lake.root / "_runs/20260101T000000000-abcd.json"
    note.write(b"")
    with writing(lake, "second"):
        pass
    assert (column(lake, "ops.runs", "job"), note.exists()) == (["first", "second"], True)


def test_a_lease_that_is_lost_while_spark_writes_stops_the_commit(lake, monkeypatch):
    def lease_on(root):
        lease = lock.Lease(root)
        assert lease.try_acquire()
        return lease

    def lose_the_lease_and_dawdle(batches, leases=f"{lake.root}/_leases"):
        shutil.rmtree(leases, ignore_errors=True)
        time.sleep(5)
        yield from batches

    monkeypatch.setattr(runs, "acquire", lease_on)
    monkeypatch.setattr(TableWriter, "_on_driver", lambda *_: None)
    models = Table("ops.models")
    with pytest.raises(MatchlakeError, match="lapsed"), writing(lake, "test"):  # noqa: PT012
        lake.writer(models).append([{"model_id": "a"}])
        keys = lake.scan(models).select("model_id")
        lake.writer(models).delete_keys(keys.mapInArrow(lose_the_lease_and_dawdle, "model_id string"))
    assert column(lake, models.name, "model_id") == ["a"]


def test_a_corrected_draft_and_a_corrected_name_show_everywhere(filled):
    edit(filled, "dota.heroes", "UPDATE {} SET name = 'Renamed' WHERE hero_id = 2")
    assert api.run(filled, "dota similar", hero="renamed").details["hero_id"] == 2
    edit(filled, "dota.matches", "UPDATE {} SET picks_bans = slice(picks_bans, 2, 3) WHERE match_id = 1")
    edit(filled, "dota.picks_bans", "UPDATE {} SET hero_id = 999 WHERE match_id = 2")
    api.run(filled, "dota ingest", paths=(filled.root / "_demo/synthetic-drafts.jsonl").uri, dataset="synthetic")
    second = list(drafts.matches(2, seed=1))[1]
    assert column(filled, "dota.picks_bans", "step", match_id=1) == [1, 2, 3]
    assert column(filled, "dota.picks_bans", "hero_id", match_id=2) == sorted(
        s["hero_id"] for s in second["picks_bans"]
    )


def test_a_missing_value_a_repeated_key_and_a_lost_column_are_named(lake, tmp_path):
    ingest(lake, tmp_path / "a.json", [snapshot(1), snapshot(2)])
    edit(lake, SNAPSHOTS, "UPDATE {} SET player.hero.hp = NULL WHERE gamestate_id = 2")
    with pytest.raises(MatchlakeError, match=r"gamestate_id 2, player\.hero\.hp is missing"):
        ingest(lake, tmp_path / "a.json", [snapshot(3)])
    api.run(lake, "dota ingest", paths=write(tmp_path / "b.json", drafts.matches(1, seed=1)), dataset="d")
    edit(lake, "dota.matches", "INSERT INTO {} (dataset, match_id) VALUES ('d', 7)")
    with pytest.raises(MatchlakeError, match="match_id 7, there is no draft"):
        api.run(lake, "dota ingest", paths=str(tmp_path / "b.json"), dataset="d")
    edit(lake, SNAPSHOTS, "INSERT INTO {0} SELECT * FROM {0} WHERE gamestate_id = 2")
    with pytest.raises(MatchlakeError, match="several rows with dataset 'd' and gamestate_id 2"):
        ingest(lake, tmp_path / "a.json", [snapshot(3)])
    mapping = "ALTER TABLE {} SET TBLPROPERTIES (delta.columnMapping.mode = 'name')"
    edit(lake, SNAPSHOTS, mapping, "ALTER TABLE {} RENAME COLUMN turn TO round")
    with pytest.raises(MatchlakeError, match="has lost its column turn"):
        lake.read(SNAPSHOTS)


FEATURE_SETS = {
    "deletion vectors and column mapping": "delta.enableDeletionVectors = true, delta.columnMapping.mode = 'name'",
    "row tracking": "delta.enableRowTracking = true, delta.enableChangeDataFeed = true",
    "one that delta-rs cannot read": "delta.enableTypeWidening = true",
}
TABLES = [SNAPSHOTS, FEATURES, PREDICTIONS, "ops.runs", "ops.files", "ops.models", "ops.metrics", "ops.drift"]


@pytest.mark.parametrize("properties", FEATURE_SETS.values(), ids=FEATURE_SETS)
def test_with_a_table_feature_on_every_job_gives_what_it_gives_without(filled, tmp_path, properties):
    before = by_id(filled, PREDICTIONS, "win_probability")
    (model,) = column(filled, "ops.models", "model_id", game="hearthstone")
    for table in TABLES:
        edit(filled, table, f"ALTER TABLE {{}} SET TBLPROPERTIES ({properties})", "ALTER TABLE {} ADD COLUMN note int")
    edit(filled, "ops.models", "UPDATE {} SET note = 7")
    edit(filled, SNAPSHOTS, f"DELETE FROM {{}} WHERE {IN_LATER} AND gamestate_id <= 5")

    def read(table, **equal):
        frame = filled.spark.read.format("delta").load(filled.folder(Table(table)).uri)
        return [row for row in frame.collect() if all(row[name] == value for name, value in equal.items())]

    ingest(filled, tmp_path / "a.json", [state | {"decision": None} for state in LATER[:200]])
    ingest(filled, tmp_path / "a.json", LATER[:300])
    assert api.run(filled, "hearthstone score", dataset="d").details["scored"] == 300
    scored = {row.gamestate_id: row.win_probability for row in read(PREDICTIONS, dataset="d")}
    assert scored == pytest.approx({number: before[number] for number in range(1, 301)}, abs=1e-5)
    labels = {row.gamestate_id: row.decision for row in read(FEATURES, dataset="d")}
    assert labels == {state["gamestate_id"]: state["decision"] for state in LATER[:300]}
    assert api.run(filled, "hearthstone evaluate", dataset="synthetic-later").details["rows"] == len(LATER) - 5
    assert len(read(PREDICTIONS, dataset="synthetic-later")) == len(LATER) - 5
    assert len(read("ops.metrics", model_id=model, stage="test", slice="all", metric="auc")) == 1

    trained = api.run(filled, "hearthstone train", dataset="synthetic", recipe="fast").details
    assert trained["auc"] > 0.7
    current = sorted((row.model_id, row.is_current, row.note) for row in read("ops.models", game="hearthstone"))
    assert current == [(model, False, 7), (trained["model_id"], True, None)]
    listed = api.run(filled, "datasets list").details["datasets"]
    assert {
        "game": "hearthstone",
        "dataset": "synthetic-later",
        "rows": len(LATER) - 5,
        "labelled": len(LATER) - 5,
    } in listed
    api.run(filled, "report", out=str(tmp_path / "report.html"))
    api.run(filled, "datasets drop", dataset="d")
    assert [read(table, dataset="d") for table in (SNAPSHOTS, FEATURES, PREDICTIONS, "ops.files")] == [[]] * 4
    assert {row.status for row in read("ops.runs")} == {"succeeded"}
