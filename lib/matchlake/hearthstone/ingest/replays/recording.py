"""A game as a log or an XML file records it, gathered into the packets that hslog replays.

HearthSim's own parsers stop at any word that they do not know, and every patch brings new ones.
"""

import re
from collections import defaultdict
from datetime import datetime
from enum import IntEnum
from functools import lru_cache
from typing import Any

from hearthstone.enums import TAG_TYPES, BlockType, FormatType, GameTag, GameType, Mulligan
from hslog import packets

from matchlake.intake.files.sources import MIB, Source
from matchlake.lake.errors import DataRefused

MAX_GAME_BYTES = 32 * MIB
# Two players under the standard rules. Old logs do not state their type.
ORDINARY_GAME_TYPES = (
    "GT_UNKNOWN",
    "GT_RANKED",
    "GT_CASUAL",
    "GT_VS_FRIEND",
    "GT_VS_AI",
    "GT_ARENA",
    "GT_UNDERGROUND_ARENA",
)
# Stands for a tag or a value that is newer than the `hearthstone` package.
NEWER = -1
# A player's name stands in packets as an entity id from here up, until `players` finds whose it is.
FIRST_NAME_ID = 10**9
GAME_ENTITY_ID = 1
BRACKETED_ID = re.compile(r"\[(?:.*\s)?id=(\d+)")


class Recording:
    """One game from its CREATE_GAME on. After a reconnect, the client starts another."""

    def __init__(self, build: int = 0, started_at: datetime | None = None) -> None:
        self.tree = packets.PacketTree(None)
        self.build = build
        # By the recorder's clock. Only XML gives its time zone.
        self.started_at = started_at
        self.game_type = "GT_UNKNOWN"
        self.format_type = "FT_UNKNOWN"
        # Each player's card ids, where the file lists her deck.
        self.decks: dict[int, list[str]] = {}
        # Why it cannot be replayed, if that showed as it was read.
        self.fault: str | None = None
        # Each name's id, and by that id the players that the file says have the name.
        self.name_ids: dict[str, int] = {}
        self.players_named: defaultdict[int, set[int]] = defaultdict(set)
        # The name of the player whose mulligan the log is listing.
        self.choosing: str | None = None
        self._open_blocks: list[Any] = [self.tree]
        self._tags: list[tuple[int, int]] = []

    @property
    def opening(self) -> Any:
        """The CREATE_GAME packet, which holds the game's tags and the players."""
        return self.tree.packets[0]

    @property
    def is_ordinary(self) -> bool:
        return self.game_type in ORDINARY_GAME_TYPES

    def set_game_type(self, word: str) -> None:
        self.game_type = _name(GameType, word, "game type")

    def set_format_type(self, word: str) -> None:
        self.format_type = _name(FormatType, word, "format")

    def name_player(self, player_id: str, name: str) -> None:
        self.players_named[self.entity_id(name)].add(int(player_id))

    def entity_id(self, entity: str) -> int:
        """The id of an entity that is given by its id, in brackets, or by a player's name."""
        if entity.isdecimal():
            return int(entity)
        if entity == "GameEntity":
            return GAME_ENTITY_ID
        if bracketed := BRACKETED_ID.match(entity):
            return int(bracketed[1])
        return self.name_ids.setdefault(entity, FIRST_NAME_ID + len(self.name_ids))

    def add_game(self, entity: str) -> None:
        self._add_entity(packets.CreateGame(None, int(entity)))

    def add_player(self, entity: str, player_id: str, account_high: str, account_low: str) -> None:
        player = packets.CreateGame.Player(None, int(entity), int(player_id), int(account_high), int(account_low))
        self.opening.players.append(player)
        self._tags = player.tags

    def add_card(self, entity: str, card_id: str | None) -> None:
        self._add_entity(packets.FullEntity(None, self.entity_id(entity), card_id or None))

    def show_card(self, entity: str, card_id: str) -> None:
        self._add_entity(packets.ShowEntity(None, self.entity_id(entity), card_id))

    def change_card(self, entity: str, card_id: str) -> None:
        self._add_entity(packets.ChangeEntity(None, self.entity_id(entity), card_id))

    def hide_card(self, entity: str) -> None:
        self._open_blocks[-1].packets.append(packets.HideEntity(None, self.entity_id(entity), None))

    def add_tag(self, tag: str, value: str) -> None:
        """Add a tag to the latest entity."""
        self._tags.append(_numbers(tag, value))
        if self._tags[-1][0] == GameTag.BACON_DUMMY_PLAYER:  # It tells the mode, where the file does not.
            self.game_type = GameType.GT_BATTLEGROUNDS.name

    def skip_packet(self) -> None:
        """Any tags that follow belong to a packet that snapshots do not need."""
        self._tags = []

    def change_tag(self, entity: str, tag: str, value: str) -> None:
        numbers = _numbers(tag, value)
        if numbers == (GameTag.MULLIGAN_STATE, Mulligan.DEALING):  # Old logs leave a block open before it.
            self.end_block()
        self._open_blocks[-1].packets.append(packets.TagChange(None, self.entity_id(entity), *numbers))

    def start_block(self, kind: str, entity: str, target: str) -> None:
        block = packets.Block(None, self.entity_id(entity), _number(BlockType, kind), *[None] * 6)
        block.target = self.entity_id(target)
        self._open_blocks[-1].packets.append(block)
        self._open_blocks.append(block)

    def end_block(self) -> None:
        if len(self._open_blocks) > 1:
            self._open_blocks.pop()

    def end_all_blocks(self) -> None:
        """For when the player is offered her options, which happens outside any block. Some logs leave one open."""
        del self._open_blocks[1:]

    def _add_entity(self, packet: Any) -> None:
        self._open_blocks[-1].packets.append(packet)
        self._tags = packet.tags


def check_game_size(source: Source, size: int) -> None:
    if size > MAX_GAME_BYTES:
        raise DataRefused(f"{source.name} has a game over the limit of 32 MiB, which no real one reaches")


def _name(enum: type[IntEnum], word: str, title: str) -> str:
    """A log gives a value's name, and XML its number."""
    names = {str(known.value): known.name for known in enum}
    return names.get(word, f"{title} {word}" if word.isdecimal() else word)


@lru_cache(maxsize=2**16)
def _numbers(tag: str, value: str) -> tuple[int, int]:
    number = _number(GameTag, tag)
    return number, _number(TAG_TYPES.get(number), value)  # type: ignore[call-overload]


def _number(enum: type[IntEnum] | None, word: str) -> int:
    if word.removeprefix("-").isdecimal():
        return int(word)
    return getattr(enum, "__members__", {}).get(word, NEWER)
