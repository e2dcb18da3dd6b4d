"""Brings an older lake to the current format. Each step may be run twice, since a job may be killed within it."""

import logging
from collections.abc import Callable

from matchlake.lake.derived.changes import changes_since
from matchlake.lake.folder import FORMAT_VERSION
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.tables.schema import catalog
from matchlake.lake.tables.version import NO_VERSION

log = logging.getLogger(__name__)


def _forget_doubtful_notes(lake: Lake) -> None:
    """Format 1 kept JSON copies of small tables, and took a derived table for right whenever its keys were.

    That holds if jobs alone have appended to it and its source. Otherwise its note goes, so that it is compared with
    its source, row by row, when it is next used.
    """
    trusted = []
    for derivation in lake.derivations:
        tables = (derivation.source, derivation.target)
        if not any(changes_since(lake.open(table), NO_VERSION).edits for table in tables):
            trusted.append(derivation.target.name)
    for name in catalog():
        if name not in trusted:
            (lake.notes / f"{name}.json").delete()


def _mark_judged_models(lake: Lake) -> None:
    """Up to format 3, one note for a whole game named its last judged challenger. Now each model has its verdict."""
    for game in registry.games(lake):
        note = lake.notes / f"pipeline.{game}.json"
        last_judged = note.read_note().get("judged", "")
        for model in registry.newest_first(lake, game):
            if model.pipeline and model.id <= last_judged:
                (model.folder / registry.VERDICT).write_note({"outcome": "judged"})
        note.delete()


# By the format that each step starts from. A format that only gained columns or tables needs none.
STEPS: dict[int, Callable[[Lake], None]] = {1: _forget_doubtful_notes, 3: _mark_judged_models}


def migrate(lake: Lake) -> None:
    """Call it with the lock held, before anything else is written."""
    stored_format = lake.format_version()
    if stored_format == FORMAT_VERSION:
        return
    if stored_format is not None:
        log.info("Migrating %s from lake format %d to %d", lake.root, stored_format, FORMAT_VERSION)
        for version in range(stored_format, FORMAT_VERSION):
            if version in STEPS:
                STEPS[version](lake)
        for table in lake.stored_tables():
            lake.writer(table).create()  # This adds the columns that the table's definition has gained.
    lake.marker.write_note({"format_version": FORMAT_VERSION})
