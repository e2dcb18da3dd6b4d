import json

import pytest
from records import as_lines, staged

from matchlake.demo import drafts
from matchlake.dota.ingest.matches import MATCH_FILES
from matchlake.lake.errors import DataRefused

MATCHES = [match | {"patch": "7.30"} for match in drafts.matches(3, seed=1)]
DETAILS = [name for name in MATCHES[0] if name != "picks_bans"]


def read(tmp_path, **files):
    """Stage files given as `name_extension=text`; gives the rows, the rejects and the tally."""
    for name, text in files.items():
        (tmp_path / name.replace("_", ".")).write_bytes(text.encode())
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
    ],
    ids=["explorer", "pretty", "steam", "ord", "reversed", "one pick a row"],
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


def test_details_from_several_csv_files_add_up(tmp_path):
    rows = read(tmp_path, p_csv=spreadsheets()[1], a_csv="match_id,radiant_win\n1,1", b_csv="match_id,patch\n1,7.31")[0]
    assert (rows[0]["radiant_win"], rows[0]["patch"]) == (True, "7.31")


def test_a_rejected_match_does_not_name_its_players(tmp_path):
    _, (reject,), _ = read(tmp_path, a_json=json.dumps({"match_id": 1, "players": [{"personaname": "Somebody"}]}))
    assert reject["record"] == '{"match_id":1}'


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


@pytest.mark.parametrize("change", [{"patch": "7.3E+00"}, {"start_time": 1_700_000_000_000}])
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
