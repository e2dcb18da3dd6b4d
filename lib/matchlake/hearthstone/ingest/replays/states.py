"""A game's entities as a snapshot. Each field is made to mean what it means in the JSON files."""

from functools import cache
from typing import Any, NamedTuple

import hearthstone_data
from hearthstone import cardxml
from hearthstone.entities import Card, Game, Player
from hearthstone.enums import CardClass, CardType, GameTag, Zone

Record = dict[str, Any]
CardsByZone = dict[int, list[Any]]
# The JSON files name a class by the id of its original hero.
HERO_CARD_IDS: dict[int, int] = {
    CardClass.SHAMAN: 25,
    CardClass.HUNTER: 326,
    CardClass.WARLOCK: 390,
    CardClass.MAGE: 494,
    CardClass.DRUID: 612,
    CardClass.ROGUE: 754,
    CardClass.PRIEST: 798,
    CardClass.PALADIN: 981,
    CardClass.WARRIOR: 1235,
}
# Any other class is this plus its number in the game: 10001 is Death Knight, 10014 Demon Hunter.
NEWER_CLASS_OFFSET = 10_000
# Any other card in hand counts as a spell.
NON_SPELL_TYPES = (CardType.MINION, CardType.WEAPON, CardType.HERO, CardType.LOCATION)
FLAGS = {
    "charge": GameTag.CHARGE,
    "forgetful": GameTag.FORGETFUL,
    "freezing": GameTag.FREEZE,
    "poisonous": GameTag.POISONOUS,
    "shield": GameTag.DIVINE_SHIELD,
    "stealth": GameTag.STEALTH,
    "taunt": GameTag.TAUNT,
    "windfury": GameTag.WINDFURY,
}


class CardDefinition(NamedTuple):
    name: str | None
    dbf_id: int | None
    card_class: int


UNKNOWN_CARD = CardDefinition(name=None, dbf_id=None, card_class=0)


@cache
def card_database() -> dict[str, CardDefinition]:
    """Every card that the installed data knows, by card id."""
    cards, _ = cardxml.load(str(hearthstone_data.get_carddefs_path()))  # Given the path, the library never downloads.
    definitions = {card_id: CardDefinition(card.name, card.dbf_id, card.card_class) for card_id, card in cards.items()}
    cards.clear()  # The library keeps every card's text in every language.
    return definitions


def snapshot(game: Game, recorder: Player, used_hero_power: dict[int, bool]) -> Record:
    """The `player` and `opponent` of a snapshot, as the recording player sees the game now."""
    sides = {}
    for player in game.players:
        is_recorder = player is recorder
        side = _side(player, _cards_by_zone(game, player), is_recorder, used_hero_power.get(player.player_id, False))
        sides["player" if is_recorder else "opponent"] = side
    return sides


def _cards_by_zone(game: Game, player: Player) -> CardsByZone:
    zones: CardsByZone = {Zone.PLAY: [], Zone.HAND: [], Zone.DECK: []}
    for entity in game.entities:
        if isinstance(entity, Card) and entity.zone in zones and _tag(entity, GameTag.CONTROLLER) == player.player_id:
            zones[entity.zone].append(entity)
    for cards in zones.values():
        cards.sort(key=lambda card: _tag(card, GameTag.ZONE_POSITION))
    return zones


def _in_play(zones: CardsByZone, card_type: CardType) -> list[Card]:
    # A dormant minion can neither attack nor be attacked.
    return [card for card in zones[Zone.PLAY] if card.type == card_type and not _tag(card, GameTag.UNTOUCHABLE)]


def _side(player: Player, zones: CardsByZone, is_recorder: bool, used_hero_power: bool) -> Record:
    minions = _in_play(zones, CardType.MINION)
    side = {
        "hero": _hero(player, _in_play(zones, CardType.WEAPON), is_recorder, used_hero_power),
        "stats": _stats(player, zones, minions),
        "played_cards": [_minion(minion, is_recorder) for minion in minions],
        "locations": [_location(location) for location in _in_play(zones, CardType.LOCATION)],
    }
    if is_recorder:
        side["hand"] = [_card_in_hand(card) for card in zones[Zone.HAND]]
    return side


def _hero(player: Player, weapons: list[Card], is_recorder: bool, used_hero_power: bool) -> Record:
    hero = player.hero
    # The game sheathes a weapon on the enemy's turn; the JSON files do not.
    attack = _tag(hero, GameTag.ATK) if is_recorder else sum(_tag(weapon, GameTag.ATK) for weapon in weapons)
    return {
        "hero_card_id": _hero_card_id(player.starting_hero or hero),
        "hp": remaining_health(hero),
        "armor": _tag(hero, GameTag.ARMOR),
        "attack": attack,
        "special_skill_used": used_hero_power,
        "weapon_durability": sum(remaining_health(weapon) for weapon in weapons),
    }


def _stats(player: Player, zones: CardsByZone, minions: list[Card]) -> Record:
    mana = _tag(player, GameTag.RESOURCES) + _tag(player, GameTag.TEMP_RESOURCES)
    unavailable_mana = _tag(player, GameTag.RESOURCES_USED) + _tag(player, GameTag.OVERLOAD_LOCKED)
    return {
        "crystals_all": _tag(player, GameTag.RESOURCES),
        "crystals_current": max(0, mana - unavailable_mana),
        "deck_count": len(zones[Zone.DECK]),
        "fatigue_damage": _tag(player, GameTag.FATIGUE),
        "hand_count": len(zones[Zone.HAND]),
        "played_minions_count": len(minions),
        "spell_dmg_bonus": sum(_tag(minion, GameTag.SPELLPOWER) for minion in minions),
    }


def _minion(minion: Card, belongs_to_recorder: bool) -> Record:
    attack = max(0, _tag(minion, GameTag.ATK))
    is_frozen = bool(_tag(minion, GameTag.FROZEN))
    # For the opponent's minions, the JSON files say whether they could attack on its next turn.
    is_exhausted = belongs_to_recorder and bool(_tag(minion, GameTag.EXHAUSTED))
    is_blocked = is_frozen or is_exhausted or bool(_tag(minion, GameTag.CANT_ATTACK))
    return {
        **_name_and_cost(minion),
        **_flags(minion),
        "hp_current": max(0, remaining_health(minion)),
        "hp_max": _tag(minion, GameTag.HEALTH),
        "attack": attack,
        "frozen": is_frozen,
        "can_attack": attack > 0 and not is_blocked,
    }


def _location(location: Card) -> Record:
    return _name_and_cost(location) | {"durability": remaining_health(location)}


def _card_in_hand(card: Card) -> Record:
    card_type = card.type if card.type in NON_SPELL_TYPES else CardType.SPELL
    record = _name_and_cost(card) | {"type": CardType(card_type).name}
    if card_type == CardType.MINION:
        record |= _flags(card)
        record["attack"] = max(0, _tag(card, GameTag.ATK))
        record["hp"] = _tag(card, GameTag.HEALTH)
    elif card_type == CardType.WEAPON:
        flags = _flags(card)
        record |= {"forgetful": flags["forgetful"], "windfury": flags["windfury"], "freeze": flags["freezing"]}
        record["attack"] = _tag(card, GameTag.ATK)
        record["durability"] = remaining_health(card)
    elif card_type == CardType.LOCATION:
        record["durability"] = remaining_health(card)
    return record


def _name_and_cost(card: Card) -> Record:
    definition = card_database().get(card.card_id, UNKNOWN_CARD)
    return {
        "name": definition.name or card.card_id or "Unrevealed card",
        "id": definition.dbf_id,
        "crystals_cost": max(0, _tag(card, GameTag.COST)),
    }


def _flags(card: Card) -> Record:
    return {name: bool(_tag(card, tag)) for name, tag in FLAGS.items()}


def _hero_card_id(hero: Any) -> int:
    hero_class = _tag(hero, GameTag.CLASS) or card_database().get(hero.card_id, UNKNOWN_CARD).card_class
    return HERO_CARD_IDS.get(hero_class, NEWER_CLASS_OFFSET + hero_class)


def remaining_health(card: Any) -> int:
    """Health or durability, less damage. Newer builds of the game store durability as health too."""
    full = _tag(card, GameTag.DURABILITY) or _tag(card, GameTag.HEALTH)
    return full - _tag(card, GameTag.DAMAGE)


def _tag(entity: Any, tag: GameTag) -> int:
    return int(entity.tags.get(tag, 0))
