import pytest

from matchlake.dota.heroes import hero_names
from matchlake.dota.names import Names
from matchlake.lake.errors import UsageError

HEROES = [
    "Anti-Mage", "Ancient Apparition", "Crystal Maiden", "Earth Spirit", "Earthshaker", "Faceless Void", "Io",
    "Keeper of the Light", "Nature's Prophet", "Pangolier", "Phantom Assassin", "Sand King", "Shadow Fiend",
    "Shadow Shaman", "Skywrath Mage", "Storm Spirit", "Void Spirit", "Windranger", "Wraith King", "Zeus",
]  # fmt: skip


def names(**own):
    internal = {"Zeus": "npc_dota_hero_thunder_god"}
    rows = [{"hero_id": id_, "name": name, "internal_name": internal.get(name)} for id_, name in enumerate(HEROES, 1)]
    return hero_names(rows, own)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("pa", "Phantom Assassin"),
        ("WR", "Windranger"),
        ("sk", "Sand King"),
        ("void", "Faceless Void"),
        ("am", "Anti-Mage"),
        ("cm", "Crystal Maiden"),
        ("kotl", "Keeper of the Light"),
        ("np", "Nature's Prophet"),
        ("skeleton king", "Wraith King"),
        ("nevermore", "Shadow Fiend"),
        ("npc_dota_hero_thunder_god", "Zeus"),
        ("thunder god", "Zeus"),
        ("ANC", "Ancient Apparition"),
        ("prophet", "Nature's Prophet"),
        ("void s", "Void Spirit"),
        ("7", "Io"),
    ],
)
def test_a_hero_is_found_as_players_call_it_and_the_reading_is_shown(text, name):
    heroes = names()
    assert heroes[heroes.find(text)] == name
    assert heroes.describe_readings() == [f"Read {text!r} as {name}."]


def test_a_name_in_another_case_or_spacing_needs_no_remark():
    heroes = names()
    assert [heroes.find(text) for text in ("anti mage", "IO", "natures prophet")] == [1, 7, 9]
    assert heroes.describe_readings() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("es", "could be Earth Spirit .4., Earthshaker"),
        ("ss", "could be Shadow Shaman .14., Storm Spirit"),
        ("an", "could be Anti-Mage"),
        ("king", "could be Sand King .12., Wraith King"),
        ("antimge", "did you mean Anti-Mage"),
        ("-7", "no hero has the id"),
        ("9" * 30, "no hero has the id"),
        ("?", "no hero is named"),
    ],
)
def test_what_is_ambiguous_or_unknown_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        names().find(text)


def test_a_users_own_nickname_comes_first_but_takes_no_heros_name():
    heroes = names(es="earthshaker", void="17", zeus="Io", typo="nobody")
    assert [heroes[heroes.find(text)] for text in ("ES", "void", "zeus")] == ["Earthshaker", "Void Spirit", "Zeus"]
    assert [bool(heroes.fault_of_own_alias(alias)) for alias in ("es", "zeus", "typo")] == [False, True, True]
    with pytest.raises(UsageError, match="your nickname 'typo' is for 'nobody', but no hero is named"):
        heroes.find("typo")


def test_a_team_goes_by_its_tag_and_its_name_stays_text():
    teams = Names("team", {1: "Team Spirit", 2: "Tundra\x1b[2J", 3: "1984"}, {"ts": {1}})
    assert [teams.find(text) for text in ("ts", "tundra", "1984")] == [1, 2, 3]
    assert teams[2] == "Tundra [2J"
