"""Hearthstone's input format: how files become JSON records, and how those become rows of `hearthstone.snapshots`."""

import hashlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features.cards import ZONES, card_lists
from matchlake.hearthstone.features.extraction import SIDES
from matchlake.hearthstone.ingest import validity
from matchlake.hearthstone.tables import GAME, GAME_LOGS, SNAPSHOTS
from matchlake.intake import decoding
from matchlake.intake.files.sources import FileSplit
from matchlake.intake.files.streams import first_bytes, head
from matchlake.intake.format import Format, Parsed
from matchlake.intake.readers import structured
from matchlake.intake.readers.columnar import Wanted
from matchlake.intake.records import with_partition
from matchlake.intake.tally import Tally
from matchlake.lake.errors import MatchlakeError
from matchlake.quality.rules import READ_ERROR, is_null

INPUT = pa.schema([field for field in SNAPSHOTS.arrow if field.name not in ("dataset", "source", "position")])
# Ids from here up are hashes of content, for records that came without one.
MADE_UP_IDS = 2**62
# A larger time is in milliseconds, as pandas writes it.
MAX_SECONDS = 10**11
# A bare "[" is not enough: a log's lines may start with one.
JSON_OPENING = re.compile(rb'[\[\s]*\{\s*["}]|[\[\]\s]*\Z')
# A browser puts a line of its own before it.
REPLAY_XML = re.compile(rb"<(HSReplay|Game)[\s>]")
RECORD_KEYS = frozenset({*SIDES, "gamestate_id", "decision"})
KINDS = (*structured.KINDS, "log", "txt", "xml")


def read(split: FileSplit, tally: Tally) -> Iterator[pa.Table]:
    """The split's JSON records. A game log is replayed into such records."""
    kind = split.source.kind
    if kind not in (*structured.KINDS, *structured.BINARY_KINDS):
        # Its first bytes decide. A log or a note that is not UTF-8 has no games, and must not hold up other files.
        start = (first_bytes if kind in ("log", "txt") else head)(split.source, 4096).lstrip()
        if kind == "log" or not JSON_OPENING.match(start):
            return _read_game_log(split, start.startswith(b"<") or bool(REPLAY_XML.search(start)), tally)
    has_values_in_path = any(name in INPUT.names for name, _ in split.source.partition)
    wanted = Wanted(set(SIDES)) if has_values_in_path else Wanted(set(SIDES), _as_parsed)
    return with_partition(structured.read(split, RECORD_KEYS, wanted, tally), split.source, set(INPUT.names))


def parse(records: pa.Array) -> Parsed:
    """Records as typed rows, with the facts that the validity suite judges and the reason if one is unusable."""
    rows = None
    if pa.types.is_struct(records.type):
        rows = pa.Table.from_struct_array(records)
    elif len(records) > decoding.FEW_RECORDS:
        rows = decoding.read_strictly(records, INPUT)
    reasons = np.full(len(records), None, object)
    if rows is None or _needs_filling_in(rows):  # One record at a time.
        rows, reasons = decoding.read_each(records, INPUT, _decode_and_fill_in)
    for is_at_fault, reason in validity.faults(rows):
        reasons[is_at_fault & is_null(reasons)] = reason  # A row keeps its first reason.
    return Parsed(rows, validity.facts(rows) | {READ_ERROR: reasons})


SNAPSHOT_FILES = Format(GAME, SNAPSHOTS, KINDS, ("turn", *SIDES), "decision", read, parse, GAME_LOGS)


def _read_game_log(split: FileSplit, is_xml: bool, tally: Tally) -> Iterator[pa.Table]:
    try:
        from matchlake.hearthstone.ingest.replays import games
    except ModuleNotFoundError as error:
        if split.source.kind == "txt":  # More likely a note than a log.
            tally.left_out[split.source.name] = "it is not JSON, and game logs need the `replays` extra"
            return iter(())
        raise MatchlakeError(
            f"{split.source.name} is not JSON, and game logs need the `replays` extra: "
            'run `uv sync --extra replays` or `pip install ".[replays]"` in the checkout'
        ) from error
    return games.read(split, is_xml, tally)


def _as_parsed(rows: pa.Table) -> pa.Table | None:
    typed = decoding.read_typed(rows, INPUT)
    return None if typed is None or _needs_filling_in(typed) else typed


def _needs_filling_in(rows: pa.Table) -> bool:
    """Whether any row lacks its id or a list of cards, or has a time that only Arrow can hold."""
    if rows["gamestate_id"].null_count:
        return True
    times = rows["played_at"].drop_null().to_numpy()
    if ((times < np.datetime64(datetime.min)) | (times > np.datetime64(datetime.max))).any():
        return True
    return any(card_lists(rows, zone).null_count for zone in range(len(ZONES)))


@cache
def _decoder() -> Any:
    label = Annotated[int, msgspec.Meta(ge=-(2**30), le=2**30)] | bool
    return decoding.lenient_decoder(
        decoding.record_type(INPUT, decision=label, game_id=str | int, played_at=str | float)
    )


def _decode_and_fill_in(text: bytes) -> Any:
    """One record, with its label, game id and time in the table's types, and with what may be left out filled in."""
    snapshot = _decoder()(text)
    if snapshot.decision is not None:
        snapshot.decision = int(snapshot.decision)
    snapshot.game_id = None if snapshot.game_id in (None, "") else str(snapshot.game_id)
    snapshot.played_at = None if snapshot.played_at in (None, "") else _as_time(snapshot.played_at)
    # Some files leave an empty list out; its count must then be zero.
    if snapshot.player is not None and snapshot.player.hand is None:
        snapshot.player.hand = []
    for side in (snapshot.player, snapshot.opponent):
        if side is not None and side.played_cards is None:
            side.played_cards = []
    if snapshot.gamestate_id is None:
        snapshot.gamestate_id = _id_from_content(snapshot)
    return snapshot


def _as_time(given: str | float) -> datetime:
    """An ISO 8601 time, in UTC unless it says otherwise; or the seconds or milliseconds since 1970."""
    try:
        if isinstance(given, str) and not re.fullmatch(r"\d{9,}(\.\d*)?", given):
            time = datetime.fromisoformat(given)
            return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
        number = float(given)
        return datetime.fromtimestamp(number / 1000 if number > MAX_SECONDS else number, UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise ValueError("played_at must be an ISO 8601 time, or the seconds since 1970") from error


def _id_from_content(snapshot: Any) -> int:
    content = msgspec.json.encode([snapshot.game_id, snapshot.turn, snapshot.player, snapshot.opponent])
    hash_of_62_bits = int.from_bytes(hashlib.sha256(content).digest()[:8]) >> 2
    return MADE_UP_IDS + hash_of_62_bits
