"""Parses a public match into a row of `dota.public_matches`, and into the facts that its validity suite judges."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa

from matchlake.dota.ingest import spellings
from matchlake.dota.ingest.lineup_rows import heroes_in
from matchlake.dota.ingest.matches import MISSPELLINGS, normalise_patch, normalise_start, require_heroes, surrogate_id
from matchlake.dota.names import normalised
from matchlake.dota.patches import Calendar
from matchlake.dota.tables import PUBLIC_MATCHES
from matchlake.intake import decoding
from matchlake.intake.format import Parsed
from matchlake.quality.rules import READ_ERROR

INPUT = pa.schema([field for field in PUBLIC_MATCHES.arrow if field.name not in ("dataset", "source", "position")])
COLUMN_FACTS = ("match_id", "game_mode", "start_time", "duration", "lobby_type", "avg_rank_tier")
LINEUP_FACTS = ("radiant_heroes", "dire_heroes", "repeated_heroes", "lowest_hero_id", "highest_hero_id")
# A suite that names one of these is for public matches.
OWN_FACTS = frozenset({"radiant_heroes", "dire_heroes", "duration", "lobby_type", "avg_rank_tier"})
MAX_LINEUP = 64


def parse(hero_ids: Mapping[str, int], possible_heroes: frozenset[int], calendar: Calendar, texts: pa.Array) -> Parsed:
    """A row and its facts for each record. `hero_ids` are by name. Without `possible_heroes`, any id may be one."""
    facts: list[tuple[float, ...]] = []

    def decode(text: bytes) -> Any:
        facts.append((np.nan,) * len(LINEUP_FACTS))
        match = _decoder()(text)
        match.radiant_team, match.dire_team = _ids(match.radiant_team, hero_ids), _ids(match.dire_team, hero_ids)
        heroes = match.radiant_team + match.dire_team
        if not heroes:
            raise ValueError(
                "it has no line-ups; drafts need a file of their own, and columns named after heroes a list of heroes"
            )
        if possible_heroes and not possible_heroes.issuperset(heroes) and min(heroes) > 0:
            require_heroes(set(heroes) - possible_heroes)
        repeated = len(heroes) - len(set(heroes))
        facts[-1] = (len(match.radiant_team), len(match.dire_team), repeated, min(heroes), max(heroes))
        _normalise(match)
        if match.patch is None and match.start_time is not None:
            match.patch = calendar.patch_at(match.start_time)
        return match

    rows, reasons = decoding.read_each(texts, INPUT, decode)
    columns = dict(zip(LINEUP_FACTS, np.array(facts, float).reshape(-1, len(LINEUP_FACTS)).T, strict=True))
    columns |= {name: rows[name].to_numpy().astype(float) for name in COLUMN_FACTS}
    return Parsed(rows, columns | {READ_ERROR: reasons})


@cache
def _decoder() -> Callable[[bytes], Any]:
    hero = Annotated[int, msgspec.Meta(ge=0, lt=10_000)] | str
    lineup = Annotated[list[hero], msgspec.Meta(max_length=MAX_LINEUP)] | str  # type: ignore[valid-type]
    types = {"radiant_team": lineup, "dire_team": lineup, "patch": str | int | float}
    fields = INPUT.append(pa.field("winner", pa.string()))
    return decoding.lenient_decoder(
        decoding.record_type(fields, avg_rank_tier=Annotated[float, msgspec.Meta(ge=0, le=1000)], **types)
    )


def _ids(lineup: list[int | str] | str | None, hero_ids: Mapping[str, int]) -> list[int]:
    ids = []
    for hero in heroes_in(lineup):
        found = hero if type(hero) is int else hero_ids.get(normalised(hero), spellings.number(hero))
        if not isinstance(found, int) or abs(found) >= 10_000:
            raise ValueError(MISSPELLINGS["hero_id"].format(repr(str(hero)[:40])))
        ids.append(found)
    return ids


def _normalise(match: Any) -> None:
    """Bring a decoded match to the table's conventions, in place."""
    if match.winner is not None and match.radiant_win is None:
        if match.winner.lower() not in spellings.SIDES:
            raise ValueError(f"winner is {match.winner[:20]!r}; write radiant or dire, or name the column radiant_win")
        match.radiant_win = match.winner.lower() == "radiant"
    match.winner = None
    normalise_start(match)
    # A mean may come with decimals. Sources write an unknown rank as 0.
    match.avg_rank_tier = round(match.avg_rank_tier or 0) or None
    normalise_patch(match)
    if match.match_id is None:
        match.match_id = surrogate_id([sorted(match.radiant_team), sorted(match.dire_team), match.start_time], 7)
