"""Reads HSReplay XML, as HSReplay.net and other trackers write it, and as a browser saves it."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from lxml import etree

from matchlake.hearthstone.ingest.replays.recording import Recording, check_game_size
from matchlake.intake.files import streams
from matchlake.intake.files.sources import Source
from matchlake.lake.errors import DataRefused

GAME_START = re.compile(rb"<Game(\s[^>]{0,2000})?>")
GAME_END = b"</Game>"
GAME_TYPE = re.compile(rb'\s(?:type|gameType)\s*=\s*["\'](\w{1,40})')
FORMAT_TYPE = re.compile(rb'\s(?:format|formatType)\s*=\s*["\'](\w{1,40})')
TIME = re.compile(rb'\sts\s*=\s*["\']([\w:.+ -]{1,40})')
BUILD = re.compile(rb'\s(?:build|buildNumber)\s*=\s*["\'](\d{1,9})')
PLAUSIBLE_YEARS = range(2013, 2200)
# Version 1.0 calls a block an action.
BLOCKS = ("Block", "Action")
ELEMENTS = (*BLOCKS, "GameEntity", "Player", "FullEntity", "ShowEntity", "ChangeEntity", "HideEntity", "TagChange")


def recordings(source: Source) -> Iterator[Recording]:
    """The games of a file. Each is parsed on its own, so any text around them does no harm."""
    content = streams.read_all(source)
    if b"<!ENTITY" in content:
        raise DataRefused(f"{source.name} declares XML entities, where the limit is none; no replay needs them")
    build = BUILD.search(content, 0, 2**16)
    end = 0
    while start := GAME_START.search(content, end):
        recording = Recording(int(build[1]) if build else 0, _start_time(start[0]))
        if format_type := FORMAT_TYPE.search(start[0]):
            recording.set_format_type(format_type[1].decode())
        if game_type := GAME_TYPE.search(start[0]):
            recording.set_game_type(game_type[1].decode())
        found_end = content.find(GAME_END, start.end())
        end = len(content) if found_end < 0 else found_end + len(GAME_END)
        if recording.is_ordinary:
            check_game_size(source, end - start.start())
            yield from _parts(content[start.start() : end], recording)
        else:
            yield recording


def _start_time(game_tag: bytes) -> datetime | None:
    """Some trackers give only the time of day, or date it in the year 1 or 1900."""
    stated = TIME.search(game_tag)
    try:
        time = datetime.fromisoformat(stated[1].decode() if stated else "")
    except ValueError:
        return None
    return time if time.year in PLAUSIBLE_YEARS else None


def _parts(text: bytes, recording: Recording) -> Iterator[Recording]:
    """The game as one recording, and one more for each reconnect within it."""
    try:
        # A browser's copy has its ampersands bare. No value that is read here has one.
        game = etree.fromstring(text.replace(b"&", b"+").decode(errors="replace"))
        for event, element in etree.iterwalk(game, ("start", "end"), tag=ELEMENTS):
            if event == "end":
                if element.tag in BLOCKS:
                    recording.end_block()
                continue
            if element.tag == "GameEntity" and recording.tree.packets:
                yield recording
                recording = Recording(recording.build)
            _record(recording, element)
    except etree.XMLSyntaxError:
        recording.fault = "its XML is cut short or damaged; save it again"
    except (ValueError, TypeError, AttributeError, IndexError):
        recording.fault = "its XML lacks values that HSReplay has"
    yield recording


def _record(recording: Recording, element: Any) -> None:
    name, value = element.tag, element.get
    entity = value("entity") or value("id") or "0"
    if name == "TagChange":
        recording.change_tag(entity, value("tag"), value("value"))
    elif name in BLOCKS:
        recording.start_block(value("type", ""), entity, value("target") or "0")
    elif name == "HideEntity":
        recording.hide_card(entity)
    else:
        _record_entity(recording, element, entity)


def _record_entity(recording: Recording, element: Any, entity: str) -> None:
    name, value = element.tag, element.get
    card_id = value("cardID") or value("cardId") or ""
    if name == "GameEntity":
        recording.add_game(entity)
    elif name == "Player":
        player_id = value("playerID") or value("playerId")
        recording.add_player(entity, player_id, value("accountHi") or "1", value("accountLo") or "1")
        recording.name_player(player_id, value("name") or "")
        recording.decks[int(player_id)] = _deck(element)
    elif name == "FullEntity":
        recording.add_card(entity, card_id)
    elif name == "ShowEntity":
        recording.show_card(entity, card_id)
    else:
        recording.change_card(entity, card_id)
    for tag in element.iterchildren("Tag"):
        recording.add_tag(tag.get("tag"), tag.get("value"))


def _deck(player: Any) -> list[str]:
    """A card's copies are listed one by one, or counted."""
    card_ids = []
    for card in player.iterfind("Deck/Card[@id]"):
        count = card.get("count", "")
        card_ids += [card.get("id")] * (int(count) if re.fullmatch("[0-9]{1,2}", count) else 1)
    return card_ids
