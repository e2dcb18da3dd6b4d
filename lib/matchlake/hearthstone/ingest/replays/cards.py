"""What is known of a card: from the installed card data, and from its tags in a game."""

import contextlib
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import hearthstone_data
import msgspec
from hearthstone.entities import Player
from hearthstone.enums import GameTag

from matchlake.lake.location import cache_folder

Record = dict[str, Any]
# The ids that the basic hero powers had until 2020, in the order of their heroes' numbers. The card data lacks them.
FORMER_HERO_POWERS = (
    "CS2_102",
    "CS2_049",
    "CS2_083b",
    "CS2_101",
    "DS1h_292",
    "CS2_017",
    "CS2_056",
    "CS2_034",
    "CS1h_001",
)


class CardDefinition(NamedTuple):
    name: str | None
    dbf_id: int | None
    card_class: int


UNKNOWN_CARD = CardDefinition(name=None, dbf_id=None, card_class=0)


@cache
def card_database() -> dict[str, CardDefinition]:
    """Every card that the installed data knows, by card id. That data takes seconds to parse, so a digest is cached."""
    digest = cache_folder() / f"cards-{version('hearthstone-data')}.json"
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode(digest.read(), type=dict[str, CardDefinition])
    definitions = _parse_card_data()
    with contextlib.suppress(OSError):  # An executor may have no home.
        digest.write(msgspec.json.encode(definitions))
    return definitions


def _parse_card_data() -> dict[str, CardDefinition]:
    from hearthstone import cardxml

    cards, _ = cardxml.load(str(hearthstone_data.get_carddefs_path()))  # Given the path, the library never downloads.
    definitions = {card_id: CardDefinition(card.name, card.dbf_id, card.card_class) for card_id, card in cards.items()}
    cards.clear()  # The library keeps every card's text in every language.
    former = {old: definitions[f"HERO_{number:02}bp"] for number, old in enumerate(FORMER_HERO_POWERS, 1)}
    return former | definitions


def definition_of(card_id: str | None) -> CardDefinition:
    return card_database().get(card_id or "", UNKNOWN_CARD)


def name_of(card_id: str | None) -> str:
    return definition_of(card_id).name or card_id or "Unrevealed card"


def class_of(player: Player) -> int:
    """The game's number for the class that she began with."""
    hero: Any = player.starting_hero or player.hero
    return tag(hero, GameTag.CLASS) or definition_of(hero.card_id).card_class


def remaining_health(card: Any) -> int:
    """Health or durability, less damage. Newer builds of the game store durability as health too."""
    full = tag(card, GameTag.DURABILITY) or tag(card, GameTag.HEALTH)
    return full - tag(card, GameTag.DAMAGE)


def tag(entity: Any, name: GameTag) -> int:
    return int(entity.tags.get(name, 0))
