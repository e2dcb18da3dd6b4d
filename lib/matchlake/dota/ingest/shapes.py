"""Tells what each record of a Dota file is, and gives the matches in OpenDota's shape.

Heroes, teams and patches go to the tally. Single steps, details without a draft, and drafts that name their heroes go
on as parts, since what completes them may be in another file; `assembly` takes them from there.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import pyarrow as pa

from matchlake.dota.ingest import any_files, public_files, spellings, wide_rows
from matchlake.dota.ingest.any_files import TABLE_KINDS
from matchlake.dota.ingest.references import take_references
from matchlake.dota.ingest.spellings import HERO_KEYS, Row
from matchlake.intake.decoding import explain, without_nan
from matchlake.intake.files.sources import FileSplit, Source
from matchlake.intake.readers import json_documents
from matchlake.intake.records import json_line, with_partition
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused

RECORD_KEYS = frozenset({"match_id", "picks_bans", "radiant_win", "localized_name"})
# A table of matches or steps, heroes, teams or patches has one of these.
COLUMNS = frozenset({"match_id", "picks_bans", "hero_id", "localized_name", "team_id", "date", "nickname"})
PLAYER_KEYS = frozenset({*HERO_KEYS, "player_slot"})
REFERENCE_KEYS = ({"localized_name"}, {"id", "name", "date"}, {"team_id", "name"}, {"nickname", "hero"})
ABOUT_PLAYERS = "its rows are about players or heroes, with no order in a draft"
OTHER_COLUMNS = "its columns are not those of drafts or matches"
AMONG_DRAFTS = "it is a public match among drafts; give public matches a file of their own"
LISTING_NOTE = "a match listing has no drafts, so it only adds teams and details; `matchlake dota fetch` gets drafts"


def read(split: FileSplit, tally: Tally) -> Iterator[pa.Table]:
    source, references_before = split.source, len(tally.references)
    if public_files.is_public(source):
        tally.passed_on.add(source.name)
        return
    chunks = any_files.read(split, RECORD_KEYS, COLUMNS, COLUMNS, tally)
    try:
        for chunk in with_partition(chunks, source, {*spellings.DETAILS, "is_pick", "team"}):
            yield _Sorter(source, tally).sort(chunk)
    except wide_rows.UnclearColumns as error:
        raise DataRefused(
            f"{source.name} has a column for each pick and ban, but does not say {error}; name the columns by the "
            "draft's steps, like step_1_hero, step_1_team and step_1_is_pick, or write one step a row"
        ) from error

    if len(tally.references) > references_before:
        new_references = list(tally.references)[references_before:]
        kinds = sorted({table.removeprefix("dota.") for table, _ in new_references})
        tally.notes.append(f"{source.name}: read {len(new_references):,} {' and '.join(kinds)}")


@dataclass
class _Match:
    """A match, or a part of one, and where in its chunk it begins."""

    row_index: int
    # Its place within that row, if the row is an API's reply.
    offset: int
    record: Row | bytes
    part_of: str | None = None


@dataclass
class _Sorter:
    """Sorts one chunk's records."""

    source: Source
    tally: Tally
    matches: list[_Match] = field(default_factory=list)
    # Why a record is rejected, by its place in `matches`.
    reasons: dict[int, str] = field(default_factory=dict)
    # The drafts that single steps have been gathered into, by match id.
    gathered: dict[str, Row] = field(default_factory=dict)

    def sort(self, chunk: pa.Table) -> pa.Table:
        for row_index, row_text in enumerate(chunk["text"].to_pylist()):
            for offset, (text, item) in enumerate(self._items(row_text)):
                record, part_of = self._record(item, text) if isinstance(item, dict) else (text, None)
                if record is not None:
                    self.matches.append(_Match(row_index, offset, record, part_of))
        self._note_first_order()

        rows = chunk.take(pa.array([match.row_index for match in self.matches], pa.int64()))
        records = [match.record for match in self.matches]
        columns = {name: rows[name] for name in rows.column_names} | {
            "text": [record if isinstance(record, bytes) else json_line(record) for record in records],
            "position": rows["position"].to_numpy() + [match.offset for match in self.matches],
            "reason": [self.reasons.get(index, reason) for index, reason in enumerate(rows["reason"].to_pylist())],
            "part_of": [match.part_of for match in self.matches],
        }
        return pa.table(columns, chunk.schema) if self.matches else rows

    def _items(self, text: bytes) -> list[tuple[bytes, Any]]:
        """The text and value of the record; or of each one in it, if it is an API's reply."""
        value = _decoded(text)
        if not isinstance(value, dict) or RECORD_KEYS & value.keys() or self.source.kind in TABLE_KINDS:
            return [(text, value)]
        if not any(isinstance(member, list | dict) for member in value.values()):
            return [(text, value)]
        inner_texts = json_documents.texts(self.source, text.decode("utf-8-sig").encode(), RECORD_KEYS)
        return [(inner, _decoded(inner)) for inner in inner_texts]

    def _record(self, item: Row, text: bytes) -> tuple[Row | bytes | None, str | None]:
        """The record to pass on, if any, and what it is a part of."""
        is_table = self.source.kind in TABLE_KINDS
        if "picks_bans" not in item and spellings.is_step(item):
            return self._gather(item)
        if "account_id" in item and "picks_bans" not in item:
            self.tally.left_out[self.source.name] = ABOUT_PLAYERS
            return None, None
        try:
            if take_references(item, self.tally):
                return None, None
        except msgspec.ValidationError as error:
            if is_table and not any(item.keys() >= keys for keys in REFERENCE_KEYS):
                self.tally.left_out[self.source.name] = OTHER_COLUMNS
                return None, None
            self.reasons[len(self.matches)] = f"not a valid hero, nickname, patch or team: {explain(error)}"
            return text, None
        if isinstance(item.get("radiant_team"), list) and not item.get("picks_bans"):
            self.reasons[len(self.matches)] = AMONG_DRAFTS
            return _without_personal_data(item), None
        if "picks_bans" in item and not is_table:
            return _with_draft(item, text)

        # A table's other columns may name the players, which quarantine must not keep.
        details = spellings.details(item)
        if (draft := item.get("picks_bans") or wide_rows.draft_of(item)) is not None:
            return _with_draft(details | {"picks_bans": draft}, None)
        if PLAYER_KEYS & item.keys():
            self.tally.left_out[self.source.name] = ABOUT_PLAYERS
        elif is_table and ("match_id" not in item or len(item.keys() & {*spellings.DETAILS, "winner"}) < 2):
            self.tally.left_out[self.source.name] = OTHER_COLUMNS
        elif "league_name" in item and not is_table:  # A /proMatches page.
            if LISTING_NOTE not in self.tally.notes:
                self.tally.notes.append(LISTING_NOTE)
            return details | {"is_listing": True}, _key(item)
        elif "match_id" in details:
            return details, _key(item)
        else:
            return details if is_table else _without_personal_data(item), None
        return None, None

    def _gather(self, row: Row) -> tuple[Row | None, str | None]:
        key, step, details = _key(row), spellings.step(row), spellings.details(row)
        if key not in self.gathered:
            self.gathered[key] = details | {"picks_bans": [step]}
            return self.gathered[key], key
        self.gathered[key]["picks_bans"].append(step)
        spellings.add_details(self.gathered[key], details)
        return None, None

    def _note_first_order(self) -> None:
        """Orders start at 0 or 1. A draft at the edge of a page that starts later than the others has lost steps."""
        drafts = list(self.gathered.values())
        has_step_0 = [any(step.get("order") == 0 for step in draft["picks_bans"]) for draft in drafts]
        for index, draft in enumerate(drafts):
            is_at_edge = index in (0, len(drafts) - 1)
            draft["first_order"] = 0 if has_step_0[index] or (is_at_edge and any(has_step_0)) else 1


def _with_draft(match: Row, text: bytes | None) -> tuple[Row | bytes, str | None]:
    """A whole match. Nearly always its text can go on as it is."""
    draft = match["picks_bans"]
    if isinstance(draft, str):
        draft, text = spellings.draft_in_text(draft), None
    is_usual = not isinstance(draft, list) or all(map(spellings.is_usual, draft))
    is_untouched = is_usual and "players" not in match and "chat" not in match
    if text and is_untouched and not any(isinstance(match.get(name), str) for name in ("radiant_win", "start_time")):
        return text, None
    if not is_usual:
        draft = [spellings.step(step) if isinstance(step, dict) else step for step in draft]
    record = _without_personal_data(match) | spellings.details(match) | {"picks_bans": draft}
    has_names = not is_usual and any(isinstance(step, dict) and isinstance(step.get("hero_id"), str) for step in draft)
    return record, uuid.uuid4().hex if has_names else None


def _key(row: Row) -> str:
    return str(spellings.number(row.get("match_id")))


def _decoded(text: bytes) -> Any:
    """The text's value, or None if it is not JSON. Such a text goes on unchanged, and the parser will say why."""
    try:
        return msgspec.json.decode(without_nan(text).decode("utf-8-sig"))
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None


def _without_personal_data(match: Row) -> Row:
    """So that quarantine never keeps what names the players."""
    return {name: value for name, value in match.items() if name not in ("players", "chat")}
