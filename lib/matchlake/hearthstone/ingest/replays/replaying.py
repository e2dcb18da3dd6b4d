"""hslog's replay of a game's packets, as this package uses it."""

from typing import Any

from hearthstone.entities import Card
from hearthstone.enums import BlockType, GameTag
from hslog import packets
from hslog.export import EntityTreeExporter

ACTIONS = (BlockType.PLAY, BlockType.ATTACK, BlockType.DECK_ACTION)


class ReplayedCard(Card):
    """The library's card, without its deck tracking and with a full reset."""

    def _capture_initial_card_id(self, card_id: str, tags: Any) -> None:
        """Do nothing: only deck lists need it, and it would load the card database a second time."""

    def reset(self) -> None:
        """Forget the tags too. A rewind restates every card that existed; one made since then must not linger."""
        super().reset()
        self.tags.clear()


class Replay(EntityTreeExporter):
    """Calls `before_action` whenever a player plays, attacks or trades."""

    card_class = ReplayedCard
    _is_in_block = False

    def before_action(self, kind: int, actor: Card | None, target: Card | None) -> None:
        raise NotImplementedError

    def handle_block(self, packet: Any) -> None:
        # An effect may play or attack too, within its own block.
        was_in_block = self._is_in_block
        if not was_in_block and packet.type in ACTIONS:
            find = self.game.find_entity_by_id
            self.before_action(packet.type, find(packet.entity), find(packet.target or _proposed_defender(packet)))
        self._is_in_block = True
        super().handle_block(packet)
        self._is_in_block = was_in_block

    def handle_change_entity(self, packet: Any) -> None:
        """The library refuses to transform a card that was never shown, as after a reconnect."""
        self.find_entity(packet.entity, "CHANGE_ENTITY").change(packet.card_id, dict(packet.tags))


def _proposed_defender(block: Any) -> int:
    """Some builds name an attack's target only within its block."""
    changes = (packet for packet in block.packets if isinstance(packet, packets.TagChange))
    return next((change.value for change in changes if change.tag == GameTag.PROPOSED_DEFENDER), 0)
