import re
import sys
from operator import add

import power_log
import pytest
from power_log import ME, THEM, UNKNOWN
from records import staged, zipped

from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.lake.errors import MatchlakeError


def read(tmp_path, text, name="Power.log"):
    (tmp_path / name).write_text(text)
    return staged(SNAPSHOT_FILES, [tmp_path / name], tmp_path)


def test_each_decision_is_a_snapshot_of_what_the_recorder_saw_before_it(tmp_path):
    rows, rejects, _ = read(tmp_path, power_log.game())
    assert rejects == []
    assert [(row["game_step"], row["turn"], row["decision"], row["went_first"]) for row in rows] == [
        (0, 1, 1, False),
        (1, 1, 1, False),
        (2, 2, 1, False),
    ]
    hands = [[(card["name"], card["type"]) for card in row["player"]["hand"]] for row in rows]
    assert hands == [[("Wisp", "MINION"), ("FUTURE_001", "LOCATION")], *[[("FUTURE_001", "LOCATION")]] * 2]
    assert [[minion["can_attack"] for minion in row["player"]["played_cards"]] for row in rows] == [[], [False], [True]]
    assert rows[0]["player"]["hero"]["hero_card_id"] == 10014
    assert [row["opponent"]["stats"]["hand_count"] for row in rows] == [1, 1, 0]
    assert rows[2]["opponent"]["hero"] == {
        "hero_card_id": 494,
        "hp": 30,
        "armor": 0,
        "attack": 3,
        "special_skill_used": False,
        "weapon_durability": 2,
    }


LOG = power_log.game()
NAMED = LOG.replace(UNKNOWN, THEM)
XML = power_log.as_xml(NAMED)
STAMP = "D 10:00:00.0000000 "


def without(word, log):
    return "".join(line for line in log.splitlines(keepends=True) if word not in line)


def with_line(line, before="BLOCK_START"):
    return LOG.replace(before, f"{line}\n{STAMP}GameState.DebugPrintPower() - {before}", 1)


TASK_LIST = without("DebugPrintGame", NAMED).replace("GameState.", "PowerTaskList.")
TASK_LIST = re.sub(r"Creating ID=(\d+)", r"Updating [entityName=A [b] id=\1 zone=DECK cardId= player=1]", TASK_LIST)
FORMS = {
    "named.log": NAMED,
    "names never declared.log": without("PlayerName", NAMED),
    "both unnamed, lethal.log": power_log.game(damage=30).replace(ME, UNKNOWN).replace(THEM, UNKNOWN),
    "one name for both.log": power_log.game(damage=30).replace(ME, THEM).replace(UNKNOWN, THEM),
    "crlf.log": "\ufeff" + LOG.replace("\n", " \r\n"),
    "no last newline.log": LOG.rstrip(),
    "cut after one result.log": without("value=WON", LOG),
    "size cap.log": f"{LOG}{STAMP}GameState.DebugPrintPower() - TAG_CHANGE Entity=Gam\n\n====\nTruncating log\n====\n",
    "newer tag.log": with_line("TAG_CHANGE Entity=4 tag=A_NEW_TAG value=A_NEW_WORD"),
    "newer value.log": with_line("TAG_CHANGE Entity=4 tag=CARDRACE value=A_NEW_RACE"),
    "newer block.log": with_line(
        f"BLOCK_START BlockType=NEW Entity=4 EffectCardId= More=1\n{STAMP}GameState.DebugPrintPower() - BLOCK_END"
    ),
    "newer packet.log": with_line(
        f"NEW_PACKET Entity=4\n{STAMP}GameState.DebugPrintPower() -     tag=ZONE value=GRAVEYARD"
    ),
    "task list only.log": TASK_LIST,
    "both kinds of line.log": "".join(
        map(add, without("DebugPrintGame", NAMED).splitlines(keepends=True), TASK_LIST.splitlines(keepends=True))
    ),
    "output_log.txt": "Initialize engine\n"
    + LOG.replace(STAMP, "[Power] ").replace("\n", "\n \n(Filename: x Line: 1)\n"),
    "game.xml": XML,
    "browser.xml": "This XML file has no style information.\n" + XML.split("?>")[1].replace(ME, "Tom & Co") + "\nPrint",
    "browser.txt": "This XML file has no style information.\n" + XML,
    "version 1.0.xml": XML.replace("<Block", "<Action").replace("</Block", "</Action"),
    "other tracker.xml": re.sub(r' account(Hi|Lo)="\d+"', "", XML)
    .replace('<Game type="7" ', '<Game gameType="7" ')
    .replace("<Block", '<Novelty x="1"/><Block')
    .replace('TagChange entity="3"', f'TagChange entity="{ME}"'),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_of_a_game_gives_the_same_rows(tmp_path, name):
    assert FORMS[name] != LOG
    assert read(tmp_path, FORMS[name], name)[:2] == (read(tmp_path, LOG)[0], [])


def test_joined_logs_may_have_different_kinds_of_line(tmp_path):
    assert len({row["game_id"] for row in read(tmp_path, power_log.game(first_card=11) + TASK_LIST)[0]}) == 2


def test_a_newer_zone_takes_a_card_out_of_its_old_one(tmp_path):
    rows = read(tmp_path, with_line("TAG_CHANGE Entity=9 tag=ZONE value=A_NEW_ZONE"))[0]
    assert [card["name"] for card in rows[0]["player"]["hand"]] == ["Wisp"]


@pytest.mark.parametrize(
    ("seed", "first_result", "label"), [(5, "LOST", 1), (5, "WON", 0), (None, "WON", 0), (None, "LOST", None)]
)
def test_a_concession_between_unnamed_players_is_labelled_only_if_the_order_tells(tmp_path, seed, first_result, label):
    log = power_log.game(seed=seed).replace(ME, UNKNOWN).replace(THEM, UNKNOWN)
    if first_result == "WON":
        log = log.replace("value=WON", "value=x").replace("value=LOST", "value=WON").replace("value=x", "value=LOST")
    rows, _, tally = read(tmp_path, log)
    assert [row["decision"] for row in rows] == [label] * 3
    assert any("does not tell who won" in note for note in tally.notes) == (label is None)


@pytest.mark.parametrize("seed", [None, 5])
def test_a_reconnect_is_one_game_with_one_label(tmp_path, seed):
    first, rest = power_log.game(finished=False, seed=seed), power_log.after_reconnect(seed=seed)
    rows = read(tmp_path, first + rest)[0]
    game_id = read(tmp_path, LOG)[0][0]["game_id"]
    assert [(row["game_id"], row["game_step"], row["decision"]) for row in rows] == [(game_id, n, 1) for n in range(3)]
    apart = read(tmp_path, first)[0] + read(tmp_path, rest)[0]
    assert [row["gamestate_id"] for row in rows] == [row["gamestate_id"] for row in apart]


@pytest.mark.parametrize(
    ("seed", "following"),
    [
        (5, power_log.after_reconnect(seed=6)),
        (None, power_log.after_reconnect().replace("CS2_231", "CS2_168")),
        (None, power_log.game(first_card=11)),
    ],
    ids=["another seed", "other cards", "a new game"],
)
def test_an_unfinished_game_does_not_get_the_label_of_the_next(tmp_path, seed, following):
    rows = read(tmp_path, power_log.game(finished=False, seed=seed) + following)[0]
    assert [row["decision"] for row in rows[:3]] == [None, None, 1]


def test_archives_give_their_games_and_a_replays_name_is_not_kept(tmp_path):
    replay = zipped({"output_log.txt": FORMS["output_log.txt"], "replay.json": "[]"})
    other = power_log.game(first_card=11)
    files = {
        "Logs/Power.log": other,
        "Logs/Net.log": "x\n",
        "Recorder(Mage) vs Opponent(Mage) 2015-010325.hdtreplay": replay,
    }
    (tmp_path / "all.zip").write_bytes(zipped(files))
    rows, rejects, tally = staged(SNAPSHOT_FILES, [tmp_path / "all.zip"], tmp_path)
    assert (rows, rejects) == (read(tmp_path, other + LOG)[0], [])
    assert "2015-010325.hdtreplay/output_log.txt" in repr(tally.records)
    assert "Recorder" not in repr([tally.records, tally.members, tally.left_out, tally.notes])


def test_xml_that_is_cut_short_is_set_aside(tmp_path):
    rows, (reject,), _ = read(tmp_path, XML + XML[:-200], "two.xml")
    assert (len(rows), reject["record"], "cut short" in reject["reason"]) == (3, '"game 2"', True)


def test_an_unfinished_log_gives_the_same_first_rows_without_a_label(tmp_path):
    cut = power_log.game(finished=False) + "D 10:00:01.0000000 GameState.DebugPrintPower() - TAG_CHA"
    assert read(tmp_path, cut)[0] == [row | {"decision": None} for row in read(tmp_path, power_log.game())[0][:2]]


def test_other_modes_and_broken_games_are_set_aside_without_any_name(tmp_path):
    broken = power_log.game(first_card=12).replace(" tag=RESOURCES value=1", " ta", 1)
    rows, rejects, tally = read(
        tmp_path, power_log.game("GT_BATTLEGROUNDS") + broken + power_log.game(first_card=11) + power_log.game()
    )
    assert (len(rows), len({row["game_id"] for row in rows})) == (6, 2)
    assert [reject["reason"] for reject in rejects] == [
        "skipped: GT_BATTLEGROUNDS is not an ordinary game mode",
        "the game cannot be read, since some of its lines are missing or damaged",
    ]
    assert not any(secret in repr([rows, rejects, tally.notes]) for secret in ("Recorder", "Opponent#", "998871"))


def test_a_file_without_a_game_is_left_out(tmp_path):
    rows, rejects, tally = read(tmp_path, "D 10:00:00.0 Nothing.Here() - x\n")
    assert (rows, rejects) == ([], [])
    assert "no game starts" in tally.left_out[str(tmp_path / "Power.log")]


def test_without_the_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matchlake.hearthstone.ingest.replays.games", None)
    monkeypatch.delattr("matchlake.hearthstone.ingest.replays.games", raising=False)
    with pytest.raises(MatchlakeError, match="--extra replays"):
        read(tmp_path, power_log.game())
