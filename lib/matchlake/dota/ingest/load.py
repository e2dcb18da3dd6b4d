"""Drafts, public matches, heroes, teams and patches into the lake."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.dota import patch_dates
from matchlake.dota.heroes import Roster
from matchlake.dota.ingest import assembly, matches, public_files, public_matches, references, shapes
from matchlake.dota.patches import Calendar
from matchlake.dota.tables import GAME, HEROES, MATCHES, OWN_NICKNAMES, PATCHES, PUBLIC_MATCHES, TEAMS
from matchlake.intake import ledger, reading, storing
from matchlake.intake.batch import Batch
from matchlake.intake.format import Format, Parser
from matchlake.intake.readers import structured
from matchlake.intake.request import Request
from matchlake.intake.tally import Tally
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.summary import Summary
from matchlake.quality import suites
from matchlake.quality.rules import REJECTED_SHARE


def ingest(lake: Lake, request: Request) -> Summary:
    """Store the drafts, public matches, heroes, teams and patches of the files that are new or changed."""
    due = ledger.only_due(lake, GAME, request)
    if not due.sources:
        return storing.nothing_new(lake, MATCH_FILES, request.dataset, len(request.sources))
    if due.meant_for:
        return _commit(_stage_public(lake, due, Tally()))
    drafts = reading.stage(lake, MATCH_FILES, replace(due, suite=_suite(due, is_public=False)))
    passed_on = drafts.tally.passed_on
    with_public = [source for source in due.sources if not passed_on.isdisjoint(drafts.names_within(source))]
    if not with_public:
        return _commit(drafts)
    with drafts.discarded_on_error():
        public = _stage_public(lake, replace(due, sources=with_public), drafts.tally)
    others = [source for source in due.sources if not passed_on.issuperset(drafts.names_within(source))]
    if not others:
        return _commit(public)
    # An archive may have both kinds, so it must not count as ingested before both are stored.
    of_public: list[Summary] = []
    drafts = replace(drafts, request=replace(drafts.request, sources=others))
    of_drafts = _commit(drafts, then=lambda: of_public.append(_commit(public)))
    return _together(lake, of_drafts, of_public[0], files=len(due.sources))


def _stage_public(lake: Lake, request: Request, of_drafts: Tally) -> Batch:
    """The files that were read for drafts may have brought the lists of heroes and patches."""
    hero_ids = references.hero_ids_by_name(lake, of_drafts)
    calendar = Calendar.of(references.current(lake, of_drafts, PATCHES).values())
    public_format = replace(
        PUBLIC_FILES,
        read=partial(public_files.read, hero_ids),
        parse=partial(public_matches.parse, hero_ids, references.possible_hero_ids(lake, of_drafts), calendar),
    )
    return reading.stage(lake, public_format, replace(request, suite=_suite(request, is_public=True)))


def _suite(request: Request, is_public: bool) -> suites.Suite:
    """A suite is for the kind of match whose facts it names. The other kind gets its built-in one."""
    columns = {rule["kwargs"].get("column") for rule in request.suite["expectations"]}
    if is_public == bool(columns & public_matches.OWN_FACTS):
        return request.suite
    built_in = suites.load("dota_public_validity" if is_public else "dota_validity")
    return built_in if REJECTED_SHARE in columns else suites.without(built_in, REJECTED_SHARE)


def _commit(batch: Batch, then: Callable[[], None] = lambda: None) -> Summary:
    has_drafts = batch.format.table == MATCHES and batch.tally.row_files
    # The staged rows are gone after the commit.
    ids = batch.rows.select("match_id").localCheckpoint() if has_drafts and batch.lake.count(PATCHES) else None

    def last_steps() -> None:
        _store_references(batch, ids)
        then()

    return storing.commit(batch, then=last_steps)


def _together(lake: Lake, of_drafts: Summary, of_public: Summary, files: int) -> Summary:
    counts = {name: count + of_public.details[name] for name, count in of_drafts.details.items()} | {"files": files}
    lake.run.details.update(counts)
    _, *notes = of_drafts.text.splitlines()
    lines = (
        [of_drafts.text, f"public matches in {of_public.text}"]
        if of_drafts.details["records"]
        else [of_public.text, *notes]
    )
    return Summary("\n".join(lines), counts)


def _store_references(batch: Batch, match_ids: DataFrame | None) -> None:
    lake, tally = batch.lake, batch.tally
    changes = {table: references.changes(lake, tally, table) for table in (HEROES, OWN_NICKNAMES, TEAMS, PATCHES)}
    patches = list(references.current(lake, tally, PATCHES).values())
    if match_ids is not None:
        patch_dates.file_matches(lake, batch.stored_rows_nearby().join(match_ids, "match_id", "left_semi"), patches)
    # Before the patches are stored: after that, a run that was killed here could not tell that they had changed.
    if changes[PATCHES]:
        patch_dates.file_matches(lake, patch_dates.not_filed_by_hand(lake), patches)
    for table, rows in changes.items():
        if rows:
            lake.writer(table).upsert(rows)
    if changes[OWN_NICKNAMES] and (names := Roster.of(lake).names).names:
        tally.notes += filter(None, (names.fault_of_own_alias(row["nickname"]) for row in changes[OWN_NICKNAMES]))


def _rejecting_unknown_heroes(lake: Lake, tally: Tally) -> Parser | None:
    """Without a list of heroes, no id can be judged."""
    possible = references.possible_hero_ids(lake, tally)
    not_heroes = frozenset(tally.referenced_ids - possible if possible else ())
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
PUBLIC_FILES = Format(
    game=GAME,
    table=PUBLIC_MATCHES,
    kinds=MATCH_FILES.kinds,
    content=("radiant_team", "dire_team"),
    unordered=("radiant_team", "dire_team"),
    label="radiant_win",
    read=partial(public_files.read, {}),
    parse=partial(public_matches.parse, {}, frozenset(), Calendar.of([])),
    meant_for=PUBLIC_MATCHES.name,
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
