"""Finds the games in a Power.log or an HSReplay file. Nothing of the file's own text is kept: it names the players."""

import io
import json
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from hearthstone.enums import GameTag, GameType
from hslog import LogParser
from hslog.tokens import UNKNOWN_HUMAN_PLAYER
from hsreplay.elements import GameNode
from lxml import etree

from matchlake.hearthstone.ingest.replays.decisions import STEP_BITS, recorder_of, snapshots_of
from matchlake.intake.records import reading, records, whole
from matchlake.intake.sources import Piece, Source
from matchlake.intake.staging import SKIPPED, Tally

# Two players under the standard rules. Old logs do not state their type.
ORDINARY = ("GT_UNKNOWN", "GT_RANKED", "GT_CASUAL", "GT_VS_FRIEND", "GT_VS_AI", "GT_ARENA", "GT_UNDERGROUND_ARENA")


class Skipped(Exception):
    pass


def read(piece: Piece, is_xml: bool, tally: Tally) -> Iterator[pa.Table]:
    logging.getLogger().setLevel(logging.ERROR)  # hslog's warnings quote the log.
    games = _xml_games(piece.source) if is_xml else _log_games(piece.source)
    number = 0
    for number, game in enumerate(games, 1):
        try:
            snapshots = _ordinary_snapshots(game)
        except Skipped as why:
            yield _rejected(piece, tally, f"game {number}", f"{SKIPPED}{why}")
        except Exception as error:  # The libraries fail in many ways, and their messages quote the log.
            yield _rejected(piece, tally, f"game {number}", f"the game cannot be read ({type(error).__name__})")
        else:
            texts = [json.dumps(snapshot).encode() + b"\n" for snapshot in snapshots]
            yield records(piece, texts, position=[(number << STEP_BITS) + step for step in range(len(texts))])
    if not number:
        yield _rejected(
            piece,
            tally,
            "the whole file",
            "it is not JSON, and no game starts in it (a log must reach back to CREATE_GAME)",
        )


def _rejected(piece: Piece, tally: Tally, what: str, reason: str) -> pa.Table:
    tally.notes.append(f"{piece.source.name}, {what}: {reason}")
    return records(piece, [json.dumps(what).encode() + b"\n"], position=[None], reason=[reason])


def _ordinary_snapshots(game: Callable[[], Any]) -> list[dict[str, Any]]:
    tree = game()
    if any(tag == GameTag.BACON_DUMMY_PLAYER for player in tree.packets[0].players for tag, _ in player.tags):
        raise Skipped("GT_BATTLEGROUNDS is not an ordinary game mode")
    if not (snapshots := snapshots_of(tree)):
        raise Skipped("the game ended, or the log did, before the recording player's first decision")
    return snapshots


def _require_ordinary(game_type: int) -> None:
    name = next((known.name for known in GameType if known == game_type), f"game type {game_type}")
    if name not in ORDINARY:
        raise Skipped(f"{name} is not an ordinary game mode")


def _xml_games(source: Source) -> Iterator[Callable[[], Any]]:
    def packets(element: Any) -> Any:
        _require_ordinary(int(element.get("type") or 0))
        etree.strip_attributes(element, "ts")  # Unused, and hsreplay cannot read its own when they lack a date.
        return GameNode.from_xml(element).export()

    def damaged(error: Exception) -> None:
        raise error

    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        elements = etree.fromstring(whole(source).lstrip(), parser).findall("Game")
    except etree.XMLSyntaxError as error:
        yield partial(damaged, error)
    else:
        yield from (partial(packets, element) for element in elements)


def _log_games(source: Source) -> Iterator[Callable[[], Any]]:
    """Each game gets a parser of its own: hslog carries players over from one game to the next."""
    lines: list[str] | None = None
    with reading(source) as stream:
        for line in io.TextIOWrapper(stream, "utf-8-sig", errors="replace"):
            if "GameState.DebugPrintPower() - CREATE_GAME" in line:
                if lines:
                    yield partial(_parse_log, lines)
                lines = []
            # A log that is still being written may end in half a line.
            if lines is not None and "GameState." in line and line.endswith("\n"):
                lines.append(line)
    if lines:
        yield partial(_parse_log, lines)


def _parse_log(lines: list[str]) -> Any:
    """The game calls the opponent UNKNOWN HUMAN PLAYER until it has learnt the name.

    hslog takes that for whichever player is not yet named, and fails if both are or neither is. But a client always
    knows its own player: so find the recorder, then write the other's entity id in the placeholder's place.
    """
    placeholder = f"Entity={UNKNOWN_HUMAN_PLAYER}"
    if not any(placeholder in line for line in lines):
        return _parse(lines)
    tree = _parse([line.replace(placeholder, "Entity=GameEntity") for line in lines])
    recorder = recorder_of(tree)
    opponent = next(player.entity.entity_id for player in tree.packets[0].players if player.player_id != recorder)
    return _parse([line.replace(placeholder, f"Entity={opponent}") for line in lines])


def _parse(lines: list[str]) -> Any:
    parser = LogParser()
    try:
        parser.read(lines)
        parser.flush()
    finally:  # Other modes may break the parser; the mode is then the reason to give.
        _require_ordinary(parser.game_meta.get("GameType", 0))
    return parser.games[0]
