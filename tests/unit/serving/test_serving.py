"""The models of the released lake, served without Spark. Its predictions are those that `score` stored."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import power_log
import pyarrow as pa
import pytest
from lakes import released, rows
from matches import public_matches
from records import as_lines, as_parquet, as_stored, snapshot, staged, write

from matchlake import api
from matchlake.command.launch import execute
from matchlake.demo import card_games, drafts
from matchlake.dota.ingest import matches
from matchlake.dota.ingest import public_matches as public
from matchlake.dota.patches import Calendar
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.intake import decoding
from matchlake.jobs import hearthstone_predict
from matchlake.lake.errors import DataRefused, UsageError

LATER = list(card_games.snapshots(12, seed=2, cards=30))[::2]
INVALID = ["{broken", snapshot(turn=500), snapshot(turn="late"), {"turn": 3}, snapshot(hand=[{"name": "Yeti"}])]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return released(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def model(lake):
    return api.load_model(lake, "hearthstone")


@pytest.fixture(scope="module")
def scored(lake, model):
    stored = rows(lake, "hearthstone.predictions", dataset="later", model_id=model.id)
    by_id = {row["gamestate_id"]: row["win_probability"] for row in stored}
    return [by_id[state["gamestate_id"]] for state in LATER]


def predict(lake, capsys, *arguments):
    code = execute(hearthstone_predict.run, [*map(str, arguments), "--format", "json", "--lake", str(lake)])
    printed = capsys.readouterr()
    return code, [json.loads(line) for line in printed.out.splitlines()], printed.err


def test_records_in_any_form_and_batch_get_the_numbers_of_score(lake, model, scored):
    from_table = as_stored(LATER)
    for records in (
        LATER,
        iter(LATER),
        map(json.dumps, LATER),
        pd.DataFrame(LATER),
        from_table,
        from_table.to_pandas(),
    ):
        assert model.predict(records) == pytest.approx(scored, abs=1e-6)
    alone = [model.predict(state)[0] for state in LATER[:30]]
    assert alone == pytest.approx(scored[:30], abs=1e-6)
    assert model.predict([]).shape == (0,)


def test_an_invalid_record_gets_the_reason_of_ingest_and_keeps_its_line(lake, model, scored, tmp_path, capsys):
    file = write(tmp_path / "a.json", [*LATER[:9], *INVALID, LATER[9]])
    reasons = [reject["reason"] for reject in staged(SNAPSHOT_FILES, [file], tmp_path)[1]]
    code, answers, error = predict(lake, capsys, file)
    assert (code, [answer["reason"] for answer in answers[9:-1]]) == (3, reasons)
    assert answers[-1]["win_probability"] == pytest.approx(scored[9], abs=1e-6)
    assert f"5 of 15 records are invalid; the first is in {file}, line 10: {reasons[0]}" in error
    for record, reason in zip(INVALID, reasons, strict=True):
        with pytest.raises(DataRefused) as raised:
            model.predict([LATER[0], record])
        assert str(raised.value) == f"record 2 is invalid: {reason}"


def test_predict_reads_parquet_and_game_logs_and_refuses_a_file_of_nothing(lake, scored, tmp_path, capsys):
    (tmp_path / "a.parquet").write_bytes(as_parquet(LATER))
    _, answers, _ = predict(lake, capsys, tmp_path / "a.parquet")
    assert [answer["win_probability"] for answer in answers] == pytest.approx(scored, abs=1e-6)
    code, answers, _ = predict(lake, capsys, write(tmp_path / "Power.log", [power_log.eventful_game()]))
    assert (code, [answer["game_step"] for answer in answers]) == (0, [0, 1, 2, 3, 4])
    assert predict(lake, capsys, write(tmp_path / "empty.json", []))[:2] == (3, [])


def test_the_command_and_the_api_need_no_spark_java_or_tensorflow(lake, scored, tmp_path):
    environment = os.environ | {"JAVA_HOME": str(tmp_path), "MATCHLAKE_LAKE": str(lake)}
    command = [Path(sys.executable).with_name("matchlake"), "hearthstone", "predict", "-", "--format", "json"]
    printed = subprocess.check_output(command, input=as_lines(LATER), env=environment, text=True)
    assert [json.loads(line)["win_probability"] for line in printed.splitlines()] == pytest.approx(scored, abs=1e-6)
    code = f"""
import sys
from matchlake import api
api.load_model(model="hearthstone").predict({LATER[0]})
api.load_model(model="dota").suggest({{"allies": [1]}})
print({{"pyspark", "py4j", "tensorflow", "keras"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "set()"


def test_a_lake_with_both_games_needs_one_named(lake, model):
    with pytest.raises(UsageError, match="several games"):
        api.load_model(lake)
    with pytest.raises(UsageError, match="'typo' has no dota champion"):
        api.load_model(lake, "dota", dataset="typo")
    assert api.load_model(api.Lake(lake), model.id).id == model.id


def damaged(record, chance):
    """A copy with a value or two dropped, or given another type."""
    if isinstance(record, list):
        return [damaged(value, chance) for value in record]
    if isinstance(record, dict):
        return {name: damaged(value, chance) for name, value in record.items() if chance.random() > 0.003}
    return chance.choice([None, str(record), 1.0, 2**40, True, "é"]) if chance.random() < 0.005 else record


@pytest.mark.parametrize(
    ("parse", "records"),
    [
        (
            SNAPSHOT_FILES.parse,
            [state | {"played_at": "2026-01-02T03:04:05+02:00"} for state in LATER[:30]] + LATER[:30],
        ),
        (matches.parse, list(drafts.matches(60, seed=1))),
        (lambda texts: public.parse({}, frozenset(), Calendar.of([]), texts), list(public_matches(60, seed=1))),
    ],
    ids=["snapshots", "drafts", "public"],
)
def test_a_record_is_parsed_alike_alone_and_among_many(parse, records):
    texts = pa.array([as_lines([record]).encode() for record in damaged(records, random.Random(0))], pa.large_binary())
    assert len(texts) > decoding.FEW_RECORDS
    together, alone = parse(texts), [parse(texts[row : row + 1]) for row in range(len(texts))]
    assert pa.concat_tables(parsed.rows for parsed in alone).to_pylist() == together.rows.to_pylist()
    assert alone[0].rows.schema == together.rows.schema
    assert None in together.facts["read_error"]
    for name, values in together.facts.items():
        np.testing.assert_array_equal(np.concatenate([parsed.facts[name] for parsed in alone]), values)


def test_arrows_parser_and_pythons_give_a_snapshot_the_same_row_and_reason():
    odd = [
        snapshot(hand=[None]),
        snapshot(played_at="9999-12-31T23:59:59-23:00"),
        snapshot(player_extras={"quests": [None]}),
    ]
    for record in [*odd, *damaged(LATER[:40], random.Random(1))]:
        alone, among_many = (
            SNAPSHOT_FILES.parse(pa.array([as_lines([record]).encode()] * count, pa.large_binary()))
            for count in (1, decoding.FEW_RECORDS + 1)
        )
        assert alone.facts["read_error"][0] == among_many.facts["read_error"][0]
        assert alone.rows.to_pylist() == among_many.rows[:1].to_pylist()


def test_a_users_suite_decides_what_is_valid(lake, tmp_path):
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "turn", "min_value": 300}}
    model = api.load_model(lake, "hearthstone", suite=write(tmp_path / "suite.json", [{"expectations": [rule]}]))
    assert 0 < model.predict(snapshot(turn=500))[0] < 1
    with pytest.raises(DataRefused, match="turn is 5"):
        model.predict(snapshot(turn=5))
