"""A match record: its types, and the facts that the validity suite judges."""

import hashlib
import re
from functools import cache
from typing import Annotated, Any

import msgspec
import pandas as pd
import pyarrow as pa

from matchlake.dota.ingest import forms
from matchlake.dota.tables import GAME, MATCHES
from matchlake.intake import typed
from matchlake.intake.sources import JSON_KINDS
from matchlake.intake.staging import Format, Parsed
from matchlake.quality.rules import READ_ERROR

INPUT = pa.schema([field for field in MATCHES.arrow if field.name not in ("dataset", "source", "position")])
MAX_STEPS = 64
PATCH = re.compile(r"[0-9]+\.[0-9]+[a-z]?")
FACTS = (
    "match_id",
    "game_mode",
    "start_time",
    "steps",
    "radiant_picks",
    "dire_picks",
    "bans",
    "repeated_heroes",
    "repeated_steps",
    "lowest_hero_id",
    "highest_hero_id",
)


class Entry(msgspec.Struct, omit_defaults=True):
    hero_id: Annotated[int, msgspec.Meta(ge=0, lt=10_000)]
    is_pick: bool
    team: Annotated[int, msgspec.Meta(ge=0, le=1)]
    order: int | None = None
    ord: int | None = None
    step: int | None = None

    @property
    def given_order(self) -> int | None:
        return next((order for order in (self.order, self.ord, self.step) if order is not None), None)


def parse(texts: pa.Array) -> Parsed:
    facts: list[dict[str, Any]] = []

    def tidy(text: bytes) -> Any:
        facts.append({})
        match = _decoder()(text)
        facts[-1] = _facts(match)
        return _normalised(match)

    rows, reasons = typed.read_each(texts, INPUT, tidy)
    return Parsed(
        rows, pd.DataFrame(facts, columns=FACTS, dtype=float).assign(**{READ_ERROR: pd.array(reasons, "str")})
    )


MATCH_FILES = Format(GAME, MATCHES, (*JSON_KINDS, "csv"), ("picks_bans",), "radiant_win", forms.read, parse)


def patch_name(patch: str | float) -> str:
    """Versions have two decimals: a spreadsheet's 7.3 was 7.30, and its 7 was 7.00."""
    text = str(patch).strip().replace(",", ".")
    return f"{float(text):.2f}" if re.fullmatch(r"\d(\.\d{1,2})?", text) else text


@cache
def _decoder() -> Any:
    draft = Annotated[list[Entry], msgspec.Meta(max_length=MAX_STEPS)]
    return typed.lenient_decoder(typed.record_type(INPUT, picks_bans=draft, patch=str | int | float))


def _facts(match: Any) -> dict[str, Any]:
    draft = match.picks_bans or []
    heroes = [entry.hero_id for entry in draft]
    orders = [order for entry in draft if (order := entry.given_order) is not None]
    if len(orders) < len(draft):  # Some exports list each team's bans, then its picks: place alone tells nothing.
        raise ValueError("an entry of picks_bans has no order")
    picks = [entry.team for entry in draft if entry.is_pick]
    return {name: getattr(match, name) for name in FACTS[:3]} | {
        "steps": len(draft),
        "radiant_picks": picks.count(0),
        "dire_picks": picks.count(1),
        "bans": len(draft) - len(picks),
        "repeated_heroes": len(heroes) - len(set(heroes)),
        "repeated_steps": len(orders) - len(set(orders)),
        "lowest_hero_id": min(heroes, default=None),
        "highest_hero_id": max(heroes, default=None),
    }


def _normalised(match: Any) -> Any:
    in_order = sorted(match.picks_bans or [], key=lambda entry: entry.given_order or 0)
    match.picks_bans = [
        Entry(entry.hero_id, entry.is_pick, entry.team, step=step) for step, entry in enumerate(in_order)
    ]
    # /matches gives the patch's id, SQL its name; and a CSV has either as text.
    if isinstance(match.patch, int) or re.fullmatch(r"\d{2,3}", str(match.patch)):
        match.patch, match.patch_id = None, min(abs(int(match.patch)), 2**30)
    elif match.patch is not None:
        match.patch = patch_name(match.patch) or None
        if match.patch and not PATCH.fullmatch(match.patch):
            raise ValueError(f"patch {match.patch[:20]!r} is not a version such as 7.35")
    for side in ("radiant_team_id", "dire_team_id"):
        setattr(match, side, getattr(match, side) or None)
    if match.match_id is None:
        match.match_id = -1 - int.from_bytes(hashlib.sha256(msgspec.json.encode(match.picks_bans)).digest()[:6])
    return match
