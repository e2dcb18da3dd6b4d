"""A game's entities as a snapshot. Each field is made to mean what it means in the JSON files."""

from functools import cache
from typing import Any

import hearthstone_data
from hearthstone import cardxml
from hearthstone.entities import Card, Game, Player
from hearthstone.enums import CardClass, CardType, GameTag, Zone

Record = dict[str, Any]
HERO_CATEGORIES = {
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
NEWER_CLASSES = 10_000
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


@cache
def card_database() -> dict[str, tuple[str, int, int]]:
    """Each card's name, number and class. Given the path, the library never downloads."""
    cards, _ = cardxml.load(str(hearthstone_data.get_carddefs_path()))
    known = {card_id: (card.name, card.dbf_id, card.card_class) for card_id, card in cards.items()}
    cards.clear()  # The library keeps every card's text in every language.
    return known


def snapshot(game: Game, recorder: Player, used_power: dict[int, bool]) -> Record:
    views = {}
    for player in game.players:
        zones: dict[int, list[Any]] = {Zone.PLAY: [], Zone.HAND: [], Zone.DECK: []}
        for entity in game.entities:
            if (
                isinstance(entity, Card)
                and entity.zone in zones
                and _tag(entity, GameTag.CONTROLLER) == player.player_id
            ):
                zones[entity.zone].append(entity)
        for cards in zones.values():
            cards.sort(key=lambda card: _tag(card, GameTag.ZONE_POSITION))
        view = _side(player, zones, player is recorder, used_power.get(player.player_id, False))
        views["player" if player is recorder else "opponent"] = view
    return views


def _side(player: Player, zones: dict[int, list[Any]], is_recorder: bool, used_power: bool) -> Record:
    def in_play(kind: CardType) -> list[Card]:
        # A dormant minion can neither attack nor be attacked.
        return [card for card in zones[Zone.PLAY] if card.type == kind and not _tag(card, GameTag.UNTOUCHABLE)]

    hero, minions, weapons = player.hero, in_play(CardType.MINION), in_play(CardType.WEAPON)
    mana = _tag(player, GameTag.RESOURCES) + _tag(player, GameTag.TEMP_RESOURCES)
    # The game sheathes a weapon on the enemy's turn; the JSON files do not.
    attack = _tag(hero, GameTag.ATK) if is_recorder else sum(_tag(weapon, GameTag.ATK) for weapon in weapons)
    side = {
        "hero": {
            "hero_card_id": _category(player.starting_hero or hero),
            "hp": _left(hero),
            "armor": _tag(hero, GameTag.ARMOR),
            "attack": attack,
            "special_skill_used": used_power,
            "weapon_durability": sum(map(_left, weapons)),
        },
        "stats": {
            "crystals_all": _tag(player, GameTag.RESOURCES),
            "crystals_current": max(
                0, mana - _tag(player, GameTag.RESOURCES_USED) - _tag(player, GameTag.OVERLOAD_LOCKED)
            ),
            "deck_count": len(zones[Zone.DECK]),
            "fatigue_damage": _tag(player, GameTag.FATIGUE),
            "hand_count": len(zones[Zone.HAND]),
            "played_minions_count": len(minions),
            "spell_dmg_bonus": sum(_tag(minion, GameTag.SPELLPOWER) for minion in minions),
        },
        "played_cards": [_minion(minion, is_recorder) for minion in minions],
        "locations": [_basics(place) | {"durability": _left(place)} for place in in_play(CardType.LOCATION)],
    }
    return side | {"hand": [_held(card) for card in zones[Zone.HAND]]} if is_recorder else side


def _minion(minion: Card, is_recorders: bool) -> Record:
    is_frozen, attack = bool(_tag(minion, GameTag.FROZEN)), max(0, _tag(minion, GameTag.ATK))
    # For the opponent's minions, the JSON files say whether they could attack on its next turn.
    is_held_back = is_frozen or _tag(minion, GameTag.CANT_ATTACK) or (is_recorders and _tag(minion, GameTag.EXHAUSTED))
    health = {"hp_current": max(0, _left(minion)), "hp_max": _tag(minion, GameTag.HEALTH)}
    return (
        _basics(minion)
        | _flags(minion)
        | health
        | {"attack": attack, "frozen": is_frozen, "can_attack": attack > 0 and not is_held_back}
    )


def _held(card: Card) -> Record:
    kind = (
        card.type
        if card.type in (CardType.MINION, CardType.WEAPON, CardType.HERO, CardType.LOCATION)
        else CardType.SPELL
    )
    held, flags = _basics(card) | {"type": CardType(kind).name}, _flags(card)
    if kind == CardType.MINION:
        return held | flags | {"attack": max(0, _tag(card, GameTag.ATK)), "hp": _tag(card, GameTag.HEALTH)}
    if kind == CardType.WEAPON:
        traits = {"forgetful": flags["forgetful"], "windfury": flags["windfury"], "freeze": flags["freezing"]}
        return held | traits | {"attack": _tag(card, GameTag.ATK), "durability": _left(card)}
    return held | {"durability": _left(card)} if kind == CardType.LOCATION else held


def _basics(card: Card) -> Record:
    name, number, _ = card_database().get(card.card_id, (None, None, None))
    return {
        "name": name or card.card_id or "Unrevealed card",
        "id": number,
        "crystals_cost": max(0, _tag(card, GameTag.COST)),
    }


def _flags(card: Card) -> Record:
    return {name: bool(_tag(card, tag)) for name, tag in FLAGS.items()}


def _category(hero: Any) -> int:
    hero_class = _tag(hero, GameTag.CLASS) or card_database().get(hero.card_id, (0, 0, 0))[2]
    return HERO_CATEGORIES.get(hero_class, NEWER_CLASSES + hero_class)  # type: ignore[call-overload]


def _left(card: Any) -> int:
    """Health, or durability: newer builds store that as health too."""
    return (_tag(card, GameTag.DURABILITY) or _tag(card, GameTag.HEALTH)) - _tag(card, GameTag.DAMAGE)


def _tag(entity: Any, tag: GameTag) -> int:
    return int(entity.tags.get(tag, 0))
