"""From a log or an HSReplay file to snapshots. Nothing of the file's own text is kept: it names the players."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

import pyarrow as pa
from hearthstone.enums import GameTag, PlayState, State

from matchlake.hearthstone.ingest.replays import hsreplay_xml, power_log
from matchlake.hearthstone.ingest.replays.cards import Record
from matchlake.hearthstone.ingest.replays.decisions import STEP_BITS, Decisions, find_recorder
from matchlake.hearthstone.ingest.replays.game_logs import game_log
from matchlake.hearthstone.ingest.replays.players import resolve_names
from matchlake.hearthstone.ingest.replays.recording import Recording
from matchlake.intake.files.sources import FileSplit, Source
from matchlake.intake.records import json_line, records
from matchlake.intake.tally import SKIPPED, Tally
from matchlake.lake.errors import DataRefused

MAX_GAMES = 10_000
LABELS = {PlayState.WON: 1, PlayState.LOST: 0}
# Of the cards that two recordings both show, this share must be the same for them to be of one game.
MIN_AGREEMENT = 0.9
NO_GAME = "no game starts in it; a log must be UTF-8 text, and reach back to CREATE_GAME"
NO_DECISION = f"{SKIPPED}the log ends before the recording player's first decision"


@dataclass
class Game:
    """A game's recordings, replayed: one, and another after each reconnect. Or the reason why it gives nothing."""

    # That of its first recording in the file, from 1.
    number: int
    parts: list[Decisions] = field(default_factory=list)
    reason: str | None = None


def read(split: FileSplit, is_xml: bool, tally: Tally) -> Iterator[pa.Table]:
    """For each game in the file, its row of `game_logs` and its snapshots, or a rejected record that says why not."""
    source, game = split.source, None
    for game in _games(source, hsreplay_xml.recordings(source) if is_xml else power_log.recordings(source)):
        place = f"{source.name}, game {game.number}"
        snapshots = _snapshots(game.parts)
        if not snapshots and not (game.parts and _is_over(game.parts[-1])):
            reason = game.reason or NO_DECISION
            tally.notes.append(f"{place}: {reason}")
            yield records(split, [json_line(f"game {game.number}")], position=[None], reason=[reason])
            continue
        of_game = _identity(game.parts)
        yield game_log(game.parts, of_game, _first_snapshot_id(game.parts[0]), source.name)
        positions = [(game.number << STEP_BITS) + step for step in range(len(snapshots))]
        yield records(split, [json_line(snapshot | of_game) for snapshot in snapshots], position=positions)
        if not snapshots:
            tally.notes.append(f"{place}: it ends before the player makes a decision, so it counts, with no snapshots")
        if _has_unknown_winner(game.parts[-1]):
            tally.notes.append(f"{place}: no label, since it does not tell who won")
    if game is None:
        tally.left_out[source.name] = NO_GAME


def _games(source: Source, recordings: Iterable[Recording]) -> Iterator[Game]:
    game = None
    for number, recording in enumerate(recordings, 1):
        if number > MAX_GAMES:
            raise DataRefused(f"{source.name} is over the limit of {MAX_GAMES:,} games; split it")
        if game and game.parts and _continues(game.parts[-1], recording):
            rest = _replayed(number, recording, game.parts[-1].recorder_id)
            if rest.parts:
                game.parts += rest.parts
                continue
        else:
            rest = _replayed(number, recording)
        if game:
            yield game
        game = rest
    if game:
        yield game


def _replayed(number: int, recording: Recording, recorder_id: int | None = None) -> Game:
    if not recording.is_ordinary:
        return Game(number, reason=f"{SKIPPED}{recording.game_type} is not an ordinary game mode")
    if recording.fault:
        return Game(number, reason=f"the game cannot be read, since {recording.fault}")
    if len(recording.tree.packets) < 2:
        return Game(number)
    try:
        resolve_names(recording)
        recorder_id = recorder_id or find_recorder(recording.tree)
        return Game(number, [Decisions(recording, recorder_id).export()] if recorder_id else [])
    except Exception:  # The library fails in many ways on such a game, and its messages may quote the log.
        return Game(number, reason="the game cannot be read, since some of its lines are missing or damaged")


def _continues(earlier: Decisions, recording: Recording) -> bool:
    """Whether a recording restates the game that the one before it broke off."""
    if not recording.tree.packets or not hasattr(recording.opening, "players"):
        return False
    opening, earlier_opening = recording.opening, earlier.packet_tree.packets[0]
    tags = dict(opening.tags)
    if _accounts(opening) != _accounts(earlier_opening) or tags.get(GameTag.GAME_SEED) != _seed(earlier):
        return False
    was_running = earlier.game.tags.get(GameTag.STATE) != State.COMPLETE and _label(earlier) is None
    is_no_earlier = GameTag.STEP in tags and tags.get(GameTag.TURN, 0) >= earlier.game.tags.get(GameTag.TURN, 0)
    if not (was_running and is_no_earlier):
        return False
    # Old logs have no seed, and a friend may have been played twice.
    shown = {entity.id: getattr(entity, "card_id", None) for entity in earlier.game.entities}
    restated = [packet for packet in recording.tree.packets if getattr(packet, "card_id", None)]
    agreements = [packet.card_id == shown[packet.entity] for packet in restated if shown.get(packet.entity)]
    return _seed(earlier) is not None or sum(agreements) > MIN_AGREEMENT * len(agreements)


def _snapshots(parts: list[Decisions]) -> list[Record]:
    """A game's snapshots, in the layout of the JSON files, but for the columns of `_identity`."""
    snapshots: list[Record] = []
    # A snapshot's id comes from its own recording, so it is the same whether or not the others are at hand.
    ids_used: dict[int, int] = {}
    for part in parts:
        first_id = _first_snapshot_id(part)
        for state in part.snapshots:
            place = {"gamestate_id": first_id + ids_used.get(first_id, 0), "game_step": len(snapshots)}
            ids_used[first_id] = ids_used.get(first_id, 0) + 1
            snapshots.append(place | state)
    return snapshots


def _identity(parts: list[Decisions]) -> Record:
    """The columns that all of a game's snapshots share. An unfinished or drawn game has no label."""
    game_id = next((part.game_id for part in parts if part.game_id), None)
    started_at = parts[0].recording.started_at
    return {
        "game_id": game_id or parts[0].hash_hands(),  # Of a game that was conceded in the mulligan.
        "game_key": _game_key(parts[0]),
        "decision": _label(parts[-1]),
        "played_at": started_at and started_at.replace(tzinfo=started_at.tzinfo or UTC).astimezone(UTC),
    }


def _is_over(part: Decisions) -> bool:
    return _label(part) is not None or part.game.tags.get(GameTag.STATE) == State.COMPLETE


def _label(part: Decisions) -> int | None:
    """A log that is cut may have only one player's result."""
    for player in sorted(part.game.players, key=lambda player: player is not part.recorder):
        label = LABELS.get(player.tags.get(GameTag.PLAYSTATE))
        if label is not None:
            return label if player is part.recorder else 1 - label
    return None


def _has_unknown_winner(part: Decisions) -> bool:
    return part.game.tags.get(GameTag.PLAYSTATE) in LABELS


def _first_snapshot_id(part: Decisions) -> int:
    """A hash from 2**61 to 2**62: above the ids in JSON files, and below those made up for records without one."""
    digest = hashlib.sha256(f"{part.game_id or part.hash_hands()} {part.recorder_id}".encode()).digest()
    hash_of_49_bits = int.from_bytes(digest[:7]) % 2**49
    return (2**49 + hash_of_49_bits) << STEP_BITS


def _game_key(part: Decisions) -> str | None:
    """The same in each of one player's recordings of a game. Seeds alone are too few to tell all games apart."""
    if _seed(part) is None:
        return None
    identity = (_seed(part), _accounts(part.packet_tree.packets[0]), part.recorder_id)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:20]


def _seed(part: Decisions) -> int | None:
    return dict(part.packet_tree.packets[0].tags).get(GameTag.GAME_SEED)


def _accounts(opening: Any) -> list[tuple[int, int, int]]:
    return sorted((player.player_id, player.hi, player.lo) for player in opening.players)
