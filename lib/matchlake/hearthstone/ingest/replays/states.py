"""A game's entities as a snapshot. Each field is made to mean what it means in the JSON files."""

from typing import Any

from hearthstone.entities import Card, Game, Player
from hearthstone.enums import CardType, GameTag, Zone

from matchlake.hearthstone.classes import hero_card_id
from matchlake.hearthstone.ingest.replays.cards import Record, class_of, definition_of, name_of, remaining_health, tag
from matchlake.hearthstone.ingest.replays.extras import extras

CardsByZone = dict[int, list[Any]]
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


def snapshot(game: Game, recorder: Player, used_hero_power: dict[int, bool]) -> Record:
    """Both sides of a snapshot, as the recording player sees the game now."""
    sides = {}
    for player in game.players:
        is_recorder = player is recorder
        name, zones = "player" if is_recorder else "opponent", _cards_by_zone(game, player)
        sides[name] = _side(player, zones, is_recorder, used_hero_power.get(player.player_id, False))
        sides[f"{name}_extras"] = extras(player, zones[Zone.PLAY], zones[Zone.SECRET], is_recorder)
    return sides


def _cards_by_zone(game: Game, player: Player) -> CardsByZone:
    zones: CardsByZone = {Zone.PLAY: [], Zone.HAND: [], Zone.DECK: [], Zone.SECRET: []}
    for entity in game.entities:
        if isinstance(entity, Card) and entity.zone in zones and tag(entity, GameTag.CONTROLLER) == player.player_id:
            zones[entity.zone].append(entity)
    for cards in zones.values():
        cards.sort(key=lambda card: tag(card, GameTag.ZONE_POSITION))
    return zones


def _in_play(zones: CardsByZone, card_type: CardType) -> list[Card]:
    # A dormant minion can neither attack nor be attacked.
    return [card for card in zones[Zone.PLAY] if card.type == card_type and not tag(card, GameTag.UNTOUCHABLE)]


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
    attack = tag(hero, GameTag.ATK) if is_recorder else sum(tag(weapon, GameTag.ATK) for weapon in weapons)
    return {
        "hero_card_id": hero_card_id(class_of(player)),
        "hp": remaining_health(hero),
        "armor": tag(hero, GameTag.ARMOR),
        "attack": attack,
        "special_skill_used": used_hero_power,
        "weapon_durability": sum(remaining_health(weapon) for weapon in weapons),
    }


def _stats(player: Player, zones: CardsByZone, minions: list[Card]) -> Record:
    mana = tag(player, GameTag.RESOURCES) + tag(player, GameTag.TEMP_RESOURCES)
    unavailable_mana = tag(player, GameTag.RESOURCES_USED) + tag(player, GameTag.OVERLOAD_LOCKED)
    return {
        "crystals_all": tag(player, GameTag.RESOURCES),
        "crystals_current": max(0, mana - unavailable_mana),
        "deck_count": len(zones[Zone.DECK]),
        "fatigue_damage": tag(player, GameTag.FATIGUE),
        "hand_count": len(zones[Zone.HAND]),
        "played_minions_count": len(minions),
        "spell_dmg_bonus": sum(tag(minion, GameTag.SPELLPOWER) for minion in minions),
    }


def _minion(minion: Card, belongs_to_recorder: bool) -> Record:
    attack = max(0, tag(minion, GameTag.ATK))
    is_frozen = bool(tag(minion, GameTag.FROZEN))
    # For the opponent's minions, the JSON files say whether they could attack on its next turn.
    is_exhausted = belongs_to_recorder and bool(tag(minion, GameTag.EXHAUSTED))
    is_blocked = is_frozen or is_exhausted or bool(tag(minion, GameTag.CANT_ATTACK))
    return {
        **_name_and_cost(minion),
        **_flags(minion),
        "hp_current": max(0, remaining_health(minion)),
        "hp_max": tag(minion, GameTag.HEALTH),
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
        record["attack"] = max(0, tag(card, GameTag.ATK))
        record["hp"] = tag(card, GameTag.HEALTH)
    elif card_type == CardType.WEAPON:
        flags = _flags(card)
        record |= {"forgetful": flags["forgetful"], "windfury": flags["windfury"], "freeze": flags["freezing"]}
        record["attack"] = tag(card, GameTag.ATK)
        record["durability"] = remaining_health(card)
    elif card_type == CardType.LOCATION:
        record["durability"] = remaining_health(card)
    return record


def _name_and_cost(card: Card) -> Record:
    return {
        "name": name_of(card.card_id),
        "id": definition_of(card.card_id).dbf_id,
        "crystals_cost": max(0, tag(card, GameTag.COST)),
    }


def _flags(card: Card) -> Record:
    return {name: bool(tag(card, flag)) for name, flag in FLAGS.items()}
