"""Parses a match record into a row of `dota.matches`, and into the facts that the validity suite judges."""

import hashlib
import re
from collections.abc import Callable, Set
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa

from matchlake.dota.model.drafts import DIRE, RADIANT
from matchlake.dota.patches import PATCH, patch_name
from matchlake.dota.tables import MATCHES
from matchlake.intake import decoding
from matchlake.intake.format import Parsed
from matchlake.quality.rules import READ_ERROR

INPUT = pa.schema([field for field in MATCHES.arrow if field.name not in ("dataset", "source", "position")])
MAX_STEPS = 64
MAX_PATCH_ID = 2**30
# The years 2001 to 2286, as pandas writes them.
MILLISECOND_TIMES = range(10**12, 10**13)
MISSPELLINGS = {
    "hero_id": "no hero is named {}; correct it, or ingest a list of heroes that has it",
    "team": "team is {}; write radiant or dire, or 0 or 1",
    "is_pick": "is_pick is {}; write pick or ban, or true or false",
}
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


class Step(msgspec.Struct, omit_defaults=True):
    """One pick or ban."""

    hero_id: Annotated[int, msgspec.Meta(ge=0, lt=10_000)]
    is_pick: bool
    team: Annotated[int, msgspec.Meta(ge=0, le=1)]
    # Sources have three names for its place in the draft. The table's is `step`.
    order: int | None = None
    ord: int | None = None
    step: int | None = None

    @property
    def given_order(self) -> int | None:
        if self.order is not None:
            return self.order
        if self.ord is not None:
            return self.ord
        return self.step


def parse(texts: pa.Array, not_heroes: Set[int] = frozenset()) -> Parsed:
    """A row and its facts for each record. A match with any of these ids is rejected."""
    facts: list[dict[str, Any]] = []
    hero_ids: set[int] = set()

    def decode(text: bytes) -> Any:
        facts.append({})  # A record that cannot be decoded still has a row of facts, all null.
        try:
            match = _decoder()(text)
        except msgspec.ValidationError as error:
            raise ValueError(_misspelling(text) or decoding.explain(error)) from error
        if match.match_id is None and not match.picks_bans:
            raise ValueError("it has neither a match_id nor a draft")
        normalise_start(match)
        heroes = {step.hero_id for step in match.picks_bans or []}
        hero_ids.update(heroes)
        require_heroes(unknown=heroes & not_heroes)
        facts[-1] = _facts(match)
        _normalise(match)
        return match

    rows, reasons = decoding.read_each(texts, INPUT, decode)
    columns = {name: np.array([of_match.get(name) for of_match in facts], float) for name in FACTS}
    return Parsed(rows, columns | {READ_ERROR: reasons}, hero_ids)


def normalise_start(match: Any) -> None:
    if match.start_time is not None and match.start_time in MILLISECOND_TIMES:
        match.start_time //= 1000


def require_heroes(unknown: Set[int]) -> None:
    if unknown:
        raise ValueError(f"hero_id {min(unknown)} is not in dota.heroes; if it is a new hero, ingest a newer list")


@cache
def _decoder() -> Callable[[bytes], Any]:
    draft = Annotated[list[Step], msgspec.Meta(max_length=MAX_STEPS)]
    # A draft that came one step a row says which order its source starts at.
    fields = INPUT.append(pa.field("first_order", pa.int32()))
    return decoding.lenient_decoder(decoding.record_type(fields, picks_bans=draft, patch=str | int | float))


def _misspelling(text: bytes) -> str | None:
    """Why a record does not fit, if the cause is a word that `spellings` or `assembly` could make nothing of."""
    try:
        match = msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError:
        return None
    if isinstance(match.get("radiant_win"), list):
        return "the files disagree on radiant_win"
    draft = match.get("picks_bans")
    for step in draft if isinstance(draft, list) else []:
        for name, fault in MISSPELLINGS.items():
            if isinstance(step, dict) and isinstance(step.get(name), str):
                return fault.format(repr(step[name][:40]))
    return None


def lacks_steps(orders: Set[int], first_order: int) -> bool:
    """Whether a draft that came one step a row starts late, or has a gap. A skipped ban leaves none."""
    return bool(orders) and (min(orders) > first_order or max(orders) - min(orders) >= len(orders))


def _facts(match: Any) -> dict[str, Any]:
    draft = match.picks_bans or []
    orders = [order for step in draft if (order := step.given_order) is not None]
    if len(orders) < len(draft):  # Some exports list each team's bans, then its picks: place alone tells nothing.
        raise ValueError("an entry of picks_bans has no order")
    if match.first_order is not None and lacks_steps(set(orders), match.first_order):
        raise ValueError("some of the draft's steps are missing; give the page or the file that has them too")
    heroes = [step.hero_id for step in draft]
    picking_sides = [step.team for step in draft if step.is_pick]
    return {
        "match_id": match.match_id,
        "game_mode": match.game_mode,
        "start_time": match.start_time,
        "steps": len(draft),
        "radiant_picks": picking_sides.count(RADIANT),
        "dire_picks": picking_sides.count(DIRE),
        "bans": len(draft) - len(picking_sides),
        "repeated_heroes": len(heroes) - len(set(heroes)),
        "repeated_steps": len(orders) - len(set(orders)),
        "lowest_hero_id": min(heroes, default=None),
        "highest_hero_id": max(heroes, default=None),
    }


def _normalise(match: Any) -> None:
    """Bring a decoded match to the table's conventions, in place."""
    in_order = sorted(match.picks_bans or [], key=lambda step: step.given_order or 0)
    match.picks_bans = [Step(step.hero_id, step.is_pick, step.team, step=index) for index, step in enumerate(in_order)]
    match.first_order = None
    normalise_patch(match)
    # Sources write an unknown team as 0.
    match.radiant_team_id = match.radiant_team_id or None
    match.dire_team_id = match.dire_team_id or None
    if match.match_id is None:
        match.match_id = surrogate_id(match.picks_bans, 6)


def normalise_patch(match: Any) -> None:
    """/matches gives the patch's id, SQL its name, and a CSV has either as text. Each goes to its own column."""
    if match.patch is None:
        return
    is_id = isinstance(match.patch, int) or re.fullmatch(r"\d{2,3}", str(match.patch)) is not None
    if is_id:
        match.patch_id = min(abs(int(match.patch)), MAX_PATCH_ID)
        match.patch = None
        return
    name = patch_name(match.patch)
    if name and not PATCH.fullmatch(name):
        raise ValueError(f"patch {name[:20]!r} is not a version such as 7.35")
    match.patch = name or None


def surrogate_id(content: Any, size: int) -> int:
    """An id for a match that has none: so many bytes of a hash, and negative so that no real match has it."""
    digest = hashlib.sha256(msgspec.json.encode(content)).digest()
    return -1 - int.from_bytes(digest[:size])
