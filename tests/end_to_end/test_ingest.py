import shutil
from dataclasses import replace
from operator import itemgetter

import power_log
import pyarrow.compute as pc
import pytest
from lakes import column, released, rows
from records import snapshot, write

from matchlake import api
from matchlake.demo import drafts
from matchlake.hearthstone.game import HEARTHSTONE
from matchlake.hearthstone.tables import FEATURES
from matchlake.intake.files.finding import one_file
from matchlake.intake.files.tasks import plan_tasks
from matchlake.intake.ledger import FILES
from matchlake.lake.errors import DataRefused, MatchlakeError
from matchlake.lake.tables.writer import TableWriter
from matchlake.quality import suites

ODD_NAME = "it's a/../b=%20 \\ ${x} `é`"


def ingest(lake, *paths, dataset="d", **options):
    details = api.run(
        lake, "hearthstone ingest", paths=[str(path) for path in paths], dataset=dataset, **options
    ).details
    return tuple(details.get(name) for name in ("records", "stored", "quarantined", "duplicates"))


def labels_in(lake, table):
    return {row["gamestate_id"]: row["decision"] for row in rows(lake, f"hearthstone.{table}")}


@pytest.mark.slow
def test_overlaps_add_no_row_and_conflicts_are_quarantined_once(lake, tmp_path):
    first = write(
        tmp_path / "a.json", [snapshot(101, decision=1), snapshot(102), "not json", snapshot(103), snapshot(103)]
    )
    assert ingest(lake, first, dataset=ODD_NAME) == (5, 3, 1, 1)
    assert ingest(lake, first, dataset=ODD_NAME) == (0, 0, 0, 0)
    second = [snapshot(101, decision=0), snapshot(102, decision=1), snapshot(103, turn=9), snapshot(104)]
    shutil.copy(write(tmp_path / "same.json", [snapshot(101, decision=1), snapshot(102), "not json"]), first)
    assert ingest(lake, first, write(tmp_path / "b.json", second), dataset=ODD_NAME) == (7, 1, 3, 3)

    assert labels_in(lake, "snapshots") == labels_in(lake, "features") == {101: 1, 102: 1, 103: None, 104: None}
    assert column(lake, "hearthstone.features", "dataset") == [ODD_NAME] * 4
    reasons = column(lake, "ops.quarantine", "reason")
    assert [reason.split()[-1] for reason in reasons[1:]] == ["decision", "content"]
    assert len(reasons) == 3
    assert column(lake, "ops.files", "records") == [3, 4]
    api.run(lake, "datasets drop", dataset=ODD_NAME)
    assert [
        rows(lake, name) for name in ("hearthstone.snapshots", "hearthstone.features", "ops.files", "ops.quarantine")
    ] == [[]] * 4


@pytest.mark.slow
def test_a_quarantined_record_keeps_its_line_among_labels(lake, tmp_path):
    file = write(tmp_path / "a.json", [snapshot(1), "{broken", snapshot(3, turn=-1), snapshot(4), snapshot(5)])
    labels = write(tmp_path / "labels.txt", "10011")
    with pytest.raises(DataRefused, match="3 labels for 5 records"):
        ingest(lake, file, labels=write(tmp_path / "short.txt", "101"))
    assert not list((tmp_path / "a lake/hearthstone").rglob("*.parquet"))
    assert ingest(lake, file, labels=labels) == (5, 3, 2, 0)
    ingest(lake, file, dataset="later")
    ingest(lake, dataset="later", labels=labels)
    for table in ("snapshots", "features"):
        assert sorted((row["gamestate_id"], row["decision"]) for row in rows(lake, f"hearthstone.{table}")) == [
            (1, 1),
            (1, 1),
            (4, 1),
            (4, 1),
            (5, 1),
            (5, 1),
        ]
    with pytest.raises(DataRefused, match="contradicts"):
        ingest(lake, file, labels=write(tmp_path / "wrong.txt", "00011"))
    with pytest.raises(DataRefused, match="contradicts"):
        ingest(lake, dataset="later", labels=write(tmp_path / "other.csv", ["gamestate_id,decision", "4,0"]))


def test_labels_for_records_out_of_id_order_need_the_order_stated(lake, tmp_path):
    without_ids = [write(tmp_path / f"{turn}.json", [snapshot(None, turn=turn)]) for turn in (1, 2)]
    with pytest.raises(DataRefused, match="pass --label-order file,"):
        ingest(lake, *without_ids, labels=write(tmp_path / "two.txt", "10"))
    file, labels = (
        write(tmp_path / "a.json", [snapshot(3), snapshot(1), snapshot(2)]),
        write(tmp_path / "labels.txt", "100"),
    )
    with pytest.raises(DataRefused, match="--label-order"):
        ingest(lake, file, labels=labels)
    ingest(lake, file, labels=labels, label_order="file")
    assert labels_in(lake, "snapshots") == {3: 1, 1: 0, 2: 0}


@pytest.mark.slow
def test_files_whose_ids_restart_are_refused_and_then_renumbered(lake, tmp_path):
    files = [write(tmp_path / f"{turn}.json", [snapshot(number, turn=turn) for number in (1, 2, 3)]) for turn in (1, 2)]
    with pytest.raises(DataRefused, match="--renumber"):
        ingest(lake, *files)
    assert ingest(lake, *files, renumber=True) == (6, 6, 0, 0)
    assert ingest(lake, shutil.copy(files[1], tmp_path / "copy.json"), renumber=True) == (3, 0, 0, 3)
    assert column(lake, "hearthstone.features", "gamestate_id") == [1, 2, 3, 10**9 + 1, 10**9 + 2, 10**9 + 3]
    labels = write(tmp_path / "labels.csv", ["gamestate_id,decision", "2,1"])
    with pytest.raises(DataRefused, match="was renumbered"):
        ingest(lake, labels=labels)
    ingest(lake, files[1], labels=labels, renumber=True)
    assert column(lake, "hearthstone.features", "gamestate_id", decision=1) == [10**9 + 2]


def test_the_wrong_file_is_refused_whole_and_a_users_suite_is_obeyed(lake, tmp_path):
    with pytest.raises(DataRefused, match="3 of 4 records are invalid"):
        ingest(lake, write(tmp_path / "a.json", [snapshot(1), *drafts.matches(3, seed=1)]))
    assert column(lake, "ops.runs", "status") == ["blocked"]
    assert column(lake, "ops.checks", "unexpected_count", success=False) == [3, 3]
    suite = suites.load("hearthstone_validity")
    suite["expectations"].append(
        {"type": "expect_column_values_to_be_between", "kwargs": {"column": "turn", "max_value": 5}}
    )
    file = write(tmp_path / "b.json", [snapshot(1), snapshot(2), snapshot(3, turn=6)])
    assert ingest(lake, file, suite=write(tmp_path / "suite.txt", [suite])) == (3, 2, 1, 0)


def test_features_that_a_failure_left_out_or_an_upgrade_outdated_are_derived(lake, tmp_path, monkeypatch):
    ingest(lake, write(tmp_path / "a.json", [snapshot(1)]))
    file, commit = write(tmp_path / "b.json", [snapshot(2)]), TableWriter.append_files

    def failing(writer, files):
        if writer.table == FEATURES:
            raise OSError("the disk is gone")
        commit(writer, files)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="gone"):  # noqa: PT012
        patch.setattr(TableWriter, "append_files", failing)
        ingest(lake, file)
    assert ingest(lake, file) == (1, 0, 0, 1)
    assert column(lake, "hearthstone.features", "gamestate_id") == [1, 2]
    assert column(lake, "ops.runs", "status") == ["failed", "succeeded", "succeeded"]

    def doubling_the_turn(snapshots):
        features = derivation.compute(snapshots)
        return features.set_column(
            features.column_names.index("turn"), "turn", pc.add(features["turn"], features["turn"])
        )

    derivation = HEARTHSTONE.derivation
    lake.derivations = [replace(derivation, compute=doubling_the_turn, version=derivation.version + 1)]
    ingest(lake, file)
    assert column(lake, "hearthstone.features", "turn") == [10, 10]


def test_a_log_that_has_grown_is_stored_once_and_gets_its_label(lake, tmp_path):
    log = tmp_path / "Power.log"
    log.write_text(power_log.game(finished=False))
    assert ingest(lake, log) == (2, 2, 0, 0)
    log.write_text(power_log.game() + power_log.game("GT_BATTLEGROUNDS"))
    assert ingest(lake, log) == (4, 1, 1, 2)
    assert column(lake, "hearthstone.features", "decision") == [1, 1, 1]


def test_matches_that_share_a_position_keep_their_own_drafts(lake, tmp_path):
    matches = list(drafts.matches(5, seed=1))
    file = write(tmp_path / "a.json", [[{"rows": matches[:3]}, {"rows": matches[2:]}]])
    assert api.run(lake, "dota ingest", paths=file, dataset="d").details["duplicates"] == 1
    stored = sorted((row["match_id"], row["hero_id"]) for row in rows(lake, "dota.picks_bans", step=0))
    assert stored == [(match["match_id"], match["picks_bans"][0]["hero_id"]) for match in matches]


def test_fetch_resumes_after_faults_and_finds_a_late_match(lake, opendota):
    def fetch(**options):
        return api.run(lake, "dota fetch", dataset="d", patch=["1.00"], api_url=opendota.url, **options).details

    late = opendota.matches.pop(4)
    opendota.daily_calls = 13
    assert itemgetter("stored", "complete")(fetch(route="matches")) == (10, False)
    opendota.daily_calls, opendota.timeout_over_rows = 3000, 10
    answer, pages = opendota.answer, []

    def breaking(path, query, key):
        reply = (500, {}) if pages else answer(path, query, key)
        pages.extend([path] * ("picks_bans" in str(reply[1])))
        return reply

    opendota.answer = breaking
    with pytest.raises(MatchlakeError, match="resume"):
        fetch()
    opendota.answer = answer
    opendota.matches.append(late)
    assert itemgetter("fetched", "stored")(fetch()) == (11, 11)
    assert column(lake, "dota.matches", "match_id", patch="1.00") == list(range(1, 31))
    assert len(rows(lake, "dota.picks_bans")) == 30 * 20
    assert (len(rows(lake, "dota.heroes")), len(rows(lake, "dota.teams"))) == (48, 8)


def test_one_file_that_is_split_between_tasks_gives_each_record_once_with_its_line(lake, tmp_path):
    padding = {"unknown": "x" * 2000}
    records = [snapshot(number, **padding) for number in range(1, 8001)]
    records[10], records[6999] = "{broken", snapshot(7000, turn=-1, **padding)
    records.append(records[0])
    file = write(tmp_path / "large.jsonl", records)
    assert len(plan_tasks([one_file(file)], lake.spark.sparkContext.defaultParallelism)) == 3
    assert ingest(lake, file) == (8001, 7998, 2, 1)
    assert column(lake, "hearthstone.features", "gamestate_id") == sorted(set(range(1, 8001)) - {11, 7000})
    assert column(lake, "ops.quarantine", "line") == [11, 7000]


@pytest.mark.parametrize("folder", ["a [1]|*{b}", "C# é?%20"])
def test_a_lake_works_in_a_folder_of_any_name(spark, tmp_path, folder):
    lake = api.Lake(released(tmp_path / folder), spark)
    file = write(tmp_path / "a.json", drafts.matches(2, seed=1))
    for dataset in ("é", "gone"):
        api.run(lake, "dota ingest", paths=file, dataset=dataset)
    api.run(lake, "dota check", dataset="é", against="pro")
    api.run(lake, "datasets drop", dataset="gone")
    assert column(lake, "dota.picks_bans", "dataset", step=0, match_id=1) == ["pro", "é"]
    assert lake.count(FILES, dataset=["é", "gone"]) == 1
    assert api.sql(lake, "SELECT count(*) FROM ops.drift WHERE dataset = 'é'").first()[0] > 0
