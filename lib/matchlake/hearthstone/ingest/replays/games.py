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

from matchlake.hearthstone.ingest.replays.decisions import STEP_BITS, find_recorder, snapshots_of
from matchlake.intake.records import read_all, reading, records
from matchlake.intake.sources import FileSplit, Source
from matchlake.intake.tally import SKIPPED, Tally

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
# Parses one game into hslog's packet tree. The call is put off, so that a game that fails does not end its file.
GameParser = Callable[[], Any]


class SkippedGame(Exception):
    """A game that is sound, but gives no snapshots. The message says why."""


def read(split: FileSplit, is_xml: bool, tally: Tally) -> Iterator[pa.Table]:
    """For each game in the file, its snapshots as JSON records, or one rejected record that says why it has none."""
    logging.getLogger().setLevel(logging.ERROR)  # hslog's warnings quote the log.
    games = _xml_games(split.source) if is_xml else _log_games(split.source)
    number = 0
    for number, parse_game in enumerate(games, 1):
        try:
            snapshots = _ordinary_snapshots(parse_game())
        except SkippedGame as reason:
            yield _rejected(split, tally, f"game {number}", f"{SKIPPED}{reason}")
        except Exception as error:  # The libraries fail in many ways, and their messages quote the log.
            yield _rejected(split, tally, f"game {number}", f"the game cannot be read ({type(error).__name__})")
        else:
            texts = [json.dumps(snapshot).encode() + b"\n" for snapshot in snapshots]
            yield records(split, texts, position=[(number << STEP_BITS) + step for step in range(len(texts))])
    if number == 0:
        no_game = "it is not JSON, and no game starts in it (a log must reach back to CREATE_GAME)"
        yield _rejected(split, tally, "the whole file", no_game)


def _rejected(split: FileSplit, tally: Tally, what: str, reason: str) -> pa.Table:
    tally.notes.append(f"{split.source.name}, {what}: {reason}")
    return records(split, [json.dumps(what).encode() + b"\n"], position=[None], reason=[reason])


def _ordinary_snapshots(tree: Any) -> list[dict[str, Any]]:
    if _is_battlegrounds(tree):
        raise SkippedGame("GT_BATTLEGROUNDS is not an ordinary game mode")
    snapshots = snapshots_of(tree)
    if not snapshots:
        raise SkippedGame("the game ended, or the log did, before the recording player's first decision")
    return snapshots


def _players(tree: Any) -> list[Any]:
    """The players' packets, which are inside the first: CREATE_GAME."""
    return tree.packets[0].players


def _is_battlegrounds(tree: Any) -> bool:
    """Knows the mode by its dummy player, for a log that does not state its type."""
    return any(GameTag.BACON_DUMMY_PLAYER in dict(player.tags) for player in _players(tree))


def _require_ordinary(game_type: int) -> None:
    names: dict[int, str] = {known.value: known.name for known in GameType}
    name = names.get(game_type, f"game type {game_type}")
    if name not in ORDINARY_GAME_TYPES:
        raise SkippedGame(f"{name} is not an ordinary game mode")


def _xml_games(source: Source) -> Iterator[GameParser]:
    """The games of an HSReplay file. A file that is not well-formed counts as one game that cannot be read."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        elements = etree.fromstring(read_all(source).lstrip(), parser).findall("Game")
    except etree.XMLSyntaxError as error:
        yield partial(_raise, error)
    else:
        for element in elements:
            yield partial(_parse_xml, element)


def _raise(error: Exception) -> None:
    raise error


def _parse_xml(element: Any) -> Any:
    _require_ordinary(int(element.get("type") or 0))
    etree.strip_attributes(element, "ts")  # Unused, and hsreplay cannot read its own when they lack a date.
    return GameNode.from_xml(element).export()


def _log_games(source: Source) -> Iterator[GameParser]:
    """The games of a Power.log. Each is parsed on its own: hslog carries players over from one game to the next."""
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
    """Parse one game's lines, in which the opponent may be called UNKNOWN HUMAN PLAYER until the name is known.

    hslog takes that for whichever player is not yet named, and fails if both are or neither is. But a client always
    knows its own player: so find the recorder, then write the other's entity id in the placeholder's place.
    """
    placeholder = f"Entity={UNKNOWN_HUMAN_PLAYER}"
    if not any(placeholder in line for line in lines):
        return _run_log_parser(lines)
    tree = _run_log_parser([line.replace(placeholder, "Entity=GameEntity") for line in lines])
    recorder = find_recorder(tree)
    opponent = next(player.entity.entity_id for player in _players(tree) if player.player_id != recorder)
    return _run_log_parser([line.replace(placeholder, f"Entity={opponent}") for line in lines])


def _run_log_parser(lines: list[str]) -> Any:
    parser = LogParser()
    try:
        parser.read(lines)
        parser.flush()
    finally:  # Other modes may break the parser; the mode is then the reason to give.
        _require_ordinary(parser.game_meta.get("GameType", 0))
    return parser.games[0]
