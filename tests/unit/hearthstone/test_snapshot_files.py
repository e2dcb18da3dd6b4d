import bz2
import gzip
import json
import lzma
import random
import re

import pyarrow as pa
import pytest
from records import as_lines, as_parquet, held, minion, snapshot, spell, staged, tarred, write, zipped

from matchlake.hearthstone.ingest import labels
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.intake.files.finding import one_file
from matchlake.intake.files.sources import FileSplit
from matchlake.lake.errors import DataRefused

NAME = 'Ночной "клинок", 夜刃\u2028'
STATES = [
    snapshot(1, [held(NAME), spell()], [minion(taunt=True)], decision=1),
    snapshot(2, decision=0),
    snapshot(3, decision=1),
]
CLEAN = as_lines(STATES)
FORMS = {
    "bom.json": b"\xef\xbb\xbf" + CLEAN.encode(),
    "crlf.json": CLEAN.replace("\n", "\r\n").encode(),
    "cr.json": CLEAN.replace("\n", "\r").encode(),
    "blank lines.json": ("\n \n" + CLEAN.replace("\n", "\n\n")).encode(),
    "no-newline.json": CLEAN.rstrip().encode(),
    "raw.json": "\n".join(json.dumps(state, ensure_ascii=False, sort_keys=True) for state in STATES).encode(),
    "array.json": json.dumps(STATES).encode(),
    "pretty-array.json": json.dumps(STATES, indent=2).encode(),
    "pretty.json": "\n".join(json.dumps(state, indent=2) for state in STATES).encode(),
    "extra.json": CLEAN.replace('"turn"', '"note": {"a": [1]}, "turn"').encode(),
    "nan.json": CLEAN.replace('"turn"', '"game_id": NaN, "turn"').encode(),
    "flags.json": CLEAN.replace("true", "1").replace("false", "0").encode(),
    "floats.json": re.sub(r": (\d+)", r": \1.0", CLEAN).encode(),
    "quoted.json": re.sub(r": (\d+|true|false)", r': "\1"', CLEAN).encode(),
    "labels.json": CLEAN.replace('"decision": 1', '"decision": true').encode(),
    "no-lists.json": CLEAN.replace(', "hand": []', "").encode(),
    "_y[1]:z.json.gz": gzip.compress(CLEAN[:100].encode()) + gzip.compress(CLEAN[100:].encode()),
    "two-streams.json.bz2": bz2.compress(CLEAN[:100].encode()) + bz2.compress(CLEAN[100:].encode()),
    "f.json.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "f.json.xz": lzma.compress(CLEAN.encode()),
    "f.zip": zipped({"a/f.json": CLEAN, "__MACOSX/a/._f.json": "\0", "a/notes.md": "x"}),
    "f.tar.xz": tarred({"./f.jsonl.gz": gzip.compress(CLEAN.encode())}, "xz"),
    "f.tgz": tarred({"f.parquet": as_parquet(STATES)}),
    "f.parquet": as_parquet(STATES, row_group_size=2),
    "envelope.json": json.dumps({"meta": {"by": "{me"}, "data": {"snapshots": STATES}}).encode(),
    "part-00000": CLEAN.encode(),
}


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return staged(SNAPSHOT_FILES, [tmp_path / name], tmp_path)


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_users_save_it_gives_the_rows_of_a_clean_one(tmp_path, name):
    clean = read(tmp_path, "clean.json", CLEAN.encode())[0]
    assert clean[0]["player"]["hand"][0]["name"] == NAME
    assert read(tmp_path, name, FORMS[name])[:2] == (clean, [])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"hp": 30, ', "", "player.hero.hp is missing"),
        ('"hp": 30', '"hp": null', "player.hero.hp is missing"),
        ('"hp": 30', '"hp": 2.5', "player.hero.hp must be a whole number, and is a decimal number"),
        ('"hp": 30', '"hp": NaN', "player.hero.hp is missing"),
        ('"hp": 30', '"hp": 99999999999', "player.hero.hp must be a whole number <= 2147483647"),
        ('"hp": 5, ', "", "a card in player.hand has no hp"),
        ('"taunt": true', '"taunt": 2', "taunt"),
        ('"name": "Yeti"', '"name": 7', "name"),
        ('"decision": 1', '"decision": 2', "decision is 2"),
        ('"hand_count": 2', '"hand_count": 3', "hand count agrees"),
        ('"turn": 5', '"x": ' + "[" * 5000 + "]" * 5000 + ', "turn": 5', "nested past the limit"),
        ('"decision": 1}', '"decision": 1', "truncated"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_record_is_rejected_with_its_reason_line_and_id(tmp_path, old, new, reason):
    rows, (reject,), _ = read(tmp_path, "f.json", CLEAN.replace(old, new, 1).encode())
    assert [row["gamestate_id"] for row in rows] == [2, 3]
    assert reason in reject["reason"]
    assert (reject["line"], reject["record_id"]) == (1, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"turn": -1},
        {"turn": 2.5},
        {"turn": 5.0},
        {"turn": 2**40},
        {"turn": None},
        {"player": None},
        {"gamestate_id": None},
        {"went_first": 2},
        {"went_first": 1},
        {"game_id": 7},
    ],
    ids=str,
)
def test_a_row_of_parquet_is_judged_as_its_json_is(tmp_path, change):
    states = [STATES[0] | change, *STATES[1:]]
    outcomes = [read(tmp_path, "f.json", as_lines(states).encode()), read(tmp_path, "f.parquet", as_parquet(states))]
    of_json, of_parquet = ((rows, [(r["record_id"], r["reason"]) for r in rejects]) for rows, rejects, _ in outcomes)
    assert of_parquet == of_json


def test_a_record_of_another_layout_is_not_taken_for_an_envelope(tmp_path):
    rows, rejects, _ = read(tmp_path, "f.json", json.dumps([{"decision": 1, "state": STATES[0]}]).encode())
    assert (rows, len(rejects)) == ([], 1)


def test_notes_and_other_logs_do_not_hold_up_a_folder(tmp_path):
    others = {"README.txt": "Read me".encode("utf-16"), "todo.txt": b"[ ] mend", "Net.log": bytes(100)}
    write(tmp_path / "in/a.json", STATES)
    for name, content in others.items():
        (tmp_path / "in" / name).write_bytes(content)
    rows, rejects, tally = staged(SNAPSHOT_FILES, [tmp_path / "in"], tmp_path)
    assert (len(rows), rejects, len(tally.left_out)) == (3, [], 3)


def test_bytes_that_are_not_utf8_are_rejected_not_stored(tmp_path):
    rows, (reject,), _ = read(tmp_path, "f.json", CLEAN.encode().replace(b"Yeti", b"Y\xe9ti"))
    assert (len(rows), "UTF-8" in reject["reason"]) == (2, True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.json.gz", gzip.compress(CLEAN.encode())[:-9], "truncated"),
        ("f.json.bz2", bz2.compress(CLEAN.encode())[:-11], "truncated"),
        ("f.json.zst", FORMS["f.json.zst"][:-9], "truncated"),
        ("f.json.xz", FORMS["f.json.xz"][:-30], "truncated"),
        ("f.zip", FORMS["f.zip"][:-30], "truncated"),
        ("f.tar.xz", FORMS["f.tar.xz"][:200], "truncated"),
        ("f.parquet", FORMS["f.parquet"][:-30], "truncated"),
        ("f.parquet", b"PAR1" + bytes(40) + FORMS["f.parquet"][44:], "damaged"),
        ("f.json", FORMS["f.parquet"], "extension of its kind"),
        ("f.json.gz", b"", "truncated"),
        ("f.json", json.dumps(STATES, indent=1)[:-50].encode(), "nor whole JSON"),
        ("f.json", CLEAN.encode("utf-16"), "not UTF-8"),
        ("f.json", CLEAN.encode() + b'{"a": "' + b"x" * 2**24 + b'"}\n', "limit of 16 MiB"),
        ("f.json", b"[" * 100_000, "not closed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(DataRefused, match=f"{name}.*{message}"):
        read(tmp_path, name, content)


def test_wherever_a_file_is_split_each_record_is_read_once(tmp_path):
    source = one_file(write(tmp_path / "f.json", [snapshot(number) for number in range(12)]))
    dice, line = random.Random(3), len(as_lines([snapshot(1)]))
    for _ in range(10):
        cuts = sorted({0, source.size, line - 1, line, line + 1, *dice.sample(range(source.size), 3)})
        tasks = [[FileSplit(source, start, end)] for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
        rows, _, tally = staged(SNAPSHOT_FILES, [], tmp_path, tasks)
        assert ([row["gamestate_id"] for row in rows], tally.line_counts.total()) == (list(range(12)), 12)


def test_a_record_without_an_id_gets_the_same_one_in_any_form(tmp_path):
    states = [{key: value for key, value in state.items() if key != "gamestate_id"} for state in STATES[:2]]
    ids = [
        [row["gamestate_id"] for row in read(tmp_path, "f.json", text.encode())[0]]
        for text in (as_lines(states), json.dumps(states, indent=1, sort_keys=True))
    ]
    assert ids[0] == ids[1]
    assert len(set(ids[0])) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n0\n", {"line": [0, 1], "label": [1, 0]}),
        ("\ufeffdecision\r\nTRUE\r\n0.0\r\n\r\n", {"line": [0, 1], "label": [1, 0]}),
        ("1.000000000000000000e+00\n0.000000000000000000e+00\n", {"line": [0, 1], "label": [1, 0]}),
        ("gamestate_id,decision\n7,1\n3,0\n", {"gamestate_id": [7, 3], "label": [1, 0]}),
        ('My labels\r\n"Won";"Gamestate ID"\r\n"1";"7"\r\n;\r\n0;3\r\n', {"gamestate_id": [7, 3], "label": [1, 0]}),
    ],
)
def test_label_files(tmp_path, text, expected):
    (tmp_path / "labels").write_bytes(text.encode())
    assert labels.read(one_file(str(tmp_path / "labels"))).to_pydict() == expected


@pytest.mark.parametrize(
    "text", ["1\n0.73\n", "gamestate_id,decision\n1.2E+07,1\n", "gamestate_id,decision\n1,0\n1,1\n"]
)
def test_a_bad_label_file_is_refused_with_the_line(tmp_path, text):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(DataRefused, match=r"line \d"):
        labels.read(one_file(str(tmp_path / "labels")))
