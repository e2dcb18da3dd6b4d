"""Reads Dota's CSV exports into records of one match each.

A file with a `hero_id` column has one row for each pick or ban. Any other has the details of matches, one a row. The
two kinds are joined on `match_id`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from matchlake.dota.ingest.step_rows import Row, group_by_match
from matchlake.intake.records import json_line, records
from matchlake.intake.sources import FileSplit, Source
from matchlake.intake.spreadsheets import spreadsheet
from matchlake.intake.tally import Tally
from matchlake.lake.errors import DataRefused


@dataclass
class _Details:
    """All that the files of details say about one match, and the last file that had it."""

    file: FileSplit
    row: Row


def read(files: list[FileSplit], tally: Tally) -> Iterator[pa.Table]:
    """The matches of all these files. A match's source is the file that has its draft."""
    drafts_by_file: dict[FileSplit, dict[str, Row]] = {}
    details: dict[str, _Details] = {}
    for file in files:
        cells = _read_cells(file.source)
        rows = _rows(cells)
        if "hero_id" in cells.columns:
            drafts_by_file[file] = group_by_match(rows)
        else:
            _add_details(details, file, rows)
            tally.notes.append(f"{file.source.name}: details of {len(rows):,} matches")
    if not drafts_by_file:
        raise DataRefused(f"{files[0].source.name} has no hero_id column; give the CSV of picks and bans with it")

    ids_with_draft: set[str] = set()
    for file, drafts in drafts_by_file.items():
        ids_with_draft.update(drafts)
        yield _records(file, [_joined(draft, details.get(match_id)) for match_id, draft in drafts.items()])
    # A match without a draft is a record too, so that it is quarantined and not lost.
    for match_id, match in details.items():
        if match_id not in ids_with_draft:
            yield _records(match.file, [match.row])


def _read_cells(source: Source) -> pd.DataFrame:
    """The file's cells, with `match_id` as it was before a spreadsheet formatted it."""
    cells = spreadsheet(source, "match[_ ]id")
    is_scientific = cells.match_id.str.contains(r"\d[eE]\+?\d")
    if is_scientific.any():
        line = is_scientific.idxmax()
        raise DataRefused(
            f"{source.name}, line {line}: a spreadsheet has rounded match_id to "
            f"{cells.match_id[line]}; format that column as whole numbers and save again"
        )
    cells["match_id"] = cells.match_id.str.replace(r"\.0*$", "", regex=True)
    return cells


def _rows(cells: pd.DataFrame) -> list[Row]:
    """Each row's cells that are not empty, and its `line`."""
    names = [*cells.columns, "line"]
    columns = [cells[name].tolist() for name in cells.columns]
    return [
        {name: value for name, value in zip(names, values, strict=True) if value != ""}
        for values in zip(*columns, cells.index, strict=True)
    ]


def _add_details(details: dict[str, _Details], file: FileSplit, rows: list[Row]) -> None:
    for row in rows:
        match_id = row.get("match_id", "")
        details[match_id] = _Details(file, _joined(row, details.get(match_id)))


def _joined(row: Row, details: _Details | None) -> Row:
    """The row, with what it lacks filled in from the details."""
    if details is None:
        return row
    return details.row | row


def _records(file: FileSplit, matches: list[Row]) -> pa.Table:
    lines = [match["line"] for match in matches]
    return records(file, [json_line(match) for match in matches], position=lines, line=lines)
