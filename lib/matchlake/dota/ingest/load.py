"""Drafts, heroes, teams and patches into the lake."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from matchlake.dota.heroes import copy_of
from matchlake.dota.ingest.matches import MATCH_FILES
from matchlake.dota.tables import GAME, HEROES, MATCHES, PATCHES, PICKS_BANS, TEAMS
from matchlake.intake import ledger, storing
from matchlake.intake import reading as intake
from matchlake.intake.sources import Source
from matchlake.lake.derived import Derivation
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def steps_of(matches: pa.Table) -> pa.Table:
    drafts = matches["picks_bans"].combine_chunks()
    steps = pa.Table.from_struct_array(drafts.flatten())
    return steps.add_column(0, "match_id", matches["match_id"].take(drafts.value_parent_indices()))


STEPS = Derivation(MATCHES, PICKS_BANS, steps_of, representative="step = 0")


def ingest(lake: Lake, sources: Sequence[Source], dataset: str, suite: suites.Suite) -> Summary:
    due = ledger.changed(lake, GAME, dataset, sources)
    if not due:
        STEPS.refresh(lake)
        return ledger.nothing_new(lake, dataset, len(sources))
    batch = intake.stage(lake, MATCH_FILES, STEPS, dataset, due, suite)
    _store_references(lake, batch.tally.references)
    return storing.commit(batch, complete=lambda: _name_patches(lake))


def _store_references(lake: Lake, references: dict[tuple[str, Any], dict[str, Any]]) -> None:
    """A newer value replaces an older one, but a gap replaces nothing."""
    for table in (HEROES, TEAMS, PATCHES):
        given = {key: row for (name, key), row in references.items() if name == table.name}
        if not given:
            continue
        old = {row[table.key[0]]: row for row in lake.rows(table).to_pylist()}
        blank = dict.fromkeys(table.columns)
        new = {
            key: old.get(key, blank) | {name: row[name] for name in table.columns if row.get(name) is not None}
            for key, row in given.items()
        }
        lake.upsert(table, [row for key, row in new.items() if row != old.get(key)])
        copy_of(lake, table).write(json.dumps(list((old | new).values())).encode())


def _name_patches(lake: Lake) -> None:
    """Give a patch to the matches that came with only its id, or only a date."""
    if min(lake.version(PATCHES), lake.version(MATCHES)) < 0:
        return
    patches = lake.read(PATCHES).select("name", F.col("patch_id").alias("id"), F.col("start_time").alias("released"))
    by_date = F.col("patch_id").isNull() & (F.col("start_time") >= F.col("released"))
    unnamed = (
        lake.read(MATCHES).where("patch IS NULL").join(patches, (F.col("patch_id") == F.col("id")) | by_date, "inner")
    )
    named = unnamed.groupBy(*MATCHES.key).agg(F.max_by("name", "released").alias("patch"))
    if not named.isEmpty():
        lake.merge(MATCHES, named).whenMatchedUpdate(set={"patch": "new.patch"}).execute()
