"""Replays a game's packets, and copies the state at each of the recording player's decisions."""

import hashlib
from typing import Any

from hearthstone.entities import Card
from hearthstone.enums import BlockType, CardType, GameTag, Mulligan, Step, Zone
from hslog import packets
from hslog.export import FriendlyPlayerExporter

from matchlake.hearthstone.ingest.replays import actions
from matchlake.hearthstone.ingest.replays.card_parts import CardParts, names_of
from matchlake.hearthstone.ingest.replays.cards import Record, tag
from matchlake.hearthstone.ingest.replays.recording import Recording
from matchlake.hearthstone.ingest.replays.replaying import Replay
from matchlake.hearthstone.ingest.replays.states import snapshot

# The low bits of a snapshot's id, and of its position in a file, number the decisions of its game.
STEP_BITS = 12


class Decisions(Replay):
    """Collects in `snapshots` the state just before each decision: a play, an attack, a trade, or the end of a turn."""

    def __init__(self, recording: Recording, recorder_id: int) -> None:
        super().__init__(recording.tree)
        self.recording = recording
        self.recorder_id = recorder_id
        self.snapshots: list[Record] = []
        self.card_parts = CardParts()
        # Her hand after the mulligan, or where the recording starts if that is later.
        self.first_hand: list[str] = []
        self.game_id = ""
        # By player id, in that player's latest turn.
        self._used_hero_power: dict[int, bool] = {}
        # The game counts both players' turns; a snapshot counts the recorder's.
        self._game_turn = 0
        self._recorder_turn = 0
        # The recorder's hand when the mulligan began, if the recording reaches back to that.
        self._offered: list[Card] | None = None
        self._has_begun = False
        # Since the last snapshot.
        self._drawn: list[Card] = []
        self._opponent_played: list[Card] = []
        # By entity, the card that it was last shown or played as. It may have been transformed since.
        self._shown_as: dict[int, str | None] = {}

    @property
    def recorder(self) -> Any:
        return self.game.get_player(self.recorder_id)

    @property
    def went_first(self) -> bool:
        return bool(self.recorder.tags.get(GameTag.FIRST_PLAYER))

    def export(self) -> "Decisions":
        super().export()
        self._take_drawn()
        return self

    def before_action(self, kind: int, actor: Card | None, target: Card | None) -> None:
        is_own = actor is not None and self._is_own(actor)
        # Some logs show moves of the opponent's in what they call the recorder's turn.
        self._record_decision(actions.describe(kind, actor, target, self.recorder_id) if actor and is_own else None)
        if kind == BlockType.PLAY and actor and actor.type == CardType.HERO_POWER:
            self._used_hero_power[actor.tags[GameTag.CONTROLLER]] = True
        if actor and not is_own and actions.action_name(kind, actor) == "play":
            self._opponent_played.append(actor)
            self._shown_as[actor.id] = actor.card_id

    def handle_tag_change(self, packet: Any) -> Any:
        if packet.tag == GameTag.STEP:
            self._begin_step(packet.value)
        elif packet.tag == GameTag.MULLIGAN_STATE and packet.value == Mulligan.DEALING:
            # The recording may have begun within the mulligan.
            if self._offered is None and packet.entity == self.recorder.id:
                self._offered = self._hand()
        elif packet.tag == GameTag.ZONE:
            self._note_draw(packet.entity, packet.value)
        entity = super().handle_tag_change(packet)
        if packet.tag == GameTag.CURRENT_PLAYER and packet.value and entity is not self.game:
            self._used_hero_power[entity.player_id] = False
        return entity

    def handle_show_entity(self, packet: Any) -> Any:
        self._note_draw(packet.entity, dict(packet.tags).get(GameTag.ZONE))
        self._shown_as[packet.entity] = packet.card_id
        return super().handle_show_entity(packet)

    def _is_own(self, card: Card) -> bool:
        return tag(card, GameTag.CONTROLLER) == self.recorder_id

    def _hand(self) -> list[Card]:
        return [card for card in self.game.in_zone(Zone.HAND) if self._is_own(card)]

    def _begin_step(self, step: int) -> None:
        if step == Step.MAIN_END:
            self._record_decision(actions.END_TURN)
        elif step == Step.BEGIN_MULLIGAN:
            self._offered = self._hand()
        elif step == Step.MAIN_READY:
            self._begin_play()

    def _begin_play(self) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        self._drawn.clear()
        self.first_hand = names_of(self._hand())
        if self._offered is not None:
            self.card_parts.note_mulligan(self._offered, self._hand())

    def _note_draw(self, entity_id: int, new_zone: int | None) -> None:
        card = self.game.find_entity_by_id(entity_id)
        if new_zone == Zone.HAND and card and card.zone == Zone.DECK and self._is_own(card):
            self._drawn.append(card)

    def _take_drawn(self) -> list[str]:
        """Draws count once the mulligan is over."""
        names = names_of(self._drawn) if self._has_begun else []
        self.card_parts.drawn.update(names)
        self._drawn.clear()
        return names

    def _record_decision(self, action: Record | None) -> None:
        """Take a snapshot, if it is the recorder who is to move."""
        if self.game.tags.get(GameTag.STEP) != Step.MAIN_ACTION:
            return
        if not self.game_id:
            self.game_id = self.hash_hands()
            self._begin_play()
        if self.game.current_player is not self.recorder:
            return
        self._update_turn(self.went_first)
        if len(self.snapshots) == 2**STEP_BITS:
            raise ValueError("no real game has so many decisions")
        position = {"turn": self._recorder_turn, "went_first": self.went_first, "action_taken": action}
        opponent_played = [actions.public_name(card, self._shown_as[card.id]) for card in self._opponent_played]
        self._opponent_played.clear()
        position["since_last"] = {"drawn": self._take_drawn(), "opponent_played": opponent_played}
        self.snapshots.append(position | snapshot(self.game, self.recorder, self._used_hero_power))
        if action and action["action"] == "play":
            self.card_parts.played[action["card"]] += 1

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

    def hash_hands(self) -> str:
        """A game id from what both players see. Before the first move, every log of the game gives the same."""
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
