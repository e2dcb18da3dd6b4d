import io
import sys

import power_log
import pytest
from hslog import LogParser
from hslog.exceptions import MissingPlayerData
from hslog.export import EntityTreeExporter
from hsreplay.document import HSReplayDocument
from records import staged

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


def test_the_test_log_is_one_that_hslog_alone_cannot_read():
    parser = LogParser()
    parser.read(io.StringIO(power_log.game()))
    with pytest.raises(MissingPlayerData):
        EntityTreeExporter(parser.games[0]).export()


def test_hsreplay_xml_gives_the_same_rows(tmp_path):
    log = power_log.game().replace("UNKNOWN HUMAN PLAYER", "Opponent#2222")
    xml = HSReplayDocument.from_log_file(io.StringIO(log)).to_xml()
    assert read(tmp_path, xml, "game.xml")[0] == read(tmp_path, log)[0]


def test_an_unfinished_log_gives_the_same_first_rows_without_a_label(tmp_path):
    cut = power_log.game(finished=False) + "D 10:00:01.0000000 GameState.DebugPrintPower() - TAG_CHA"
    assert read(tmp_path, cut)[0] == [row | {"decision": None} for row in read(tmp_path, power_log.game())[0][:2]]


def test_other_modes_and_broken_games_are_set_aside_without_any_name(tmp_path):
    broken = power_log.game(first_card=12).replace("BLOCK_END", "NONSENSE Recorder#1111", 1)
    rows, rejects, tally = read(
        tmp_path, power_log.game("GT_BATTLEGROUNDS") + broken + power_log.game(first_card=11) + power_log.game()
    )
    assert (len(rows), len({row["game_id"] for row in rows})) == (6, 2)
    assert [reject["reason"] for reject in rejects] == [
        "skipped: GT_BATTLEGROUNDS is not an ordinary game mode",
        "the game cannot be read (NotImplementedError)",
    ]
    assert not any(secret in repr([rows, rejects, tally.notes]) for secret in ("Recorder", "Opponent#", "998871"))


def test_a_file_without_a_game_is_reported(tmp_path):
    rows, (reject,), _ = read(tmp_path, "D 10:00:00.0 Nothing.Here() - x\n")
    assert rows == []
    assert "no game starts" in reject["reason"]


def test_without_the_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matchlake.hearthstone.ingest.replays.games", None)
    monkeypatch.delattr("matchlake.hearthstone.ingest.replays.games", raising=False)
    with pytest.raises(MatchlakeError, match="--extra replays"):
        read(tmp_path, power_log.game())
