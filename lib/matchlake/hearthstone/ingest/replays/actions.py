"""What a player did at a decision, with which card, on what."""

from hearthstone.entities import Card
from hearthstone.enums import BlockType, CardType, GameTag, Zone

from matchlake.hearthstone.ingest.replays.cards import Record, name_of, tag
from matchlake.hearthstone.ingest.replays.extras import is_face_up

END_TURN: Record = {"action": "end_turn"}
TARGET_TYPES = {CardType.HERO: "hero", CardType.LOCATION: "location", CardType.WEAPON: "weapon"}


def action_name(kind: int, actor: Card) -> str:
    """Call it before the action's block is replayed."""
    if kind == BlockType.ATTACK:
        return "attack"
    if kind == BlockType.DECK_ACTION:
        return "forge" if tag(actor, GameTag.FORGE) else "trade"
    if actor.type == CardType.HERO_POWER:
        return "hero_power"
    # A location that is on the board is used by playing it again, and so is a Titan.
    return "activate" if actor.zone == Zone.PLAY else "play"


def describe(kind: int, actor: Card, target: Card | None, recorder_id: int) -> Record:
    action: Record = {"action": action_name(kind, actor), "card": _name(actor)}
    if isinstance(target, Card):
        side = "own" if tag(target, GameTag.CONTROLLER) == recorder_id else "enemy"
        action["target"] = _name(target)
        action["target_type"] = f"{side} {TARGET_TYPES.get(target.type, 'minion')}"
    return action


def _name(card: Card) -> str:
    """A hero in play has as many names as there are skins."""
    return "Hero" if card.type == CardType.HERO and card.zone == Zone.PLAY else name_of(card.card_id)


def public_name(played: Card, shown_as: str | None) -> str:
    """What the other player knows of a card that has been played."""
    if played.zone == Zone.SECRET and not is_face_up(played):
        return "a secret"
    return name_of(shown_as)
