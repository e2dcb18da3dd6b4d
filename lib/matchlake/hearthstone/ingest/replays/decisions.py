"""Replays a game's packets, and copies the state at each of the recording player's decisions."""

import hashlib
from typing import Any

from hearthstone.entities import Card
from hearthstone.enums import BlockType, CardType, GameTag, PlayState, Step, Zone
from hslog import packets
from hslog.export import EntityTreeExporter, FriendlyPlayerExporter

from matchlake.hearthstone.ingest.replays.states import Record, snapshot

ACTIONS = (BlockType.PLAY, BlockType.ATTACK, BlockType.DECK_ACTION)
# The low bits of a snapshot's id, and of its position in a file, number the decisions of its game.
STEP_BITS = 12
LABELS = {PlayState.WON: 1, PlayState.LOST: 0}


class ReplayedCard(Card):
    """The library's card, without its deck tracking and with a full reset."""

    def _capture_initial_card_id(self, card_id: str, tags: Any) -> None:
        """Do nothing: only deck lists need it, and it would load the card database a second time."""

    def reset(self) -> None:
        """Forget the tags too. A rewind restates every card that existed; one made since then must not linger."""
        super().reset()
        self.tags.clear()


class DecisionExporter(EntityTreeExporter):
    """Collects in `snapshots` the state just before each decision: a play, an attack, a trade, or the end of a turn."""

    card_class = ReplayedCard

    def __init__(self, tree: Any, recorder_id: int) -> None:
        super().__init__(tree)
        self.recorder_id = recorder_id
        self.snapshots: list[Record] = []
        self.game_id = ""
        # By player id, in that player's latest turn.
        self._used_hero_power: dict[int, bool] = {}
        self._is_in_block = False
        # The game counts both players' turns; a snapshot counts the recorder's.
        self._game_turn = 0
        self._recorder_turn = 0

    @property
    def recorder(self) -> Any:
        return self.game.get_player(self.recorder_id)

    def handle_block(self, packet: Any) -> None:
        # Old logs leave some blocks open, so depth alone does not tell a player's action from an effect's.
        was_in_block = self._is_in_block
        if not was_in_block and packet.type in ACTIONS:
            self._record_decision()
            actor = self.game.find_entity_by_id(packet.entity)
            if packet.type == BlockType.PLAY and actor and actor.type == CardType.HERO_POWER:
                self._used_hero_power[actor.tags[GameTag.CONTROLLER]] = True
        self._is_in_block = True
        super().handle_block(packet)
        self._is_in_block = was_in_block

    def handle_tag_change(self, packet: Any) -> Any:
        if packet.tag == GameTag.STEP and packet.value == Step.MAIN_END:
            self._record_decision()
        entity = super().handle_tag_change(packet)
        if packet.tag == GameTag.CURRENT_PLAYER and packet.value:
            self._used_hero_power[entity.player_id] = False
        return entity

    def _record_decision(self) -> None:
        """Take a snapshot, if it is the recorder who is to move."""
        if self.game.tags.get(GameTag.STEP) != Step.MAIN_ACTION:
            return
        if not self.game_id:
            self.game_id = self._hash_opening()
        if self.game.current_player is not self.recorder:
            return
        went_first = bool(self.recorder.tags.get(GameTag.FIRST_PLAYER))
        self._update_turn(went_first)
        position = {
            "game_id": self.game_id,
            "game_step": len(self.snapshots),
            "turn": self._recorder_turn,
            "went_first": went_first,
        }
        self.snapshots.append(position | snapshot(self.game, self.recorder, self._used_hero_power))

    def _update_turn(self, went_first: bool) -> None:
        game_turn = self.game.tags.get(GameTag.TURN, 1)
        if game_turn <= self._game_turn:
            return
        self._game_turn = game_turn
        if self._recorder_turn:
            self._recorder_turn += 1  # Counted, not halved: some cards grant an extra turn.
        elif went_first:
            self._recorder_turn = (game_turn + 1) // 2
        else:
            self._recorder_turn = game_turn // 2

    def _hash_opening(self) -> str:
        """A game id from what both players see before the first move, so every log of the game gives the same."""
        hands = sorted(
            (card.id, int(card.tags.get(GameTag.CONTROLLER, 0)), int(card.tags.get(GameTag.ZONE_POSITION, 0)))
            for card in self.game.in_zone(Zone.HAND)
        )
        heroes = [player.hero.card_id for player in self.game.players]
        return hashlib.sha256(repr((hands, heroes)).encode()).hexdigest()[:20]


def find_recorder(tree: Any) -> int | None:
    """The id of the player who recorded the game: the one whose opening hand is shown."""
    players_with_shown_hand = set()
    for packet in tree.packets:
        if isinstance(packet, packets.Block):
            break
        if isinstance(packet, packets.FullEntity) and packet.card_id:
            tags = dict(packet.tags)
            if tags.get(GameTag.ZONE) == Zone.HAND:
                players_with_shown_hand.add(tags[GameTag.CONTROLLER])
    if len(players_with_shown_hand) == 1:
        return players_with_shown_hand.pop()
    return FriendlyPlayerExporter(tree).export()  # hslog's guess, from the first draw.


def snapshots_of(tree: Any) -> list[Record]:
    """A game's snapshots, in the layout of the JSON files. An unfinished or drawn game has no label."""
    recorder_id = find_recorder(tree)
    if recorder_id is None:
        return []
    exporter = DecisionExporter(tree, recorder_id)
    exporter.export()
    label = LABELS.get(exporter.recorder.tags.get(GameTag.PLAYSTATE))
    first_id = _first_snapshot_id(exporter.game_id, recorder_id)
    return [{"gamestate_id": first_id + state["game_step"], "decision": label} | state for state in exporter.snapshots]


def _first_snapshot_id(game_id: str, recorder_id: int) -> int:
    """A hash from 2**61 to 2**62: above the ids in JSON files, and below those made up for records without one."""
    digest = hashlib.sha256(f"{game_id} {recorder_id}".encode()).digest()
    hash_of_49_bits = int.from_bytes(digest[:7]) % 2**49
    return (2**49 + hash_of_49_bits) << STEP_BITS
