import json
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest
from matches import HERO_ROWS, public_matches
from records import as_lines, as_parquet, staged

from matchlake.demo import drafts
from matchlake.dota.ingest import public_files
from matchlake.dota.ingest import public_matches as parser
from matchlake.dota.ingest.load import MATCH_FILES, PUBLIC_FILES
from matchlake.dota.names import normalised
from matchlake.dota.patches import Calendar

MATCHES = list(public_matches(6, seed=1, hero_count=48))
NAMES = {hero["hero_id"]: hero["name"] for hero in HERO_ROWS}
HERO_IDS = {normalised(name): hero for hero, name in NAMES.items()}
CALENDAR = Calendar(["1.00", "1.01"], [1, 2], [1_700_000_602, 1_700_000_605])
FORMAT = replace(
    PUBLIC_FILES,
    read=partial(public_files.read, HERO_IDS),
    parse=partial(parser.parse, HERO_IDS, frozenset(NAMES), CALENDAR),
)


def as_csv(columns_of, **options):
    rows = [{key: match[key] for key in match if not key.endswith("_team")} | columns_of(match) for match in MATCHES]
    return pd.DataFrame(rows).to_csv(index=False, **options)


def in_slots(pattern, spelt=int):
    return lambda match: {
        pattern.format(side=side, letter=side[0], number=number): spelt(hero)
        for side in ("radiant", "dire")
        for number, hero in enumerate(match[f"{side}_team"], 1)
    }


def in_cells(spelt):
    return lambda match: {key: spelt(match[key]) for key in ("radiant_team", "dire_team")}


def signed(name_of):
    return lambda match: {
        name_of(hero): (hero in match["radiant_team"]) - (hero in match["dire_team"]) for hero in NAMES
    }


def flags(match):
    return {
        f"{side}_{NAMES[hero]}": int(hero in match[f"{side}_team"]) for side in ("radiant", "dire") for hero in NAMES
    }


def read(tmp_path, name, content, record_format=FORMAT):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return staged(
        record_format, [tmp_path / name], tmp_path, suite="dota_public_validity" if record_format is FORMAT else None
    )


FILES = {
    "lines.jsonl": as_lines([*drafts.heroes(), *MATCHES]),
    "pages.json": json.dumps(MATCHES[:2], indent=1) + json.dumps(MATCHES[2:]),
    "explorer.json": json.dumps({"rows": MATCHES, "err": None}),
    "older.jsonl": as_lines(match | in_cells(lambda team: ",".join(map(str, team)))(match) for match in MATCHES),
    "table.parquet": as_parquet(MATCHES),
    "lists.csv": as_csv(in_cells(str)),
    "postgres.csv": as_csv(in_cells(lambda team: "{" + ",".join(map(str, team)) + "}"), sep=";"),
    "named_lists.csv": as_csv(in_cells(lambda team: ", ".join(NAMES[hero] for hero in team))),
    "words.csv": as_csv(lambda match: in_cells(str)(match) | {"game_mode": "All Pick"}),
    "slots.csv": as_csv(in_slots("{side}_{number}")),
    "spaced_slots.csv": "An export\n" + as_csv(in_slots("{side} Hero {number}", NAMES.get)),
    "short_slots.csv": as_csv(in_slots("{letter}{number}_hero", float)),
    "with_players.csv": as_csv(
        lambda m: (
            in_slots("{side}_player_{number}", "someone{}".format)(m)
            | in_slots("{side}_{number}_hero_name", NAMES.get)(m)
            | in_slots("{side}_{number}_hero_id")(m)
            | {"bans": "1,2"}
        )
    ),
    "signed_ids.csv": as_csv(signed("hero_{}".format)),
    "signed_names.csv": as_csv(signed(NAMES.get)),
    "flags.csv": as_csv(flags),
}


@pytest.mark.parametrize("name", FILES)
def test_every_shape_is_left_to_the_public_reader_and_gives_the_same_matches(tmp_path, name):
    rows, rejects, tally = read(tmp_path, name, FILES[name], MATCH_FILES)
    assert (rows, rejects, tally.passed_on) == ([], [], {str(tmp_path / name)})

    def comparable(match):
        return {key: sorted(match[key]) if key.endswith("_team") else match[key] for key in MATCHES[0]}

    rows, rejects, _ = read(tmp_path, name, FILES[name])
    assert (list(map(comparable, rows)), rejects) == (list(map(comparable, MATCHES)), [])


DRAFTS = list(drafts.matches(4, seed=1))
LINEUPS = {"radiant_team": [1, 2, 3, 4, 5], "dire_team": [6, 7, 8, 9, 10]}


def wide(match):
    steps = {
        f"step_{s['order'] + 1}_{key}": s[key] for s in match["picks_bans"] for key in ("hero_id", "team", "is_pick")
    }
    return {"match_id": match["match_id"]} | steps


def table(rows):
    return pd.DataFrame(list(rows)).to_csv(index=False)


LEAGUE_FILES = {
    "replies.json": as_lines(match | {"radiant_team": {"team_id": 1}} for match in DRAFTS),
    "both.json": as_lines(match | LINEUPS for match in [*DRAFTS, {"match_id": 9, "picks_bans": None}]),
    "wide.csv": table(wide(match) | LINEUPS for match in DRAFTS),
    "players.csv": table(wide(match) | in_slots("{side}_player_{number}")(LINEUPS) for match in DRAFTS),
    "steps.csv": table(
        {"match_id": match["match_id"]} | step | LINEUPS for match in DRAFTS for step in match["picks_bans"]
    ),
}


@pytest.mark.parametrize("name", LEAGUE_FILES)
def test_drafts_that_also_list_their_line_ups_or_players_stay_drafts(tmp_path, name):
    rows, _, _ = read(tmp_path, name, LEAGUE_FILES[name], MATCH_FILES)
    assert [len(row["picks_bans"]) for row in rows] == [20] * 4


@pytest.mark.parametrize("team", ["Ash, Inc", {"team_id": 1, "name": "Ash", "tag": "A", "logo": "", "wins": 3}])
def test_a_column_about_a_team_is_no_line_up(tmp_path, team):
    details = table([{"match_id": 1, "radiant_win": True, "radiant_team": team, "dire_team": team}])
    _, _, tally = read(tmp_path, "details.csv", details, MATCH_FILES)
    assert (tally.records.total(), tally.passed_on) == (1, set())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"radiant_team": [1, 2, 3, 4]}, "Radiant has five heroes"),
        ({"dire_team": [0, 0, 0, 0, 0]}, "Hero ids start at 1"),
        ({"radiant_team": [1, 2, 3, 4, 5], "dire_team": [5, 6, 7, 8, 9]}, "No hero plays twice"),
        ({"radiant_team": "1,2,3,4,Nobody"}, "no hero is named 'Nobody'"),
        ({"radiant_team": [1, 2, 3, 4, 200]}, "hero_id 200 is not in dota.heroes"),
        ({"radiant_team": None, "dire_team": None}, "no line-ups"),
        ({"radiant_win": None, "winner": "1"}, "write radiant or dire"),
        ({"avg_rank_tier": 99}, "rank tier"),
    ],
)
def test_a_bad_match_is_set_aside_with_its_reason(tmp_path, change, reason):
    rows, (reject,), _ = read(tmp_path, "a.jsonl", as_lines([MATCHES[0] | change, *MATCHES[1:]]))
    assert (len(rows), reject["record_id"]) == (5, 1)
    assert reason in reject["reason"]


def test_matches_without_ids_get_the_same_negative_ones_in_any_shape(tmp_path):
    without_ids = [{key: value for key, value in match.items() if key != "match_id"} for match in MATCHES]
    csv = "".join(line.partition(",")[2] for line in FILES["signed_ids.csv"].splitlines(keepends=True))
    first, second = (
        [row["match_id"] for row in read(tmp_path, *file)[0]]
        for file in [("a.jsonl", as_lines(without_ids)), ("b.csv", csv)]
    )
    assert first == second
    assert len({match_id for match_id in first if match_id < 0}) == 6


def test_a_public_match_among_drafts_is_set_aside(tmp_path):
    _, (reject,), _ = read(
        tmp_path, "a.jsonl", as_lines([*drafts.matches(2, seed=1, first_id=7), MATCHES[0]]), MATCH_FILES
    )
    assert "a file of their own" in reject["reason"]


def test_a_match_without_a_patch_gets_that_of_its_start_while_the_list_can_tell(tmp_path):
    years_later = MATCHES[0] | {"match_id": 7, "start_time": 1_900_000_000}
    rows, _, _ = read(tmp_path, "a.jsonl", as_lines([*MATCHES, years_later]))
    assert [row["patch"] for row in rows] == [None, "1.00", "1.00", "1.00", "1.01", "1.01", None]
