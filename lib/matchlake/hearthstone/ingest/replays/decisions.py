"""Replays a game's packets, and copies the state at each of the recording player's decisions."""

import hashlib
from typing import Any

from hearthstone.entities import Card
from hearthstone.enums import BlockType, CardType, GameTag, PlayState, Step, Zone
from hslog import packets
from hslog.export import EntityTreeExporter, FriendlyPlayerExporter

from matchlake.hearthstone.ingest.replays.states import Record, snapshot

ACTIONS = (BlockType.PLAY, BlockType.ATTACK, BlockType.DECK_ACTION)
STEP_BITS = 12


class SeenCard(Card):
    def _capture_initial_card_id(self, card_id: str, tags: Any) -> None:
        """Only deck lists need it, and it would load the card database a second time."""

    def reset(self) -> None:
        """A rewind restates every card that existed; one made since then must not linger."""
        super().reset()
        self.tags.clear()


class DecisionExporter(EntityTreeExporter):
    """A decision is playing, attacking, trading a card or ending the turn. The state is the one just before it."""

    card_class = SeenCard

    def __init__(self, tree: Any, recorder: int) -> None:
        super().__init__(tree)
        self.recorder_id = recorder
        self.snapshots: list[Record] = []
        self.game_id = ""
        self._used_power: dict[int, bool] = {}
        self._is_in_action = False
        self._game_turn = self._own_turn = 0

    @property
    def recorder(self) -> Any:
        return self.game.get_player(self.recorder_id)

    def handle_block(self, packet: Any) -> None:
        # Old logs leave some blocks open, so depth alone does not tell a player's action from an effect's.
        is_top_level = not self._is_in_action
        if is_top_level and packet.type in ACTIONS:
            self._decide()
            actor = self.game.find_entity_by_id(packet.entity)
            if packet.type == BlockType.PLAY and actor and actor.type == CardType.HERO_POWER:
                self._used_power[actor.tags[GameTag.CONTROLLER]] = True
        self._is_in_action = True
        super().handle_block(packet)
        self._is_in_action = not is_top_level

    def handle_tag_change(self, packet: Any) -> Any:
        if packet.tag == GameTag.STEP and packet.value == Step.MAIN_END:
            self._decide()
        entity = super().handle_tag_change(packet)
        if packet.tag == GameTag.CURRENT_PLAYER and packet.value:
            self._used_power[entity.player_id] = False
        return entity

    def _decide(self) -> None:
        if self.game.tags.get(GameTag.STEP) != Step.MAIN_ACTION:
            return
        self.game_id = self.game_id or self._identify()
        if self.game.current_player is not self.recorder:
            return
        went_first, game_turn = bool(self.recorder.tags.get(GameTag.FIRST_PLAYER)), self.game.tags.get(GameTag.TURN, 1)
        if game_turn > self._game_turn:  # Counted, not halved: some cards grant an extra turn.
            self._own_turn = self._own_turn + 1 if self._own_turn else (game_turn + went_first) // 2
            self._game_turn = game_turn
        place = {
            "game_id": self.game_id,
            "game_step": len(self.snapshots),
            "turn": self._own_turn,
            "went_first": went_first,
        }
        self.snapshots.append(place | snapshot(self.game, self.recorder, self._used_power))

    def _identify(self) -> str:
        """From what both players see before the first move: it is the same in a longer log, and in the opponent's."""
        dealt = sorted(
            (card.id, int(card.tags.get(GameTag.CONTROLLER, 0)), int(card.tags.get(GameTag.ZONE_POSITION, 0)))
            for card in self.game.in_zone(Zone.HAND)
        )
        heroes = [player.hero.card_id for player in self.game.players]
        return hashlib.sha256(repr((dealt, heroes)).encode()).hexdigest()[:20]


def recorder_of(tree: Any) -> int | None:
    """The player whose opening hand is shown. Where that does not settle it, hslog's guess from the first draw."""
    shown = set()
    for packet in tree.packets:
        if isinstance(packet, packets.Block):
            break
        if (
            isinstance(packet, packets.FullEntity)
            and packet.card_id
            and (tags := dict(packet.tags)).get(GameTag.ZONE) == Zone.HAND
        ):
            shown.add(tags[GameTag.CONTROLLER])
    return shown.pop() if len(shown) == 1 else FriendlyPlayerExporter(tree).export()


def snapshots_of(tree: Any) -> list[Record]:
    """Records in the layout of the JSON files. An unfinished or drawn game has no label."""
    recorder = recorder_of(tree)
    if recorder is None:
        return []
    exporter = DecisionExporter(tree, recorder)
    exporter.export()
    label = {PlayState.WON: 1, PlayState.LOST: 0}.get(exporter.recorder.tags.get(GameTag.PLAYSTATE))
    view = hashlib.sha256(f"{exporter.game_id} {recorder}".encode()).digest()
    first_id = (2**49 + int.from_bytes(view[:7]) % 2**49) << STEP_BITS
    return [{"gamestate_id": first_id + state["game_step"], "decision": label} | state for state in exporter.snapshots]
