"""Drafts, heroes, teams and patches into the lake."""

import hashlib
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.dota.ingest import assembly, matches, patch_dates, references, shapes
from matchlake.dota.tables import GAME, HEROES, MATCHES, PATCHES, TEAMS
from matchlake.intake import ledger, reading, storing
from matchlake.intake.batch import Batch
from matchlake.intake.format import Format, Parser
from matchlake.intake.readers import structured
from matchlake.intake.request import Request
from matchlake.intake.tally import Tally
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.summary import Summary

# Heroes are released with ids a little above the highest so far, and lists of them are soon out of date.
MAX_NEW_HERO_IDS = 20


def ingest(lake: Lake, request: Request) -> Summary:
    """Store the matches, heroes, teams and patches of the files that are new or changed."""
    due = ledger.only_due(lake, GAME, request)
    if not due.sources:
        return storing.nothing_new(lake, MATCH_FILES, request.dataset, len(request.sources))
    batch = reading.stage(lake, MATCH_FILES, due)
    # The staged rows are gone after the commit.
    ids = batch.rows.select("match_id").localCheckpoint() if lake.count(PATCHES) and batch.tally.row_files else None
    return storing.commit(batch, then=partial(_store_references, batch, ids))


def _store_references(batch: Batch, match_ids: DataFrame | None) -> None:
    lake, tally = batch.lake, batch.tally
    changes = {table: references.changes(lake, tally, table) for table in (HEROES, TEAMS, PATCHES)}
    patches = list(references.current(lake, tally, PATCHES).values())
    if match_ids is not None:
        patch_dates.file_matches(lake, batch.stored_rows_nearby().join(match_ids, "match_id", "left_semi"), patches)
    # Before the patches are stored: after that, a run that was killed here could not tell that they had changed.
    if changes[PATCHES]:
        patch_dates.file_matches(lake, patch_dates.not_filed_by_hand(lake), patches)
    for table, rows in changes.items():
        if rows:
            lake.writer(table).upsert(rows)


def _rejecting_unknown_heroes(lake: Lake, tally: Tally) -> Parser | None:
    """Without a list of heroes, no id can be judged."""
    heroes = references.current(lake, tally, HEROES).keys()
    if not heroes:
        return None
    new_ids = range(max(heroes) + 1, max(heroes) + 1 + MAX_NEW_HERO_IDS)
    not_heroes = frozenset(tally.referenced_ids.difference(heroes, new_ids))
    return partial(matches.parse, not_heroes=not_heroes) if not_heroes else None


MATCH_FILES = Format(
    game=GAME,
    table=MATCHES,
    kinds=(*structured.KINDS, "csv"),
    content=("picks_bans",),
    label="radiant_win",
    read=shapes.read,
    parse=matches.parse,
    assemble=assembly.assemble,
    stricter_parser=_rejecting_unknown_heroes,
)


def steps_of(matches: pa.Table) -> pa.Table:
    """The rows of `dota.picks_bans` for these matches, without `dataset`."""
    drafts = matches["picks_bans"].combine_chunks()
    steps = pa.Table.from_struct_array(drafts.flatten())
    return steps.add_column(0, "match_id", matches["match_id"].take(drafts.value_parent_indices()))


def faults_of(matches: pa.Table) -> Iterator[tuple[np.ndarray, str]]:
    """What ingest never stores, and a user's edit may: which matches have each fault, and what it is."""
    drafts = matches["picks_bans"].combine_chunks()
    yield drafts.is_null().to_numpy(zero_copy_only=False), "there is no draft"
    match_index, steps = drafts.value_parent_indices().to_numpy(), drafts.flatten()
    for name, values in zip(steps.type.names, steps.flatten(), strict=True):
        lacks_value = values.is_null().to_numpy(zero_copy_only=False)
        yield np.bincount(match_index[lacks_value], minlength=len(matches)) > 0, f"a step of the draft has no {name}"


def inbox_of(lake: Lake, dataset: str) -> Location:
    """Where the pages fetched for a dataset wait to be ingested."""
    return lake.root / "_fetched" / hashlib.sha256(dataset.encode()).hexdigest()[:16]
