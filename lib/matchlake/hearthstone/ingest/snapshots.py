"""Hearthstone's input format: what a snapshot must have, and the facts that the validity suite judges."""

import hashlib
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.hearthstone.features.cards import HAND, LISTS, TYPES, ZONES, card_list, column, owners
from matchlake.hearthstone.features.extraction import HERO, SIDES, STATS
from matchlake.hearthstone.tables import GAME, SNAPSHOTS
from matchlake.intake import typed
from matchlake.intake.records import head, json_records
from matchlake.intake.sources import JSON_KINDS, Piece
from matchlake.intake.staging import Format, Parsed, Tally
from matchlake.lake.errors import MatchlakeError
from matchlake.quality.rules import READ_ERROR

INPUT = pa.schema([field for field in SNAPSHOTS.arrow if field.name not in ("dataset", "source", "position")])
MAX_CARDS_IN_A_ZONE = 64
# Ids from here up are hashes of content, for records that came without one.
MADE_UP_IDS = 2**62
_FLAGS = ("charge", "forgetful", "freezing", "shield", "stealth", "taunt", "windfury")
ON_BOARD = ("name", "attack", "hp_current", "hp_max", "crystals_cost", "can_attack", "frozen", *_FLAGS)
IN_HAND = {
    None: ("name", "crystals_cost", "type"),
    "MINION": ("attack", "hp", *_FLAGS),
    "WEAPON": ("attack", "durability"),
}


def read(pieces: list[Piece], tally: Tally) -> Iterator[pa.Table]:
    for piece in pieces:
        start = b"" if piece.source.kind in JSON_KINDS else head(piece.source, 4096).lstrip()
        is_xml = start.startswith(b"<")
        if (
            not is_xml
            and (not start or start.startswith((b"{", b"[{", b"[\n", b"[\r", b"[ ")))
            and piece.source.kind != "log"
        ):
            yield from json_records(piece, tally.line_counts)
            continue
        try:
            from matchlake.hearthstone.ingest.replays import games
        except ModuleNotFoundError as error:
            raise MatchlakeError(
                f"{piece.source.name} is not JSON, and game logs need the `replays` extra: "
                'run `uv sync --extra replays` or `pip install ".[replays]"` in the checkout'
            ) from error
        yield from games.read(piece, is_xml, tally)


def parse(texts: pa.Array) -> Parsed:
    rows = typed.read_strictly(texts, INPUT)
    reasons = np.full(len(texts), None, object)
    if rows is None or rows["gamestate_id"].null_count or any(card_list(rows, zone).null_count for zone in range(3)):
        rows, reasons = typed.read_each(texts, INPUT, _tidy)
    for is_at_fault, reason in _faults(rows):
        reasons[is_at_fault & pd.isna(reasons)] = reason
    return Parsed(rows, pd.DataFrame(_facts(rows) | {READ_ERROR: pd.array(reasons, "str")}))


SNAPSHOT_FILES = Format(GAME, SNAPSHOTS, (*JSON_KINDS, "log", "xml"), ("turn", *SIDES), "decision", read, parse)


@cache
def _decoder() -> Any:
    label = Annotated[int, msgspec.Meta(ge=-(2**30), le=2**30)] | bool
    return typed.lenient_decoder(typed.record_type(INPUT, decision=label, game_id=str | int))


def _tidy(text: bytes) -> Any:
    snapshot = _decoder()(text)
    if snapshot.decision is not None:
        snapshot.decision = int(snapshot.decision)
    snapshot.game_id = None if snapshot.game_id in (None, "") else str(snapshot.game_id)
    for side, name in LISTS:  # Some files leave an empty list out; its count must then be zero.
        if (owner := getattr(snapshot, side)) is not None and getattr(owner, name) is None:
            setattr(owner, name, [])
    if snapshot.gamestate_id is None:
        content = msgspec.json.encode([snapshot.game_id, snapshot.turn, snapshot.player, snapshot.opponent])
        snapshot.gamestate_id = MADE_UP_IDS + int.from_bytes(hashlib.sha256(content).digest()[:8]) // 4
    return snapshot


def _faults(rows: pa.Table) -> Iterator[tuple[np.ndarray, str]]:
    """What no suite can allow, since features could not be computed."""
    paths: list[tuple[str, ...]] = [("turn",), *((side,) for side in SIDES)]
    paths += [(side, "hero", name) for side in SIDES for name in HERO]
    paths += [(side, "stats", name) for side in SIDES for name in STATS if name != "spell_dmg_bonus"]
    for path in paths:
        if (values := column(rows, *path)).null_count:
            yield values.is_null().to_numpy(False), f"{'.'.join(path)} is missing"
    for zone in range(len(ZONES)):
        lists, where = card_list(rows, zone), ".".join(LISTS[zone])
        owner, cards = owners(lists), lists.flatten()
        if (is_long := np.bincount(owner, minlength=len(rows)) > MAX_CARDS_IN_A_ZONE).any():
            yield is_long, f"{where} is past the limit of {MAX_CARDS_IN_A_ZONE} cards"
        fields = dict(zip(cards.type.names, cards.flatten(), strict=True))
        for kind, names in IN_HAND.items() if zone == HAND else [(None, ON_BOARD)]:
            applies = pc.equal(fields["type"], kind).fill_null(False).to_numpy(False) if kind else True
            for name in names:
                if fields[name].null_count and (lacks := fields[name].is_null().to_numpy(False) & applies).any():
                    yield np.bincount(owner[lacks], minlength=len(rows)) > 0, f"a card in {where} has no {name}"


def _facts(rows: pa.Table) -> dict[str, np.ndarray]:
    def floats(values: pa.Array) -> np.ndarray:
        return values.cast(pa.float64(), safe=False).to_numpy(False)

    facts = {name: floats(column(rows, name)) for name in ("gamestate_id", "turn", "decision")}
    for side in SIDES:
        facts |= {f"{side}_{name}": floats(column(rows, side, "hero", name)) for name in HERO}
        facts |= {f"{side}_{name}": floats(column(rows, side, "stats", name)) for name in STATS}
    lowest = {name: np.full(len(rows), np.nan) for name in ("cost", "attack", "health", "name_length")}
    counts = ("player_hand_count", "player_played_minions_count", "opponent_played_minions_count")
    for zone, count in enumerate(counts):
        lists = card_list(rows, zone)
        owner, cards = owners(lists), lists.flatten()
        facts[f"{count}_less_list"] = facts[count] - floats(lists.value_lengths())
        health = "hp" if zone == HAND else "hp_current"
        values = [
            *(cards.field(name) for name in ("crystals_cost", "attack", health)),
            pc.binary_length(cards.field("name")),
        ]
        for least, value in zip(lowest.values(), values, strict=True):
            np.fmin.at(least, owner, floats(value))
        if zone == HAND:
            is_known = pc.is_in(cards.field("type"), pa.array(TYPES))
            facts["cards_of_unknown_type"] = np.bincount(owner, ~is_known.to_numpy(False), len(rows))
    return facts | {f"lowest_card_{name}": values for name, values in lowest.items()}
