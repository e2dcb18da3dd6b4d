"""Drafts, heroes, teams and patches into the lake."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from matchlake.dota.ingest.matches import MATCH_FILES
from matchlake.dota.tables import GAME, HEROES, MATCHES, PATCHES, TEAMS
from matchlake.intake import ledger, reading, storing
from matchlake.intake.sources import Source
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.summary import Summary
from matchlake.lake.tables.schema import Table
from matchlake.quality.suites import Suite


def ingest(lake: Lake, sources: Sequence[Source], dataset: str, suite: Suite) -> Summary:
    """Store the matches, heroes, teams and patches of the files that are new or changed."""
    due = ledger.new_or_changed(lake, GAME, dataset, sources)
    if not due:
        return storing.nothing_new(lake, MATCH_FILES, dataset, len(sources))
    batch = reading.stage(lake, MATCH_FILES, dataset, due, suite)

    def store_the_rest() -> None:
        for table in (HEROES, TEAMS, PATCHES):
            given = {key: row for (name, key), row in batch.tally.references.items() if name == table.name}
            if given:
                _store_references(lake, table, given)
        _name_patches(lake)

    return storing.commit(batch, then=store_the_rest)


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


def _store_references(lake: Lake, table: Table, given: dict[Any, dict[str, Any]]) -> None:
    """Store heroes, teams or patches, by key. A newer value replaces an older one, but a gap replaces nothing."""
    stored = {row[table.key[0]]: row for row in lake.read_records(table)}
    changed = []
    for key, row in given.items():
        values = {name: row[name] for name in table.columns if row.get(name) is not None}
        merged = stored.get(key, dict.fromkeys(table.columns)) | values
        if merged != stored.get(key):
            changed.append(merged)
    lake.writer(table).upsert(changed)


def _name_patches(lake: Lake) -> None:
    """Give a patch to the matches that came with only its id, or only a date."""
    if not lake.count(PATCHES) or lake.count(MATCHES, not_null="patch") == lake.count(MATCHES):
        return
    patches = lake.scan(PATCHES).select("name", F.col("patch_id").alias("id"), F.col("start_time").alias("released"))
    by_id = F.col("patch_id") == F.col("id")
    by_date = F.col("patch_id").isNull() & (F.col("start_time") >= F.col("released"))
    candidates = lake.scan(MATCHES).where("patch IS NULL").join(patches, by_id | by_date, "inner")
    named = candidates.groupBy(*MATCHES.key).agg(F.max_by("name", "released").alias("patch"))
    if not named.isEmpty():
        lake.writer(MATCHES).fill(named, ["patch"])
