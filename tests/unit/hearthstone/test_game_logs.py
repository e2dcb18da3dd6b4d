from datetime import UTC, date, datetime

import power_log
import pytest
from power_log import ME
from records import side_rows, staged

from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES

LOG = power_log.eventful_game()
DECK = ["CS2_231"] * 28 + ["CS2_029", "CS2_168"]


def read(tmp_path, text, name="Power.log"):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    rows, rejects, tally = staged(SNAPSHOT_FILES, [tmp_path / name], tmp_path)
    return rows, side_rows(tally, tmp_path), rejects


@pytest.fixture(params=["log", "xml"])
def game(request, tmp_path):
    rows, (logged,), _ = read(tmp_path, LOG if request.param == "log" else power_log.as_xml(LOG), f"a.{request.param}")
    return rows, logged


def test_each_decision_has_its_action_card_and_target(game):
    assert [tuple(row["action_taken"].values()) for row in game[0]] == [
        ("play", "Ice Block", None, None),
        ("play", "Wisp", None, None),
        ("hero_power", "Fireblast", "Hero", "enemy hero"),
        ("end_turn", None, None, None),
        ("attack", "Wisp", "Hero", "enemy hero"),
    ]


def test_a_snapshot_has_all_that_the_player_can_see_and_nothing_else(game):
    rows, logged = game
    own, enemy = rows[1]["player_extras"], rows[1]["opponent_extras"]
    assert [row["player_extras"]["secrets"] for row in rows[:2]] == [[], ["Ice Block"]]
    assert (own["hero_power"], own["hero_power_cost"], own["overload_owed"]) == ("Fireblast", 2, 1)
    assert (enemy["secret_count"], enemy["secrets"]) == (1, None)
    assert enemy["quests"] == [{"name": "Open the Waygate", "progress": 2, "goal": 8}]
    assert enemy["dormant"] == [{"name": "Imprisoned Vilefiend", "attack": 3, "hp": 5}]
    assert rows[1]["opponent"]["played_cards"] == []
    assert [row["since_last"] for row in rows[:2]] == [
        {"drawn": ["Wisp"], "opponent_played": ["a secret", "Open the Waygate", "Imprisoned Vilefiend"]},
        {"drawn": [], "opponent_played": []},
    ]
    assert "Counterspell" not in repr([rows, logged])
    assert not any(secret in repr([rows, logged]) for secret in ("Recorder", "Opponent#", "99887"))


def test_a_weapon_is_named(tmp_path):
    enemy = read(tmp_path, power_log.game())[0][-1]["opponent_extras"]
    assert (enemy["weapon"], enemy["weapon_attack"]) == ("Fiery War Axe", 3)


def test_each_cards_part_is_counted(game):
    _, logged = game
    assert {
        card["name"]: (card["offered"], card["kept"], card["drawn"], card["played"]) for card in logged["cards"]
    } == {
        "Chillwind Yeti": (1, 0, 0, 0),
        "Fireball": (0, 0, 1, 0),
        "Ice Block": (1, 1, 1, 1),
        "Wisp": (1, 1, 2, 1),
    }
    facts = [logged[name] for name in ("build", "mode", "format", "went_first", "decision", "total_turns", "decisions")]
    assert facts == [200000, "ranked", "wild", False, 1, 4, 5]


def test_without_its_mulligan_a_games_first_hand_counts_as_drawn_and_not_as_kept(tmp_path):
    (logged,) = read(tmp_path, LOG.replace("BEGIN_MULLIGAN", "BEGIN_DRAW"))[1]
    assert [(card["name"], card["offered"], card["kept"], card["drawn"]) for card in logged["cards"]] == [
        ("Fireball", 0, 0, 1),
        ("Ice Block", 0, 0, 1),
        ("Wisp", 0, 0, 2),
    ]


def test_a_log_that_begins_within_the_mulligan_still_has_her_choice(tmp_path):
    log = LOG.replace(
        "Entity=GameEntity tag=STEP value=BEGIN_MULLIGAN", f"Entity={ME} tag=MULLIGAN_STATE value=DEALING"
    )
    assert read(tmp_path, log)[1][0]["cards"] == read(tmp_path, LOG)[1][0]["cards"]


def test_a_move_with_the_opponents_card_is_not_hers(tmp_path):
    rows, (logged,), _ = read(tmp_path, LOG.replace("BlockType=PLAY Entity=10 ", "BlockType=PLAY Entity=8 "))
    assert rows[1]["action_taken"] is None
    assert [card["name"] for card in logged["cards"] if card["played"]] == ["Ice Block"]


def test_a_game_that_ends_before_the_first_decision_counts_and_one_that_is_cut_there_waits(tmp_path):
    rows, logged, rejects = read(tmp_path, "".join(map(power_log.conceded_in_the_mulligan, (1, 2))))
    assert (rows, rejects) == ([], [])
    assert [(game["decision"], game["decisions"], game["cards"]) for game in logged] == [(1, 0, [])] * 2
    assert len({game["game_id"] for game in logged}) == len({game["log_id"] for game in logged}) == 2

    _, logged, (reject,) = read(tmp_path, power_log.as_log(*power_log.mulligan(1)))
    assert (logged, reject["reason"].startswith("skipped: the log ends")) == ([], True)


def test_an_old_log_tells_who_conceded_in_the_mulligan_by_the_cards_offered(tmp_path):
    lines = power_log.conceded_in_the_mulligan().splitlines(keepends=True)
    unnamed = "".join(line for line in lines if "PlayerName" not in line and "GAME_SEED" not in line)
    choices = (
        f"id=1 Player={ME} TaskList=6 ChoiceType=MULLIGAN CountMin=0",
        "  Entities[0]=[id=10 zone=HAND player=2]",
    )
    offer = "".join(f"D 10:00:00.0 GameState.DebugPrintEntityChoices() - {line}\n" for line in choices)
    assert [[game["decision"] for game in read(tmp_path, log)[1]] for log in (unnamed, unnamed + offer)] == [[], [1]]


def test_xml_gives_the_deck_the_moment_and_the_day_by_its_own_clock(tmp_path):
    rows, (logged,), _ = read(tmp_path, power_log.as_xml(LOG, "2021-12-31T23:30:00.5-05:00", DECK), "a.xml")
    assert logged["played_at"] == rows[0]["played_at"] == datetime(2022, 1, 1, 4, 30, 0, 500_000, UTC)
    assert logged["played_on"] == date(2021, 12, 31)
    assert logged["deck"] == ["Fireball", "Murloc Raider", *["Wisp"] * 28]
    assert {card["name"]: card["in_deck"] for card in logged["cards"]}["Murloc Raider"] == 1


@pytest.mark.parametrize("time", ["", "10:00:00", "0001-01-01T00:00:00+05:00", "2021-13-45T00:00:00"])
def test_a_time_that_is_no_date_and_a_part_of_a_deck_are_left_out(tmp_path, time):
    rows, (logged,), _ = read(tmp_path, power_log.as_xml(LOG, time, DECK[:9]), "a.xml")
    assert (len(rows), logged["played_at"], logged["played_on"], logged["deck"]) == (5, None, None, None)


def test_a_log_is_dated_by_its_folder_across_midnight(tmp_path):
    times = ("23:40:00", "00:10:00", "09:00:00")
    text = "".join(power_log.eventful_game(n).replace("10:00:00", time) for n, time in enumerate(times, 1))
    logged = read(tmp_path, text, "Hearthstone_2025_02_28_23_30_00/Power.log")[1]
    assert [f"{game['played_at']:%m-%d %H:%M}" for game in logged] == ["02-28 23:40", "03-01 00:10", "03-01 09:00"]
    assert {game["played_at"] for game in read(tmp_path, text)[1]} == {None}
