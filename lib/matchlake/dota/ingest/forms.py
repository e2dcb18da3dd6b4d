"""The shapes that Dota data comes in: API replies, constants files and CSV exports, reduced to one match a record."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import msgspec
import pyarrow as pa

from matchlake.dota.tables import HEROES, PATCHES, TEAMS
from matchlake.intake.records import json_records, records
from matchlake.intake.sources import Piece
from matchlake.intake.spreadsheets import spreadsheet
from matchlake.intake.staging import Tally
from matchlake.lake.errors import DataRefused

ENTRY_COLUMNS = ("hero_id", "is_pick", "team", "order", "ord", "step")
Id = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
TeamId = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Hero(msgspec.Struct):
    id: Id
    localized_name: str
    roles: list[str] | None = None
    primary_attr: str | None = None
    attack_type: str | None = None


class Patch(msgspec.Struct):
    id: Id
    name: str
    date: datetime


class Team(msgspec.Struct):
    team_id: TeamId
    name: str | None
    tag: str | None = None


def read(pieces: list[Piece], tally: Tally) -> Iterator[pa.Table]:
    """Matches go on as records; heroes, teams and patches go to the tally."""
    if pieces[0].source.kind == "csv":
        yield from _from_spreadsheets(pieces, tally)
        return
    for piece in pieces:
        before = len(tally.references)
        loose_entries: list[dict[str, Any]] = []
        for chunk in json_records(piece, tally.line_counts):
            yield _matches_in(chunk, tally, loose_entries)
        if loose_entries and piece.end != float("inf"):
            raise DataRefused(f"{piece.source.name} has one pick a line and is too large to regroup; export it as CSV")
        yield records(piece, [_line(match) for match in _drafts_of(loose_entries).values()])
        if len(tally.references) > before:
            kinds = sorted({table.split(".")[1] for table, _ in list(tally.references)[before:]})
            tally.notes.append(f"{piece.source.name}: read {len(tally.references) - before:,} {' and '.join(kinds)}")


def _matches_in(chunk: pa.Table, tally: Tally, loose_entries: list[dict[str, Any]]) -> pa.Table:
    origins, offsets, texts = [], [], []
    for origin, text in enumerate(chunk["text"].to_pylist()):
        try:
            value = msgspec.json.decode(text.decode("utf-8-sig"))
        except (ValueError, RecursionError, msgspec.MsgspecError):
            value = None  # The parser will say why.
        for offset, item in enumerate(_unwrap(value)):
            if isinstance(item, dict) and "hero_id" in item and "is_pick" in item:
                loose_entries.append(item)
            elif not _take_reference(item, tally):
                origins.append(origin)
                offsets.append(offset)
                # These name the players, and would otherwise be kept with a match that is quarantined.
                personal = [item.pop(key, None) for key in ("players", "chat")] if isinstance(item, dict) else []
                texts.append(text if item is value and not any(personal) else _line(item))
    matches = chunk.take(pa.array(origins, pa.int64()))
    replaced = {"text": pa.array(texts, pa.large_binary()), "position": matches["position"].to_numpy() + offsets}
    return pa.table({name: replaced.get(name, matches[name]) for name in matches.column_names}, chunk.schema)


def _unwrap(value: Any) -> list[Any]:
    """Explorer wraps its rows, Steam its match, and the constants file keys its heroes by id."""
    if not isinstance(value, dict) or "match_id" in value:
        return [value]
    if isinstance(value.get("rows"), list):
        return value["rows"]
    if isinstance(value.get("result"), dict):
        return [value["result"]]
    return list(value.values()) if value and all(key.isdigit() for key in value) else [value]


def _take_reference(item: Any, tally: Tally) -> bool:
    """Note the hero, patch or teams that the item describes. True if there is nothing more to it."""
    if not isinstance(item, dict):
        return False
    with contextlib.suppress(msgspec.ValidationError):
        if "localized_name" in item:
            hero = msgspec.convert(item, Hero, strict=False)
            hero.roles = hero.roles and [role.strip().capitalize() for role in hero.roles]
            row = msgspec.structs.asdict(hero) | {"hero_id": hero.id, "name": hero.localized_name}
            tally.references[HEROES.name, hero.id] = row
            return True
        if "date" in item and "match_id" not in item:
            patch = msgspec.convert(item, Patch, strict=False)
            row = {"patch_id": patch.id, "name": patch.name, "start_time": int(patch.date.timestamp())}
            tally.references[PATCHES.name, patch.id] = row
            return True
        if "team_id" in item and "match_id" not in item:
            _take_team(item, tally)
            return True
        for side in ("radiant", "dire"):
            if item.get(f"{side}_team_id") and item.get(f"{side}_name"):
                _take_team({"team_id": item[f"{side}_team_id"], "name": item[f"{side}_name"]}, tally)
    # A /proMatches page lists matches and names their teams, but never has a draft.
    if "league_name" in item and "picks_bans" not in item:
        note = "a match listing has no drafts, so only its teams were read; `matchlake dota fetch` gets the drafts"
        tally.notes += [note] * (note not in tally.notes)
        return True
    return False


def _take_team(item: dict[str, Any], tally: Tally) -> None:
    team = msgspec.convert(item, Team, strict=False)
    tally.references[TEAMS.name, team.team_id] = msgspec.structs.asdict(team)


def _from_spreadsheets(pieces: list[Piece], tally: Tally) -> Iterator[pa.Table]:
    """Join files of picks and bans with files of matches. A match is credited to the file that has its draft."""
    details: dict[str, tuple[Piece, int, dict[str, Any]]] = {}
    drafts: dict[Piece, dict[str, dict[str, Any]]] = {}
    for piece in pieces:
        cells = spreadsheet(piece.source, "match[_ ]id")
        if (is_rounded := cells.match_id.str.contains(r"\d[eE]\+?\d")).any():
            raise DataRefused(
                f"{piece.source.name}, line {is_rounded.idxmax()}: a spreadsheet has rounded match_id to "
                f"{cells.match_id[is_rounded.idxmax()]}; format that column as whole numbers and save again"
            )
        cells["match_id"] = cells.match_id.str.replace(r"\.0*$", "", regex=True)
        names = [*cells.columns, "line"]
        values = zip(*(cells[name].tolist() for name in cells.columns), cells.index, strict=True)
        rows = [{name: cell for name, cell in zip(names, row, strict=True) if cell != ""} for row in values]
        if "hero_id" in cells.columns:
            drafts[piece] = _drafts_of(rows)
        else:
            for row in rows:
                key = row.get("match_id", "")
                details[key] = piece, row["line"], (details[key][2] if key in details else {}) | row
            tally.notes.append(f"{piece.source.name}: details of {len(rows):,} matches")
    if not drafts:
        raise DataRefused(f"{pieces[0].source.name} has no hero_id column; give the CSV of picks and bans with it")
    for piece, matches in drafts.items():
        lines = [match["line"] for match in matches.values()]
        texts = [_line((details[key][2] if key in details else {}) | match) for key, match in matches.items()]
        yield records(piece, texts, position=lines, line=lines)
    drafted = set().union(*drafts.values())
    for piece, line, row in (found for key, found in details.items() if key not in drafted):
        yield records(piece, [_line(row)], position=[line], line=[line])


def _drafts_of(entries: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Rows of one pick or ban each, as matches. An entry that is repeated exactly counts once."""
    by_match = defaultdict(list)
    for entry in entries:
        by_match[str(entry.get("match_id", ""))].append(entry)
    matches = {}
    for key, rows in by_match.items():
        steps = {
            repr(step): step for step in ({name: row[name] for name in ENTRY_COLUMNS if name in row} for row in rows)
        }
        shared = {name: value for row in rows[::-1] for name, value in row.items() if name not in ENTRY_COLUMNS}
        matches[key] = shared | {"picks_bans": list(steps.values())}
    return matches


def _line(value: Any) -> bytes:
    return msgspec.json.encode(value) + b"\n"
