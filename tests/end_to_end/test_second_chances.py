"""Mending, retrying and replacing records, and what a suite may tolerate."""

import json

import power_log
import pytest
from lakes import column, edit, rows
from records import as_lines, snapshot, write, zipped

from matchlake import api
from matchlake.demo import drafts
from matchlake.hearthstone.ingest import pending_labels
from matchlake.lake.errors import DataRefused, UsageError
from matchlake.quality import suites

pytestmark = pytest.mark.slow
SNAPSHOTS, FEATURES, QUARANTINE = "hearthstone.snapshots", "hearthstone.features", "ops.quarantine"


def counts(summary):
    return tuple(summary.details.get(name) for name in ("records", "stored", "quarantined", "duplicates"))


def ingest(lake, *paths, game="hearthstone", dataset="d", **options):
    return counts(api.run(lake, f"{game} ingest", paths=[str(path) for path in paths], dataset=dataset, **options))


def by_id(lake, table, value, **equal):
    return {row["gamestate_id"]: row[value] for row in rows(lake, table, **equal)}


def suite_with(tmp_path, severity=None, **kwargs):
    suite = suites.load("hearthstone_validity")
    early = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "turn", "max_value": 5} | kwargs}
    suite["expectations"].append(early | {"description": "early"} | ({"severity": severity} if severity else {}))
    return write(tmp_path / "suite.txt", [suite])


def test_a_mended_record_leaves_quarantine_and_gets_its_label_and_its_line(filled, tmp_path):
    lake, file, out = filled, tmp_path / "a.json", tmp_path / "submission.txt"
    states = [snapshot(number, turn=number, hero={"hp": 5 * number}) for number in range(1, 6)]
    ingest(lake, write(file, [states[0], "{broken", *states[2:4], "junk"]), labels=write(tmp_path / "l.txt", "01001"))
    assert ingest(lake, write(file, [*states[:4], "junk"])) == (5, 1, 1, 3)
    assert column(lake, QUARANTINE, "line") == [5]
    assert ingest(lake, write(file, states[:4])) == (4, 0, 0, 4)
    assert rows(lake, QUARANTINE) == []
    assert by_id(lake, FEATURES, "decision", dataset="d") == {1: 0, 2: 1, 3: 0, 4: 0}
    api.run(lake, "hearthstone score", dataset="d", out=str(out))
    scores = by_id(lake, "hearthstone.predictions", "win_probability", dataset="d")
    assert out.read_text().split() == [f"{scores[number]:.6f}" for number in range(1, 5)]


def test_the_rejects_of_a_file_that_is_overwritten_each_day_are_kept_until_corrected(lake, tmp_path):
    for first in (10, 20):
        ingest(
            lake, write(tmp_path / "latest.json", [snapshot(first), snapshot(first + 1), snapshot(first + 2, turn=-1)])
        )
    ingest(lake, write(tmp_path / "latest.json", [snapshot(20), snapshot(21), snapshot(22, turn=-1), snapshot(23)]))
    assert column(lake, QUARANTINE, "record_id") == [12, 22]
    ingest(lake, write(tmp_path / "corrections.json", [snapshot(12)]))
    assert column(lake, QUARANTINE, "record_id") == [22]


def test_a_record_without_an_id_is_mended_in_a_file_that_was_overwritten_before(lake, tmp_path):
    file = tmp_path / "latest.json"
    ingest(lake, write(file, [snapshot(1), snapshot(2), "monday"]))
    ingest(lake, write(file, [snapshot(4), "tuesday", snapshot(6)]))
    ingest(lake, write(file, [snapshot(4), snapshot(5), snapshot(6)]))
    assert column(lake, QUARANTINE, "record") == ["monday"]


def test_a_stored_record_that_comes_again_does_not_mend_another_files_reject(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.json", [snapshot(1)]))
    ingest(lake, write(tmp_path / "b.json", [snapshot(1, turn=-1), snapshot(2)]))
    assert ingest(lake, write(tmp_path / "a.json", [snapshot(1), snapshot(3)])) == (2, 1, 0, 1)
    assert column(lake, QUARANTINE, "record_id") == [1]


def test_a_renumbered_file_whose_records_are_all_rejected_keeps_a_range_of_its_own(lake, tmp_path, monkeypatch):
    files = {
        name: [snapshot(number, turn=turn) for number in (1, 2)] for name, turn in zip("abc", (1, 9, 2), strict=True)
    }
    paths = [write(tmp_path / f"{name}.json", records) for name, records in files.items()]
    ingest(lake, *paths[:2], renumber=True, suite=suite_with(tmp_path), labels=write(tmp_path / "l.txt", "0011"))
    ingest(lake, paths[2], renumber=True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(pending_labels, "hand_over", lambda *_: 1 / 0)
        api.run(lake, "quarantine retry")
    api.run(lake, "quarantine retry")
    assert column(lake, FEATURES, "gamestate_id", turn=9, decision=1) == [10**9 + 1, 10**9 + 2]
    assert column(lake, FEATURES, "gamestate_id", turn=2) == [2 * 10**9 + 1, 2 * 10**9 + 2]
    assert rows(lake, QUARANTINE) == []


@pytest.mark.parametrize("commands", [["md"], ["m", "d"], ["d", "m"]], ids=str)
def test_details_reach_a_whole_match_whichever_comes_first(lake, tmp_path, commands):
    matches = [match | {"radiant_win": None} for match in drafts.matches(2, seed=1)]
    files = {
        "m": write(tmp_path / "m.csv", ["match_id,radiant_win", "1,true", "2,false"]),
        "d": write(tmp_path / "d.json", matches),
    }
    for names in commands:
        ingest(lake, *(files[name] for name in names), game="dota")
    assert sorted((row["match_id"], row["radiant_win"]) for row in rows(lake, "dota.matches")) == [
        (1, True),
        (2, False),
    ]
    assert rows(lake, QUARANTINE) == []


def test_details_keep_waiting_when_their_file_is_overwritten(lake, tmp_path):
    for match_id in (1, 2):
        ingest(lake, write(tmp_path / "latest.csv", ["match_id,radiant_win", f"{match_id},true"]), game="dota")
    assert column(lake, QUARANTINE, "record_id") == [1, 2]


def test_a_contradicting_match_does_not_give_its_winner_to_the_stored_one(lake, tmp_path):
    first, other = drafts.matches(2, seed=1)
    steps = [{"match_id": 1} | step for step in first["picks_bans"]]
    ingest(lake, write(tmp_path / "steps.json", steps), game="dota")
    ingest(lake, write(tmp_path / "other.json", [other | {"match_id": 1}]), game="dota")
    ingest(lake, write(tmp_path / "steps.json", steps), game="dota")
    assert (column(lake, "dota.matches", "radiant_win"), column(lake, QUARANTINE, "record_id")) == ([None], [1])


def test_retry_stores_what_an_edited_suite_allows_though_the_files_are_gone(lake, tmp_path):
    strict = suite_with(tmp_path)
    for turn in (1, 2):
        file = tmp_path / f"{turn}.json"
        write(
            file,
            [snapshot(1, turn=turn), snapshot(2, turn=turn), snapshot(3, turn=turn + 6), snapshot(4, turn=turn), "{"],
        )
        ingest(lake, file, suite=strict, renumber=True, labels=write(tmp_path / "l.txt", "00100"))
        file.unlink()
    listed = api.run(lake, "quarantine list", dataset="d", limit=1)
    assert {row["reason"]: row["records"] for row in listed.details["reasons"]}['breaks the rule "early"'] == 2
    assert "turn is 7" in listed.text
    assert "1 of 4 records" in listed.text
    with pytest.raises(UsageError, match="no dataset 'e'"):
        api.run(lake, "quarantine retry", dataset="e")

    assert counts(api.run(lake, "quarantine retry", suite=strict)) == (4, 0, 4, 0)
    assert counts(api.run(lake, "quarantine retry", dataset="d")) == (4, 2, 2, 0)
    assert column(lake, FEATURES, "gamestate_id", decision=1) == [3, 10**9 + 3]
    assert column(lake, QUARANTINE, "line") == [5, 5]
    assert column(lake, "ops.files", "records") == [5, 5]


def test_retry_reads_the_log_of_a_game_again(lake, tmp_path):
    replay = tmp_path / "Recorder vs Opponent 2015-010325.hdtreplay"
    replay.write_bytes(zipped({"output_log.txt": power_log.game() + power_log.game("GT_BATTLEGROUNDS")}))
    assert ingest(lake, replay) == (4, 3, 1, 0)
    # As if an older matchlake had failed on the first game.
    edit(lake, SNAPSHOTS, "DELETE FROM {}")
    assert counts(api.run(lake, "quarantine retry")) == (4, 3, 1, 0)
    assert "Recorder" not in repr([rows(lake, table.name) for table in lake.stored_tables()])
    replay.unlink()
    assert "is gone" in api.run(lake, "quarantine retry").text
    assert column(lake, QUARANTINE, "record") == ['"game 2"']


def test_a_replaced_record_takes_its_features_and_predictions_along(filled, tmp_path):
    lake = filled
    first = write(tmp_path / "a.json", [snapshot(number, decision=1) for number in (1, 2, 3)])
    ingest(lake, first)
    api.run(lake, "hearthstone score", dataset="d")
    fix = write(tmp_path / "fix.json", [snapshot(1, hero={"hp": 2}), snapshot(2, decision=0), snapshot(4)])
    assert ingest(lake, fix) == (3, 1, 2, 0)
    with pytest.raises(DataRefused, match="give only the corrected one"):
        ingest(lake, first, fix, replace=True)
    assert ingest(lake, fix, replace=True) == (3, 2, 0, 1)
    assert ingest(lake, fix, replace=True) == (3, 0, 0, 3)
    assert by_id(lake, FEATURES, "player_hp", dataset="d") == {1: 2, 2: 30, 3: 30, 4: 30}
    assert by_id(lake, FEATURES, "decision", dataset="d") == {1: 1, 2: 0, 3: 1, 4: None}
    assert column(lake, "hearthstone.predictions", "gamestate_id", dataset="d") == [2, 3]
    assert rows(lake, QUARANTINE) == []
    ingest(lake, labels=write(tmp_path / "l.txt", "0011"), replace=True)
    assert by_id(lake, FEATURES, "decision", dataset="d") == {1: 0, 2: 0, 3: 1, 4: 1}


def test_a_replaced_draft_takes_its_steps_along(lake, tmp_path):
    first, other = drafts.matches(2, seed=1)
    ingest(lake, write(tmp_path / "a.json", [first]), game="dota")
    shorter = first | {"picks_bans": other["picks_bans"][1:], "radiant_win": not first["radiant_win"]}
    assert ingest(lake, write(tmp_path / "b.json", [shorter]), game="dota", replace=True) == (1, 1, 0, 0)
    assert column(lake, "dota.picks_bans", "hero_id") == sorted(step["hero_id"] for step in shorter["picks_bans"])
    assert column(lake, "dota.matches", "radiant_win") == [shorter["radiant_win"]]


@pytest.mark.parametrize(
    ("options", "quarantined", "success"),
    [({"mostly": 0.8}, 0, True), ({"mostly": 0.81}, 1, False), ({"severity": "warning"}, 0, False)],
)
def test_a_suites_tolerance_and_severity_decide_what_is_set_aside(lake, tmp_path, options, quarantined, success):
    file = write(tmp_path / "a.json", [snapshot(number, turn=number + 1) for number in range(1, 6)])
    assert ingest(lake, file, suite=suite_with(tmp_path, **options)) == (5, 5 - quarantined, quarantined, 0)
    (check,) = rows(lake, "ops.checks", expectation="early")
    assert (check["success"], check["unexpected_count"]) == (success, 1)
    assert check["severity"] == options.get("severity", "critical")
    assert len(list((tmp_path / "a lake/hearthstone/snapshots").glob("*.parquet"))) == 1


def test_only_a_critical_shift_blocks(filled, tmp_path):
    def check(**changes):
        suite = suites.load("dota_shift")
        suite["expectations"] = [
            rule | changes | {"kwargs": rule["kwargs"] | changes.get("kwargs", {})} for rule in suite["expectations"]
        ]
        options = {"dataset": "synthetic-later", "against": "synthetic", "fail_on_shift": True}
        return api.run(filled, "dota check", suite=write(tmp_path / "suite.txt", [suite]), **options).details

    with pytest.raises(DataRefused, match="has shifted"):
        check()
    assert check(severity="warning")["shifted"]
    assert check(kwargs={"mostly": 0})["flagged"] == {}


def test_labels_by_line_reach_their_records_when_renumbered_files_come_one_by_one(lake, tmp_path):
    series = {"a": (1, 1), "b": (1, 2), "c": (61, 2)}
    files = {
        name: write(tmp_path / f"{name}.json", [snapshot(first + n, turn=turn, mana=n % 9) for n in range(60)])
        for name, (first, turn) in series.items()
    }
    labels = write(tmp_path / "labels.txt", "0" * 60 + "1" * 60 + "0" * 60)
    for dataset, order in (("d", "abc"), ("other order", "bca")):
        for name in order:
            ingest(lake, files[name], renumber=True, dataset=dataset)
    ingest(lake, labels=labels)
    assert column(lake, SNAPSHOTS, "source", dataset="d", decision=1) == [files["b"]] * 60
    with pytest.raises(DataRefused, match=r"b.json was numbered before .*a.json"):
        ingest(lake, labels=labels, dataset="other order")
    ingest(lake, *files.values(), labels=labels, label_order="file", renumber=True, dataset="other order")
    assert column(lake, SNAPSHOTS, "source", dataset="other order", decision=1) == [files["b"]] * 60
    assert len(rows(lake, SNAPSHOTS)) == 360


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_game_that_went_on_in_the_next_sessions_log_is_one_game(lake, tmp_path, order):
    (tmp_path / "1.log").write_text(power_log.game(finished=False, seed=5) + power_log.game(first_card=11, seed=6))
    (tmp_path / "2.log").write_text(power_log.after_reconnect(seed=5).replace("value=LOST", "value=x"))
    for number in order:
        ingest(lake, tmp_path / f"{number}.log")
    game_id = rows(lake, SNAPSHOTS, source=str(tmp_path / "2.log"))[0]["game_id"]
    assert column(lake, SNAPSHOTS, "game_step", game_id=game_id, decision=1) == [0, 1, 2]
    assert column(lake, FEATURES, "turn", game_id=game_id, decision=1) == [1, 1, 2]


def test_logs_without_a_game_are_refused_only_when_there_is_nothing_else(lake, tmp_path):
    write(tmp_path / "Logs/Net.log", ["connected"])
    with pytest.raises(DataRefused, match=r"Net.log holds no records \(no game starts"):
        ingest(lake, tmp_path / "Logs")
    (tmp_path / "a.zip").write_bytes(zipped({"-": "x"}))
    with pytest.raises(DataRefused, match=r"no file in it ends in \.json"):
        ingest(lake, tmp_path / "a.zip")
    (tmp_path / "Logs/Power.log").write_text(power_log.game())
    assert ingest(lake, tmp_path / "Logs") == (3, 3, 0, 0)
    write(tmp_path / "Logs/Net.log", ["connected", "disconnected"])
    assert ingest(lake, tmp_path / "Logs") == (0, 0, 0, 0)


def test_a_delta_table_with_deleted_rows_and_renamed_columns_is_read_as_spark_reads_it(lake, tmp_path):
    table = f"delta.`{tmp_path}/mine`"
    matches = lake.spark.read.json(write(tmp_path / "a.json", drafts.matches(5, seed=1)))
    matches.withColumnRenamed("match_id", "id").write.format("delta").save(f"{tmp_path}/mine")
    settings = "delta.enableDeletionVectors = true, delta.columnMapping.mode = 'name'"
    lake.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({settings})")
    lake.spark.sql(f"ALTER TABLE {table} RENAME COLUMN id TO match_id")
    lake.spark.sql(f"DELETE FROM {table} WHERE match_id = 2")
    assert ingest(lake, tmp_path / "mine", game="dota") == (4, 4, 0, 0)
    assert ingest(lake, tmp_path / "mine", game="dota") == (0, 0, 0, 0)
    assert column(lake, "dota.picks_bans", "match_id", step=0) == [1, 3, 4, 5]


def test_a_match_is_filed_under_the_patch_of_its_start(lake, tmp_path):
    day = 86400
    given = [
        ("7.34", 1),
        ("7.34", 11),
        ("7.35b", 11),
        (None, 11),
        (50, 11),
        ("7.36", 30),
        (52, 30),
        ("7.34", None),
        (51, None),
        (None, 200),
    ]
    matches = [
        match | {"patch": patch, "start_time": days and days * day}
        for match, (patch, days) in zip(drafts.matches(len(given), seed=1), given, strict=True)
    ]
    patches = [
        {"id": 50, "name": "7.34", "date": "1970-01-01T00:00:00Z"},
        {"id": 51, "name": "7.35", "date": "1970-01-11T00:00:00Z"},
    ]
    ingest(lake, write(tmp_path / "a.json", matches), game="dota", dataset="before")
    ingest(lake, write(tmp_path / "patches.json", patches), game="dota")
    ingest(lake, tmp_path / "a.json", game="dota", dataset="after")
    for dataset in ("before", "after"):
        stored = sorted(rows(lake, "dota.matches", dataset=dataset), key=lambda row: row["match_id"])
        assert [row["patch"] for row in stored] == [
            "7.34",
            "7.35",
            "7.35b",
            "7.35",
            "7.35",
            "7.36",
            None,
            "7.34",
            "7.35",
            None,
        ]


def test_a_patch_that_the_user_has_corrected_stays(lake, tmp_path):
    patches = [{"id": number, "name": f"1.0{number}", "date": f"{2020 + number}-01-01"} for number in range(3)]
    first, second, third = drafts.matches(3, seed=1)
    ingest(lake, write(tmp_path / "a.json", [*patches[:2], second]), game="dota")
    edit(lake, "dota.matches", "UPDATE {} SET patch = '1.00'")
    ingest(lake, write(tmp_path / "b.json", [*patches, first, third]), game="dota")
    assert column(lake, "dota.matches", "patch") == ["1.00", "1.02", "1.02"]


def test_an_id_that_is_no_hero_waits_for_a_list_that_has_it_and_a_new_hero_need_not(lake, tmp_path):
    matches = list(drafts.matches(3, seed=1))
    matches[0]["picks_bans"][0]["hero_id"], matches[1]["picks_bans"][0]["hero_id"] = 400, 50
    assert ingest(lake, write(tmp_path / "a.json", [*drafts.heroes(), *matches]), game="dota") == (3, 2, 1, 0)
    assert column(lake, QUARANTINE, "reason")[0].startswith("hero_id 400 is not in dota.heroes")
    ingest(lake, write(tmp_path / "new.json", [{"id": 400, "localized_name": "New"}]), game="dota")
    assert counts(api.run(lake, "quarantine retry", game="dota")) == (1, 1, 0, 0)


@pytest.mark.parametrize("cause", ["invalid", "conflicts", "damaged"])
def test_a_refused_batch_changes_no_table_of_the_game(lake, tmp_path, cause):
    ingest(lake, write(tmp_path / "a.json", [*drafts.heroes(), *drafts.matches(110, seed=1), "junk"]), game="dota")
    tables = [table for table in lake.stored_tables() if table.name not in ("ops.runs", "ops.checks")]
    before = [lake.version(table) for table in tables], sorted((tmp_path / "a lake/dota").rglob("*.parquet"))
    heroes = write(tmp_path / "in/heroes.json", [hero | {"localized_name": "Wrong"} for hero in drafts.heroes()])
    texts = {"invalid": '{"match_id": 1, "picks_bans": []}', "conflicts": as_lines(drafts.matches(110, seed=2))}
    (tmp_path / "in/b.json").write_text(texts.get(cause, json.dumps([{"a": 1}], indent=1)[:-3]))
    with pytest.raises(DataRefused):
        ingest(lake, heroes, tmp_path / "in/b.json", game="dota")
    assert ([lake.version(table) for table in tables], sorted((tmp_path / "a lake/dota").rglob("*.parquet"))) == before
