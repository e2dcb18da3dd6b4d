"""What a player can see of a side beyond the fields of the JSON files: secrets, quests, the weapon and the like."""

from hearthstone.entities import Card, Player
from hearthstone.enums import CardType, GameTag

from matchlake.hearthstone.ingest.replays.cards import Record, name_of, remaining_health, tag

# Cards with these tags lie among the secrets, face up.
FACE_UP = (GameTag.QUEST, GameTag.SIDE_QUEST, GameTag.QUESTLINE, GameTag.SIGIL, GameTag.OBJECTIVE)


def extras(player: Player, in_play: list[Card], among_secrets: list[Card], is_recorder: bool) -> Record:
    quests = [card for card in among_secrets if is_face_up(card)]
    secrets = [card for card in among_secrets if not is_face_up(card)]
    weapon, hero_power = _last_of(in_play, CardType.WEAPON), _last_of(in_play, CardType.HERO_POWER)
    dormant = [card for card in in_play if card.type == CardType.MINION and tag(card, GameTag.UNTOUCHABLE)]
    return {
        "secret_count": len(secrets),
        # Never the opponent's, even where the file has them, as a spectator's may.
        "secrets": [name_of(card.card_id) for card in secrets] if is_recorder else None,
        "quests": [_quest(card) for card in quests],
        "dormant": [_dormant_minion(card) for card in dormant],
        "weapon": weapon and name_of(weapon.card_id),
        "weapon_attack": tag(weapon, GameTag.ATK) if weapon else 0,
        "hero_power": hero_power and name_of(hero_power.card_id),
        "hero_power_cost": hero_power and tag(hero_power, GameTag.COST),
        "overload_locked": tag(player, GameTag.OVERLOAD_LOCKED),
        "overload_owed": tag(player, GameTag.OVERLOAD_OWED),
        "hero_frozen": bool(tag(player.hero, GameTag.FROZEN)),
        "hero_immune": bool(tag(player.hero, GameTag.IMMUNE)),
    }


def is_face_up(card: Card) -> bool:
    return any(tag(card, name) for name in FACE_UP)


def _last_of(cards: list[Card], card_type: CardType) -> Card | None:
    return next((card for card in reversed(cards) if card.type == card_type), None)


def _quest(card: Card) -> Record:
    progress, goal = tag(card, GameTag.QUEST_PROGRESS), tag(card, GameTag.QUEST_PROGRESS_TOTAL)
    return {"name": name_of(card.card_id), "progress": progress, "goal": goal}


def _dormant_minion(card: Card) -> Record:
    return {"name": name_of(card.card_id), "attack": max(0, tag(card, GameTag.ATK)), "hp": remaining_health(card)}
