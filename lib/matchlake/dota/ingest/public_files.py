"""Files of public matches: telling one from a file of drafts, and reading it."""

import contextlib
import re
from collections.abc import Iterator, Mapping

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from matchlake.dota.ingest import any_files, lineup_rows, spellings
from matchlake.dota.ingest.any_files import TABLE_KINDS
from matchlake.dota.ingest.lineup_rows import LIST_KEYS, TEAM_KEYS
from matchlake.dota.ingest.references import take_references
from matchlake.dota.ingest.spellings import Row
from matchlake.dota.names import normalised
from matchlake.intake.files import streams
from matchlake.intake.files.sources import MIB, FileSplit, Source
from matchlake.intake.readers import structured
from matchlake.intake.readers.columnar import Wanted
from matchlake.intake.readers.spreadsheets import spreadsheet
from matchlake.intake.records import json_line, with_partition
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused

RECORD_KEYS = frozenset({"match_id", "radiant_team", "localized_name"})
# A table of line-ups has one of these; and a CSV file of them, else a result or an id.
COLUMNS = frozenset({*(radiant for radiant, _ in LIST_KEYS), "radiant_1", "radiant_hero_1", "r1_hero", "hero_1"})
HEADER_NAMES = COLUMNS | {"match_id", "radiant_win", "winner"}
# In a reply of /matches, `radiant_team` is an object about the team.
LINEUP_IN_JSON = re.compile(rb'"radiant_team"\s*:\s*(\[|"[\[{]?\d+\s*,)')
DRAFT_IN_JSON = re.compile(rb'"picks_bans"\s*:\s*\[\s*\{')
ROWS_LOOKED_AT = 20
DETAILS = ("avg_rank_tier", "num_rank_tier", "lobby_type")
# Spreadsheets often have these by name.
CODES = {
    "game_mode": {
        "allpick": 22,
        "rankedallpick": 22,
        "alldraft": 22,
        "turbo": 23,
        "captainsmode": 2,
        "randomdraft": 3,
        "singledraft": 4,
        "allrandom": 5,
        "captainsdraft": 16,
        "abilitydraft": 18,
    },
    "lobby_type": {"normal": 0, "unranked": 0, "ranked": 7},
}


def is_public(source: Source) -> bool:
    """Whether most of the file's first records have line-ups and no draft."""
    if source.kind in TABLE_KINDS:
        with contextlib.suppress(DataRefused):  # The reader of drafts will say what is wrong with it.
            rows = _first_rows(source)
            return 2 * sum(map(lineup_rows.has_lineups, rows)) >= max(len(rows), 1)
    elif source.kind != "records":
        # A match with a draft may list its line-ups too.
        start = streams.head(source, MIB)
        return len(LINEUP_IN_JSON.findall(start)) > 2 * len(DRAFT_IN_JSON.findall(start))
    return False


def read(hero_ids: Mapping[str, int], split: FileSplit, tally: Tally) -> Iterator[pa.Table]:
    """Records in the shape of /publicMatches. `hero_ids` are by name, for columns that are named after heroes."""
    source = split.source
    if source.kind != "records" and not is_public(source):  # Another file of the same archive.
        tally.passed_on.add(source.name)
        return
    chunks = any_files.read(split, RECORD_KEYS, COLUMNS, HEADER_NAMES, tally)
    for chunk in with_partition(chunks, source, {"patch", "game_mode", *DETAILS}):
        if source.kind in TABLE_KINDS:
            texts = [json_line(_as_match(msgspec.json.decode(text), hero_ids)) for text in chunk["text"].to_pylist()]
            yield chunk.set_column(chunk.column_names.index("text"), "text", pa.array(texts, pa.large_binary()))
        else:
            yield _without_references(chunk, tally)


def _first_rows(source: Source) -> list[Row]:
    if source.kind == "csv":
        cells = spreadsheet(source, HEADER_NAMES, only_start=True)
        return [] if cells is None else cells.to_dict("records")
    for chunk in structured.read(FileSplit(source), RECORD_KEYS, Wanted(COLUMNS), Tally()):
        return [msgspec.json.decode(text) for text in chunk["text"][:ROWS_LOOKED_AT].to_pylist()]
    return []


def _as_match(row: Row, hero_ids: Mapping[str, int]) -> Row:
    match = spellings.details(row) | {name: row[name] for name in DETAILS if row.get(name) is not None}
    for name, codes in CODES.items():
        if isinstance(match.get(name), str):
            match[name] = codes.get(normalised(match[name]), match[name])
    # Beside columns of 1 and -1, the result is often written that way too.
    if "radiant_win" in row and spellings.number(row["radiant_win"]) == -1:
        match["radiant_win"] = False
    elif "radiant_win" not in match and row.get("winner") is not None:
        match["winner"] = str(row["winner"])  # It names no side, so the parser rejects it.
    return match | dict(zip(TEAM_KEYS, lineup_rows.lineups(row, hero_ids), strict=True))


def _without_references(chunk: pa.Table, tally: Tally) -> pa.Table:
    """Heroes and patches may stand in the same file. Matches come by the million, so they are not decoded here."""
    is_match = pc.match_substring(chunk["text"], '"radiant_team"').to_numpy()
    for index in (~is_match).nonzero()[0]:
        try:
            is_match[index] = not take_references(msgspec.json.decode(chunk["text"][index].as_py(), type=dict), tally)
        except (msgspec.MsgspecError, ValueError, RecursionError):  # The parser will say what is wrong.
            is_match[index] = True
    return chunk if is_match.all() else chunk.filter(is_match)
