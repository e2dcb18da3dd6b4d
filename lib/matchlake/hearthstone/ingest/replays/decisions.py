"""Replays a game's packets, and copies the state at each of the recording player's decisions."""

import hashlib
from typing import Any

from hearthstone.entities import Card
from hearthstone.enums import BlockType, CardType, GameTag, Step, Zone
from hslog import packets
from hslog.export import FriendlyPlayerExporter

from matchlake.hearthstone.ingest.replays.replaying import Replay
from matchlake.hearthstone.ingest.replays.states import Record, snapshot

# The low bits of a snapshot's id, and of its position in a file, number the decisions of its game.
STEP_BITS = 12


class Decisions(Replay):
    """Collects in `snapshots` the state just before each decision: a play, an attack, a trade, or the end of a turn."""

    def __init__(self, tree: Any, recorder_id: int) -> None:
        super().__init__(tree)
        self.recorder_id = recorder_id
        self.snapshots: list[Record] = []
        self.game_id = ""
        # By player id, in that player's latest turn.
        self._used_hero_power: dict[int, bool] = {}
        # The game counts both players' turns; a snapshot counts the recorder's.
        self._game_turn = 0
        self._recorder_turn = 0

    @property
    def recorder(self) -> Any:
        return self.game.get_player(self.recorder_id)

    def before_action(self, kind: int, actor: Card | None) -> None:
        self._record_decision()
        if kind == BlockType.PLAY and actor and actor.type == CardType.HERO_POWER:
            self._used_hero_power[actor.tags[GameTag.CONTROLLER]] = True

    def handle_tag_change(self, packet: Any) -> Any:
        if packet.tag == GameTag.STEP and packet.value == Step.MAIN_END:
            self._record_decision()
        entity = super().handle_tag_change(packet)
        if packet.tag == GameTag.CURRENT_PLAYER and packet.value and entity is not self.game:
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
        if len(self.snapshots) == 2**STEP_BITS:
            raise ValueError("no real game has so many decisions")
        position = {"turn": self._recorder_turn, "went_first": went_first}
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
    """The id of the player who recorded the game: the one whose hand is shown when the recording starts."""
    with_shown_card: set[int] = set()
    with_hidden_card: set[int] = set()
    for packet in tree.packets:
        if isinstance(packet, packets.Block):
            break
        if isinstance(packet, packets.FullEntity) and (tags := dict(packet.tags)).get(GameTag.ZONE) == Zone.HAND:
            players = with_shown_card if packet.card_id else with_hidden_card
            players.add(tags[GameTag.CONTROLLER])
    # In mid-game, some of the opponent's cards may be known, and the recorder's hand may be empty.
    candidates = {player.player_id for player in tree.packets[0].players} - with_hidden_card
    if len(candidates) != 1:
        candidates = with_shown_card
    if len(candidates) == 1:
        return candidates.pop()
    return FriendlyPlayerExporter(tree).export()  # hslog's guess, from the first draw.
