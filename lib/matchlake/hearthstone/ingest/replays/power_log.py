"""Reads the client's Power.log, and any other log that holds its lines, such as Unity's output_log.txt."""

import re
from collections.abc import Callable, Iterator

from matchlake.hearthstone.ingest.replays.log_clock import LogClock
from matchlake.hearthstone.ingest.replays.recording import Recording, check_game_size
from matchlake.intake.files import streams
from matchlake.intake.files.sources import Source

# The client logs each packet twice: as it arrives (GameState), and as it is shown (PowerTaskList).
LINE = re.compile(
    r"(?:D (\d\d:\d\d:\d\d)\.\d+ )?"
    r"(GameState|PowerTaskList)\.DebugPrint(Power|Game|Options|EntityChoices)\(\) - +([^\r\n]{1,2000})"
)
# By a packet's first word: the rest of its line, and what records it.
PACKETS: dict[str, tuple[re.Pattern[str], Callable[..., None]]] = {
    "GameEntity": (re.compile(r"EntityID=(\d+)"), Recording.add_game),
    "Player": (re.compile(r"EntityID=(\d+) PlayerID=(\d+) GameAccountId=\[hi=(\d+) lo=(\d+)"), Recording.add_player),
    "FULL_ENTITY": (re.compile(r"- (?:Creating ID=|Updating )(.+) CardID=(\w*)"), Recording.add_card),
    "SHOW_ENTITY": (re.compile(r"- Updating Entity=(.+) CardID=(\w*)"), Recording.show_card),
    "CHANGE_ENTITY": (re.compile(r"- Updating Entity=(.+) CardID=(\w*)"), Recording.change_card),
    "HIDE_ENTITY": (re.compile(r"- Entity=(.+) tag="), Recording.hide_card),
    "TAG_CHANGE": (re.compile(r"Entity=(.*) tag=(\w+) value=(-?\w+)"), Recording.change_tag),
}
# About how long a line's time and logger are.
LINE_START_BYTES = 50
TAG = re.compile(r"tag=(\w+) value=(-?\w+)")
TURN_ENDS = re.compile(r"TAG_CHANGE .* tag=STEP value=MAIN_END")
BLOCK_TYPE = re.compile(r"(?:BlockType|SubType)=(\w+)")
BLOCK_ENTITY = re.compile(r"Entity=(.+?) (?:EffectCardId|BlockType|SubType)=")
BLOCK_TARGET = re.compile(r" Target=(\d+|\[.*\])")
MULLIGAN = re.compile(r"id=\d+ Player=(.+) TaskList=\d* ChoiceType=MULLIGAN")
OFFERED_CARD = re.compile(r"Entities\[0]=.* player=([12])\b")
UNNAMED = "UNKNOWN HUMAN PLAYER"
ABOUT_GAME = re.compile(
    r"GameType=(?P<type>\w{1,40})|FormatType=(?P<format>\w{1,40})|BuildNumber=(?P<build>\d{1,9})"
    r"|PlayerID=(?P<id>\d), PlayerName=(?P<name>.+)"
)


def recordings(source: Source) -> Iterator[Recording]:
    """The games of a log. Its GameState lines are read, or for a game that has none, its PowerTaskList lines."""
    recording, followed, size, was_line_whole = None, "", 0, True
    # Whether the game's start is still to be shown. By the end of a turn it would have been.
    awaits_repeat = False
    clock = LogClock(source.name)
    for time, logger, subject, message in _lines(source):
        if subject == "Power" and message.startswith("CREATE_GAME"):
            is_repeat = logger == "PowerTaskList" and awaits_repeat
            awaits_repeat = logger == "GameState"
            if is_repeat:
                continue
            if recording:
                yield recording
            recording, followed, size, was_line_whole = Recording(started_at=clock.advance_to(time)), logger, 0, True
        elif recording and recording.is_ordinary and (logger == followed or subject == "Game"):
            awaits_repeat = awaits_repeat and not TURN_ENDS.search(message)
            size += len(message) + LINE_START_BYTES
            check_game_size(source, size)
            if not was_line_whole:  # Only the last may be cut short, as by a crash or the client's size cap.
                recording.fault = "some of its lines are missing or damaged"
            was_line_whole = _record(recording, subject, message.rstrip())
    if recording:
        yield recording


def _lines(source: Source) -> Iterator[tuple[str, str, str, str]]:
    """The time, logger, subject and message of each line about a game. A log in use may end in half a line."""
    unfinished_line = b""
    for block in streams.blocks(source):
        text = unfinished_line + block
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        unfinished_line = text[end:]
        streams.check_record_size(source, len(unfinished_line))
        yield from LINE.findall(text[:end].decode(errors="replace"))
    # A result can be read without its newline. A number cannot: it may have lost a digit.
    yield from (line for line in LINE.findall(unfinished_line.decode(errors="replace")) if "PLAYSTATE" in line[-1])


def _record(recording: Recording, subject: str, message: str) -> bool:
    """False if the line is of a known kind, and lacks some of its fields."""
    if subject == "Options":
        recording.end_all_blocks()
    elif subject == "EntityChoices":
        _record_choice(recording, message)
    elif subject == "Game":
        _record_about_game(recording, message)
    elif tag := TAG.match(message):
        recording.add_tag(*tag.groups())
    else:
        return _record_packet(recording, message)
    return True


def _record_about_game(recording: Recording, message: str) -> None:
    about = ABOUT_GAME.match(message)
    if about and about["type"]:
        recording.set_game_type(about["type"])
    elif about and about["format"]:
        recording.set_format_type(about["format"])
    elif about and about["build"]:
        recording.build = int(about["build"])
    elif about:
        recording.name_player(about["id"], about["name"])


def _record_choice(recording: Recording, message: str) -> None:
    """An old log that ends in the mulligan has no other clue to whose a name is than the cards offered to it."""
    if message.startswith("id="):
        mulligan = MULLIGAN.match(message)
        recording.choosing = mulligan[1] if mulligan and mulligan[1] != UNNAMED else None
    elif recording.choosing and (card := OFFERED_CARD.match(message)):
        recording.name_player(card[1], recording.choosing)


def _record_packet(recording: Recording, message: str) -> bool:
    word, _, rest = message.partition(" ")
    if word in PACKETS:
        pattern, record = PACKETS[word]
        fields = pattern.match(rest)
        if not fields or (word != "GameEntity" and not recording.tree.packets):
            return False
        record(recording, *fields.groups())
        return True
    if word in ("BLOCK_START", "ACTION_START"):
        kind, entity, target = BLOCK_TYPE.search(rest), BLOCK_ENTITY.search(rest), BLOCK_TARGET.search(rest)
        recording.start_block(kind[1] if kind else "", entity[1] if entity else "0", target[1] if target else "0")
    elif word in ("BLOCK_END", "ACTION_END"):
        recording.end_block()
    recording.skip_packet()
    return not word.startswith("tag=")
