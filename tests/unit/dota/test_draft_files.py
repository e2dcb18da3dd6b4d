import io
import json
import random
from itertools import pairwise

import pandas as pd
import pytest
from records import as_lines, as_parquet, staged, write

from matchlake.demo import drafts
from matchlake.dota.ingest import csv_files
from matchlake.dota.ingest.load import MATCH_FILES
from matchlake.intake.files.finding import one_file
from matchlake.intake.files.sources import FileSplit
from matchlake.lake.errors import DataRefused

MATCHES = [match | {"patch": "7.30"} for match in drafts.matches(3, seed=3)]
DETAILS = [name for name in MATCHES[0] if name != "picks_bans"]


def read(tmp_path, **files):
    """Stage files given as `name_extension=text`; gives the rows, the rejects and the tally."""
    for name, text in files.items():
        (tmp_path / name.replace("_", ".")).write_bytes(text if isinstance(text, bytes) else text.encode())
    return staged(MATCH_FILES, [tmp_path / name.replace("_", ".") for name in files], tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"command": "SELECT", "rows": MATCHES, "err": None}),
        json.dumps({"command": "SELECT", "rows": MATCHES}, indent=1),
        "\n".join(json.dumps({"result": match}, indent=1) for match in MATCHES),
        as_lines(MATCHES).replace('"order"', '"ord"').replace('"7.30"', "7.3"),
        as_lines(match | {"picks_bans": match["picks_bans"][::-1]} for match in MATCHES),
        json.dumps(
            [{name: match[name] for name in DETAILS} | entry for match in MATCHES for entry in match["picks_bans"]]
        ),
        json.dumps({"result": {"status": 1, "matches": MATCHES}}),
        as_lines({"result": {"matches": page}} for page in (MATCHES[:2], MATCHES[2:], [])),
        json.dumps({"date": "today", "games": MATCHES}, indent=1),
        json.dumps({match["match_id"]: match for match in MATCHES}),
        as_lines(MATCHES).replace('"team": 0', '"team": "Radiant"').replace('"is_pick": false', '"is_pick": "ban"'),
    ],
    ids=["explorer", "pretty", "steam", "ord", "reversed", "long", "sequence", "pages", "other key", "by id", "words"],
)
def test_each_json_shape_gives_the_same_matches(tmp_path, text):
    clean = read(tmp_path, a_jsonl=as_lines(MATCHES))[0]
    assert [entry["hero_id"] for entry in clean[0]["picks_bans"]] == [
        entry["hero_id"] for entry in MATCHES[0]["picks_bans"]
    ]
    assert read(tmp_path, b_json=text)[:2] == (clean, [])


def spreadsheets(separator=",", newline="\n"):
    entries = [{"match_id": match["match_id"]} | entry for match in MATCHES for entry in match["picks_bans"]]
    details = [{name: match[name] for name in DETAILS} for match in MATCHES]

    def as_csv(rows):
        header = separator.join(rows[0])
        lines = [separator.join(map(str, row.values())) for row in rows]
        return newline.join([header, *lines])

    return as_csv(details), as_csv(entries)


def test_csv_exports_as_a_spreadsheet_saves_them(tmp_path):
    clean = read(tmp_path, a_jsonl=as_lines(MATCHES))[0]
    matches, picks = spreadsheets(";", "\r\n")
    saved = "\ufeffExport\r\n" + matches.upper().replace("7.30", "7,3") + "\r\n;;;;;;;\r\n"
    assert read(tmp_path, m_csv=saved, p_csv=picks)[:2] == (clean, [])


HEROES = [hero | {"name": f"npc_dota_hero_h{hero['id']}"} for hero in drafts.heroes()]
NAMES = {hero["id"]: hero["localized_name"] for hero in HEROES}
STEPS = [{"match_id": match["match_id"]} | entry for match in MATCHES for entry in match["picks_bans"]]
ABOUT = [{name: match[name] for name in DETAILS} for match in MATCHES]
SIDES, KINDS = ["radiant", "dire"], ["ban", "pick"]


def as_csv(rows, index=False):
    return pd.DataFrame(rows).to_csv(index=index)


def long(spell):
    return {
        "m_csv": as_csv(ABOUT),
        "p_csv": as_csv([{"match_id": step["match_id"]} | spell(step) for step in STEPS], True),
    }


def wide(spell):
    rows = [dict(about) for about in ABOUT]
    for row, match in zip(rows, MATCHES, strict=True):
        for step in match["picks_bans"]:
            row |= spell(step, match["picks_bans"][: step["order"] + 1])
    return {"w_csv": as_csv(rows)}


def by_side(step, so_far):
    """As `dire_ban_2`. The first match sets the columns' order."""
    count = sum((other["team"], other["is_pick"]) == (step["team"], step["is_pick"]) for other in so_far)
    first_pick = {"first_pick": SIDES[so_far[0]["team"]]}
    return first_pick | {f"{SIDES[step['team']]}_{KINDS[step['is_pick']]}_{count}": step["hero_id"]}


TABLES = {
    "words": long(lambda s: s | {"team": SIDES[s["team"]].title(), "is_pick": KINDS[s["is_pick"]]}),
    "postgres": long(lambda s: s | {"is_pick": "ft"[s["is_pick"]], "order": s["order"] + 1}),
    "names": long(
        lambda s: {
            "Hero": NAMES[s["hero_id"]].upper(),
            "Side": s["team"],
            "Type": KINDS[s["is_pick"]],
            "Ord": s["order"],
        }
    ),
    "internal names": long(lambda s: s | {"hero_id": f"npc_dota_hero_h{s['hero_id']}"}),
    "parquet": {"m_parquet": as_parquet(ABOUT), "p_parquet": as_parquet(STEPS)},
    "nested parquet": {
        "m_parquet": as_parquet([m | {"start_time": pd.Timestamp(m["start_time"], unit="s")} for m in MATCHES])
    },
    "duckdb": {"m_csv": as_csv(MATCHES).replace("True", "true").replace("False", "false")},
    "milliseconds": {"m_json": as_lines(m | {"start_time": m["start_time"] * 1000} for m in MATCHES)},
    "days and a winner": {
        "m_csv": as_csv(
            m
            | {
                "start_time": m["start_time"] / 86400 + 25569,
                "radiant_win": None,
                "winner": SIDES[not m["radiant_win"]],
            }
            for m in MATCHES
        )
    },
    "draft in a cell": {"m_csv": as_csv(MATCHES)},
    "wide": wide(lambda s, _: {f"step_{s['order']}_{name}": s[name] for name in ("hero_id", "team", "is_pick")}),
    "wide, by kind": wide(
        lambda s, _: {
            f"{KINDS[s['is_pick']]}{s['order']}": NAMES[s["hero_id"]],
            f"{KINDS[s['is_pick']]}{s['order']}_team": s["team"],
        }
    ),
    "wide, in one cell": wide(
        lambda s, _: {f"step {s['order']}": f"{SIDES[s['team']]} {KINDS[s['is_pick']]} {NAMES[s['hero_id']]}"}
    ),
    "wide, by side": wide(by_side),
}
OTHER_FILES = {
    "heroes_csv": as_csv(HEROES),
    "players_csv": "match_id,account_id,hero_id,kills\n1,998871,3,0\n",
    "pros_csv": "account_id,name,team_id\n998871,Somebody,1\n",
    "chat_csv": "match_id,key,slot\n1,gg,0\n",
    "prices_csv": "item,gold\nBoots,500\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_each_table_shape_gives_the_same_matches_whatever_lies_beside_it(tmp_path, name):
    assert {match["picks_bans"][0]["team"] for match in MATCHES} == {0, 1}
    rows, rejects, tally = read(tmp_path, **TABLES[name], **OTHER_FILES)
    assert (rows, rejects) == (read(tmp_path, a_jsonl=as_lines(MATCHES))[0], [])
    assert (len(tally.left_out), tally.references["dota.heroes", 4]["roles"]) == (4, ["Carry", "Support"])
    assert "Somebody" not in repr(tally.references)


def test_an_empty_cell_is_a_skipped_ban_whoever_picked_first(tmp_path):
    cells = pd.read_csv(io.StringIO(TABLES["wide, by side"]["w_csv"]))
    rows = read(tmp_path, w_csv=as_csv(cells.assign(dire_ban_1=None)))[0]
    for row, match, skipped in zip(rows, MATCHES, cells.dire_ban_1, strict=True):
        heroes = [step["hero_id"] for step in match["picks_bans"] if step["hero_id"] != skipped]
        assert [step["hero_id"] for step in row["picks_bans"]] == heroes


def test_columns_that_do_not_tell_the_drafts_order_are_refused(tmp_path):
    cells = pd.read_csv(io.StringIO(TABLES["wide, by side"]["w_csv"]))
    for columns in (sorted(cells.columns), cells.columns[::-1]):
        with pytest.raises(DataRefused, match="does not say in what order the teams picked"):
            read(tmp_path, w_csv=as_csv(cells[columns]))
    with pytest.raises(DataRefused, match="which team picked first"):
        read(tmp_path, w_csv=as_csv(cells.drop(columns="first_pick")))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hero_id": "Nobody"}, "no hero is named 'Nobody'"),
        ({"team": "Liquid"}, "team is 'Liquid'"),
        ({"is_pick": None}, "is_pick"),
    ],
)
def test_a_step_that_makes_no_sense_sets_its_match_aside(tmp_path, change, reason):
    rows, (reject,), _ = read(tmp_path, p_csv=as_csv([STEPS[0], STEPS[1] | change, *STEPS[2:]]))
    assert (len(rows), reject["record_id"], reject["line"]) == (2, 1, 2)
    assert reason in reject["reason"]


def test_wherever_pages_are_cut_and_however_they_overlap_the_matches_are_the_same(tmp_path):
    clean, dice = read(tmp_path, p_csv=as_csv(STEPS))[0], random.Random(1)
    for _ in range(10):
        cuts = [0, *sorted(dice.sample(range(1, len(STEPS)), 3)), len(STEPS)]
        pages = [STEPS[start : end + dice.randint(0, 2)] for start, end in pairwise(cuts)]
        dice.shuffle(pages)
        rows, rejects, _ = read(tmp_path, **{f"{n}_json": json.dumps({"rows": page}) for n, page in enumerate(pages)})
        assert (sorted(rows, key=lambda row: row["match_id"]), rejects) == (clean, [])


@pytest.mark.parametrize("lost", [0, 2, 28])
def test_a_draft_that_has_lost_a_ban_to_another_page_is_not_stored(tmp_path, lost):
    rows, (reject,), _ = read(tmp_path, p_json=json.dumps({"rows": STEPS[:lost] + STEPS[lost + 1 :]}))
    assert (len(rows), "steps are missing" in reject["reason"]) == (2, True)


def test_files_that_disagree_on_the_winner_give_no_label(tmp_path):
    results = {
        f"{name}_csv": f"match_id,radiant_win\n1,{name == 'a'}\n2,{word}" for name, word in (("a", "t"), ("b", "1"))
    }
    rows, (reject,), _ = read(tmp_path, p_csv=as_csv(STEPS), **results)
    assert ([row["radiant_win"] for row in rows], reject["reason"]) == (
        [True, None],
        "the files disagree on radiant_win",
    )


def test_a_missing_value_is_null_however_it_is_written(tmp_path):
    matches = "match_id,leagueid,patch\n1,NULL,NaN\n2,\\N,NA"
    rows = read(tmp_path, p_csv=as_csv(STEPS), m_csv=matches, j_json='{"match_id": 3, "leagueid": NaN}')[0]
    assert [(row["leagueid"], row["patch"]) for row in rows] == [(None, None)] * 3


def test_details_count_in_any_row_and_beside_any_other_column(tmp_path):
    steps = [step | {"radiant_win": True if step["order"] == 19 else None} for step in STEPS]
    steps[0]["radiant_win"] = False
    rows, (reject,), _ = read(tmp_path, p_csv=as_csv(steps), m_csv="match_id,league_name,leagueid\n2,Cup,7")
    assert [(row["radiant_win"], row["leagueid"]) for row in rows] == [(True, 7), (True, None)]
    assert reject["reason"] == "the files disagree on radiant_win"


def test_a_rejected_row_of_a_table_keeps_only_its_matchs_columns(tmp_path):
    _, (reject,), _ = read(tmp_path, m_csv=as_csv([MATCHES[0] | {"game_mode": 22, "captain": "Somebody"}]))
    assert "Somebody" not in reject["record"]


def test_a_folder_gives_its_partitions_value_to_any_kind_of_file(tmp_path):
    write(tmp_path / "in/radiant_win=true/date=1/a.csv", as_csv(STEPS[:20]).splitlines())
    write(tmp_path / "in/radiant_win=false/b.json", STEPS[20:])
    assert [row["radiant_win"] for row in staged(MATCH_FILES, [tmp_path / "in"], tmp_path)[0]] == [False, False, True]


@pytest.mark.parametrize("orient", ["columns", "split"])
def test_json_by_columns_is_refused_with_the_remedy(tmp_path, orient):
    with pytest.raises(DataRefused, match='orient="records"'):
        read(tmp_path, p_json=pd.DataFrame(STEPS).to_json(orient=orient))


def test_tasks_that_share_a_csv_file_give_the_same_matches(tmp_path, monkeypatch):
    whole = read(tmp_path, p_csv=as_csv(STEPS))[0]
    monkeypatch.setattr(csv_files, "CHUNK_RECORDS", 7)
    tasks = [[FileSplit(one_file(str(tmp_path / "p.csv")), first=first, step=3)] for first in range(3)]
    assert sorted(staged(MATCH_FILES, [], tmp_path, tasks)[0], key=lambda row: row["match_id"]) == whole


def test_details_from_several_csv_files_add_up(tmp_path):
    rows = read(tmp_path, p_csv=spreadsheets()[1], a_csv="match_id,radiant_win\n1,1", b_csv="match_id,patch\n1,7.31")[0]
    assert (rows[0]["radiant_win"], rows[0]["patch"]) == (True, "7.31")


def test_a_rejected_match_does_not_name_its_players(tmp_path):
    players = {"players": [{"personaname": "Somebody"}]}
    _, rejects, _ = read(
        tmp_path, a_json=as_lines([{"match_id": 1} | players, {"match_id": 2, "picks_bans": None} | players])
    )
    assert sorted(reject["record"] for reject in rejects) == ['{"match_id":1}', '{"match_id":2,"picks_bans":null}']


def test_ids_that_a_spreadsheet_rounded_are_refused(tmp_path):
    with pytest.raises(DataRefused, match="line 2: a spreadsheet has rounded"):
        read(tmp_path, p_csv=spreadsheets()[1].replace("\n1,", "\n7.18E+09,"))


def test_a_draft_without_an_id_gets_a_stable_one(tmp_path):
    bare = [{"picks_bans": match["picks_bans"]} for match in MATCHES]

    def ids_of(matches):
        rows, _, _ = read(tmp_path, a_json=json.dumps({"rows": matches}))
        return [row["match_id"] for row in rows]

    assert ids_of(bare) == ids_of(bare[::-1])[::-1]
    assert len(set(ids_of(bare))) == 3


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda draft: None, "has a draft"),
        (lambda draft: draft[:-1], "five picks"),
        (lambda draft: [entry for entry in draft if entry["is_pick"]], "bans"),
        (lambda draft: [draft[0] | {"hero_id": draft[1]["hero_id"]}, *draft[1:]], "twice"),
        (lambda draft: [entry | {"order": None} for entry in draft], "no order"),
        (lambda draft: [{"hero_id": 1, "order": 0}, *draft[1:]], "is_pick"),
    ],
)
def test_an_illegal_draft_is_rejected(tmp_path, edit, reason):
    rows, (reject,), _ = read(
        tmp_path, a_jsonl=as_lines([MATCHES[0] | {"picks_bans": edit(MATCHES[0]["picks_bans"])}, MATCHES[1]])
    )
    assert (len(rows), reject["record_id"]) == (1, 1)
    assert reason in reject["reason"]


@pytest.mark.parametrize("change", [{"patch": "about 7.3"}, {"start_time": 1_700_000_000_000_000}])
def test_a_patch_or_a_time_that_would_be_misread_is_rejected(tmp_path, change):
    rows, (reject,), _ = read(tmp_path, a_jsonl=as_lines([MATCHES[0] | change]))
    assert rows == []
    assert next(iter(change)) in reject["reason"]


def test_heroes_patches_and_listings_become_reference_rows(tmp_path):
    heroes = {"1": {"id": 1, "localized_name": "Ash Blade"}}
    patches = [{"id": 49, "name": "7.30", "date": "1970-01-02T00:00:00Z"}]
    listing = [{"match_id": 5, "league_name": "Cup", "radiant_team_id": 9, "radiant_name": "Nine"}]
    rows, rejects, tally = read(
        tmp_path, h_json=json.dumps(heroes), p_json=json.dumps(patches), l_json=json.dumps(listing)
    )
    assert (rows, rejects) == ([], [])
    assert {key: row["name"] for key, row in tally.references.items()} == {
        ("dota.heroes", 1): "Ash Blade",
        ("dota.patches", 49): "7.30",
        ("dota.teams", 9): "Nine",
    }
