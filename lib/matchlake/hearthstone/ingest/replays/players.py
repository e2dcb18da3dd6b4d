"""Finds which player each name in a log stands for.

A log may use a name before it says whose it is, or never say. It calls a player UNKNOWN HUMAN PLAYER until the client
knows her name, and may call both so; each line's player then follows from the course of the game.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hearthstone.entities import Card
from hearthstone.enums import GameTag, PlayState, Zone
from hslog import packets

from matchlake.hearthstone.ingest.replays.cards import remaining_health
from matchlake.hearthstone.ingest.replays.recording import FIRST_NAME_ID, GAME_ENTITY_ID, Recording
from matchlake.hearthstone.ingest.replays.replaying import Replay

RESULTS = (PlayState.WON, PlayState.LOST)
# Their value is a card of the player's.
CARD_TAGS = (GameTag.HERO_ENTITY, GameTag.LAST_CARD_PLAYED)
# They all but always change for the player whose turn it is.
TURN_TAGS = (GameTag.CURRENT_PLAYER, GameTag.RESOURCES, GameTag.RESOURCES_USED)
# From this build on, the result of the first player entity is logged first. Older ones may log the loser's first.
RESULTS_IN_PLAYER_ORDER_FROM_BUILD = 30795


@dataclass
class _NamedChange:
    """A change of a tag that gives its player by name."""

    packet: Any
    turn: int
    # The player's entity id, where the packet or the board tells it.
    player: int | None


def resolve_names(recording: Recording) -> None:
    """Put the players' entity ids in place of their names."""
    entity_ids = {player.player_id: player.entity for player in recording.opening.players}
    owners = {name: entity_ids[min(ids)] for name, ids in recording.players_named.items() if len(ids) == 1}
    named = [packet for packet in _tag_changes(recording.tree) if packet.entity >= FIRST_NAME_ID]
    if all(packet.entity in owners for packet in named):
        for packet in named:
            packet.entity = owners[packet.entity]
        return

    clues = _Clues(recording)
    clues.export()
    owners = _inferred_owners(clues, owners)
    for change in clues.changes:
        # What belongs to no known player goes to the game. A result there shows that the winner is unknown.
        change.packet.entity = owners.get(change.packet.entity) or clues.player_of(change) or GAME_ENTITY_ID


def _tag_changes(block: Any) -> Iterator[Any]:
    for packet in block.packets:
        if isinstance(packet, packets.TagChange):
            yield packet
        elif isinstance(packet, packets.Block):
            yield from _tag_changes(packet)


def _inferred_owners(clues: "_Clues", stated: dict[int, int]) -> dict[int, int]:
    """The player of each name, but for one that both players go by."""
    votes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    results: defaultdict[int, set[int]] = defaultdict(set)
    for change in clues.changes:
        name, tag = change.packet.entity, change.packet.tag
        if tag == GameTag.PLAYSTATE:
            results[name].add(change.packet.value)
        elif (change.player or tag in TURN_TAGS) and (player := clues.player_of(change)):
            votes[name][player] += 1
    names = {change.packet.entity for change in clues.changes}
    is_only_name = len(names) == 1 and not clues.has_turn_by_id
    shared = {name for name in names if is_only_name or results[name].issuperset(RESULTS)}

    owners = {name: votes[name].most_common(1)[0][0] for name in names - shared if votes[name]} | stated
    unnamed_players = set(clues.entity_ids) - set(owners.values())
    if len(unnamed_players) == 1:
        owners = dict.fromkeys(names - shared, unnamed_players.pop()) | owners
    return owners


class _Clues(Replay):
    """Replays a game without the changes that name their player, and notes what tells whose they are."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.tree)
        self.changes: list[_NamedChange] = []
        self.entity_ids = [player.entity for player in recording.opening.players]
        has_seed = GameTag.GAME_SEED in dict(recording.opening.tags)
        self._results_are_in_order = has_seed or recording.build >= RESULTS_IN_PLAYER_ORDER_FROM_BUILD
        # Whether some player's turn is given by her id, and not by a name.
        self.has_turn_by_id = False
        self._winner: int | None = None
        self._has_result = False
        # Turns are counted by the changes of CURRENT_PLAYER. A turn's player is known once she acts in it.
        self._turn = 0
        self._turn_players: dict[int, int] = {}
        for player in recording.opening.players:
            if dict(player.tags).get(GameTag.CURRENT_PLAYER):
                self._turn_players[0] = player.entity
        self._unended_turns = list(self._turn_players)

    def player_of(self, change: _NamedChange) -> int | None:
        if change.player or change.packet.tag == GameTag.PLAYSTATE or not self._turn_players:
            return change.player
        turn = max(change.turn, 1) if 0 not in self._turn_players else change.turn
        nearest = min(self._turn_players, key=lambda known: abs(known - turn))
        player = self._turn_players[nearest]
        return self._other(player) if (turn - nearest) % 2 else player

    def before_action(self, kind: int, actor: Card | None, target: Card | None) -> None:
        if actor and actor.controller:
            self._turn_players.setdefault(self._turn, actor.controller.id)

    def handle_tag_change(self, packet: Any) -> None:
        if packet.tag == GameTag.CURRENT_PLAYER and packet.value:
            self._turn += 1
            self._unended_turns.append(self._turn)
        turn = self._turn
        if packet.tag == GameTag.CURRENT_PLAYER and not packet.value and self._unended_turns:
            turn = self._unended_turns.pop(0)
        if packet.tag == GameTag.PLAYSTATE and packet.value in RESULTS and not self._has_result:
            self._winner, self._has_result = self._find_winner(packet), True
        if packet.entity < FIRST_NAME_ID:
            self.has_turn_by_id |= packet.tag == GameTag.CURRENT_PLAYER and self._turn > 1
            super().handle_tag_change(packet)
            return
        player = self._evident_player(packet)
        self.changes.append(_NamedChange(packet, turn, player))
        if player and packet.tag == GameTag.HERO_ENTITY:
            self.game.find_entity_by_id(player).tag_change(packet.tag, packet.value)

    def _evident_player(self, packet: Any) -> int | None:
        if packet.tag == GameTag.ENTITY_ID:
            return packet.value if packet.value in self.entity_ids else None
        if packet.tag in (GameTag.PLAYER_ID, GameTag.CONTROLLER):
            return getattr(self.game.get_player(packet.value), "id", None)
        if packet.tag in CARD_TAGS and (card := self.game.find_entity_by_id(packet.value)):
            return getattr(card.controller, "id", None)
        if packet.tag == GameTag.PLAYSTATE and packet.value in RESULTS and self._winner:
            return self._winner if packet.value == PlayState.WON else self._other(self._winner)
        return None

    def _find_winner(self, first_result: Any) -> int | None:
        """By whose hero is dead; after a concession, by the order in which the results are logged."""
        if first_result.entity in self.entity_ids:
            return first_result.entity if first_result.value == PlayState.WON else self._other(first_result.entity)
        alive = [player.id for player in self.game.players if _is_alive(player.hero)]
        if len(alive) == 1:
            return alive[0]
        first_player = min(self.entity_ids)
        if first_result.value == PlayState.WON:
            return first_player
        return self._other(first_player) if self._results_are_in_order else None

    def _other(self, player: int) -> int:
        return next(entity_id for entity_id in self.entity_ids if entity_id != player)


def _is_alive(hero: Card) -> bool:
    return hero.zone != Zone.GRAVEYARD and remaining_health(hero) > 0
