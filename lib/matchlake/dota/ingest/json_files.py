"""Reads Dota's JSON files, such as API replies and constants files, into records of one match each."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from matchlake.dota.ingest.references import take_references
from matchlake.dota.ingest.step_rows import Row, group_by_match
from matchlake.intake.records import json_line, json_records, records
from matchlake.intake.sources import FileSplit
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused


def read(split: FileSplit, tally: Tally) -> Iterator[pa.Table]:
    """The split's matches. Its heroes, teams and patches go to the tally."""
    references_before = len(tally.references)
    step_rows: list[Row] = []
    for chunk in json_records(split, tally.line_counts):
        yield _match_records(chunk, tally, step_rows)
    if step_rows and not split.is_whole_file:
        raise DataRefused(f"{split.source.name} has one pick a line and is too large to regroup; export it as CSV")
    yield records(split, [json_line(match) for match in group_by_match(step_rows).values()])

    if len(tally.references) > references_before:
        new_references = list(tally.references)[references_before:]
        kinds = sorted({table.removeprefix("dota.") for table, _ in new_references})
        tally.notes.append(f"{split.source.name}: read {len(new_references):,} {' and '.join(kinds)}")


def _match_records(chunk: pa.Table, tally: Tally, step_rows: list[Row]) -> pa.Table:
    """One record for each match in the chunk. Rows of a single pick or ban are added to `step_rows` instead."""
    # For each match: the record that held it, its place within that record, and its own text.
    parents, offsets, texts = [], [], []
    for parent, text in enumerate(chunk["text"].to_pylist()):
        value = _decoded(text)
        for offset, item in enumerate(_unwrap(value)):
            is_changed = item is not value
            if isinstance(item, dict):
                if "hero_id" in item and "is_pick" in item:
                    step_rows.append(item)
                    continue
                if take_references(item, tally):
                    continue
                is_changed |= _drop_personal_data(item)
            parents.append(parent)
            offsets.append(offset)
            texts.append(json_line(item) if is_changed else text)

    matches = chunk.take(pa.array(parents, pa.int64()))
    columns = {name: matches[name] for name in matches.column_names}
    columns["text"] = pa.array(texts, pa.large_binary())
    columns["position"] = matches["position"].to_numpy() + offsets
    return pa.table(columns, chunk.schema)


def _decoded(text: bytes) -> Any:
    """The text's value, or None if it is not JSON. Such a text goes on unchanged, and the parser will say why."""
    try:
        return msgspec.json.decode(text.decode("utf-8-sig"))
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None


def _unwrap(value: Any) -> list[Any]:
    """The items in an API's envelope, or else the value itself."""
    if not isinstance(value, dict) or "match_id" in value:
        return [value]
    if isinstance(value.get("rows"), list):  # OpenDota's Explorer
        return value["rows"]
    if isinstance(value.get("result"), dict):  # Steam's API
        return [value["result"]]
    if value and all(key.isdigit() for key in value):  # The constants file keys its heroes by id.
        return list(value.values())
    return [value]


def _drop_personal_data(match: dict[str, Any]) -> bool:
    """Remove what names the players, so that quarantine never keeps it. True if there was any."""
    players = match.pop("players", None)
    chat = match.pop("chat", None)
    return bool(players or chat)
