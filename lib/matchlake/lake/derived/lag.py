"""How a derived table lags behind its source, and the least work that will bring it up to date."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from matchlake.lake.derived.changes import UNCHANGED, UNKNOWN, UNKNOWN_OPERATION, Changes, changes_since
from matchlake.lake.derived.derivation import Derivation
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.lake.tables.files import DataFile
from matchlake.lake.tables.version import NO_VERSION, TableVersion

# The versions at which the tables last agreed: `source`, `target`, `results` and the derivation's `version`; and `ids`.
Stamp = dict[str, Any]


class Remedy(Enum):
    # A job has added files to the source, and the target lacks only their rows.
    APPEND = auto()
    # The target's rows are right, but some may be missing or have a gap in a copied column.
    COMPLETE = auto()
    # Any row may be wrong.
    RECOMPUTE = auto()


class Results(Enum):
    """What becomes of the results, such as predictions, in the datasets that lag."""

    KEEP = auto()
    # Keep those whose row of the target turns out to be unchanged.
    CHECK = auto()
    # The target was edited too, so it no longer shows what they were computed from.
    DISCARD = auto()


@dataclass(frozen=True)
class Lag:
    derivation: Derivation
    # The versions that it was measured on.
    source: TableVersion
    target: TableVersion
    result_tables: list[TableVersion]
    # Those in which the tables may disagree; empty if the target is up to date.
    datasets: list[str]
    remedy: Remedy
    results: Results
    new_source_files: list[DataFile]
    # Whether the tables agree on every row that is not in one of those.
    is_within_new_files: bool
    source_was_edited: bool
    # The source's version when the tables last agreed, if what happened since is known.
    agreed_version: int | None


def measure(lake: LakeFolder, derivation: Derivation) -> Lag:
    source, target = lake.open(derivation.source), lake.open(derivation.target)
    result_tables = [lake.open(table) for table in derivation.results]
    stamp = stamp_file(lake, derivation).read_note()
    if not stamp and not target.exists:
        stamp = {"source": NO_VERSION, "target": NO_VERSION, "version": derivation.version}

    of_source = _since_stamp(source, stamp, stamp.get("source"))
    of_target = _since_stamp(target, stamp, stamp.get("target"))
    if stamp.get("version") != derivation.version:
        of_target = UNKNOWN
    of_results = [
        _since_stamp(stored, stamp, stamp.get("results", {}).get(stored.table.name, stored.number))
        for stored in result_tables
    ]
    # Results that are added by jobs, or deleted by anyone, cannot be for rows that do not exist.
    suspect_results = [changes for changes in of_results if changes.edits - {"DELETE"}]

    remedy = _remedy(source, of_source, of_target, suspect_results)
    return Lag(
        derivation,
        source,
        target,
        result_tables,
        datasets=_datasets([source, target, *result_tables], [of_source, of_target, *suspect_results]),
        remedy=remedy,
        results=_results(of_source, of_target, suspect_results) if remedy == Remedy.RECOMPUTE else Results.KEEP,
        new_source_files=of_source.added_files,
        is_within_new_files=of_target == UNCHANGED and not of_source.edits and source.is_plain(),
        source_was_edited=bool(of_source.edits),
        agreed_version=stamp.get("source") if of_source.is_known else None,
    )


def record_agreement(lake: LakeFolder, lag: Lag) -> None:
    """Note that the target now agrees with the version of the source that the lag was measured on."""
    target = lake.open(lag.derivation.target)
    # An edit that someone made to the target meanwhile must still show next time.
    was_edited = bool(changes_since(target, lag.target.number).edits)
    stamp = {
        "source": lag.source.number,
        "target": lag.target.number if was_edited else target.number,
        "results": {stored.table.name: stored.number for stored in lag.result_tables},
        "version": lag.derivation.version,
        "ids": {stored.table.name: stored.id for stored in (lag.source, target, *lag.result_tables) if stored.exists},
    }
    file = stamp_file(lake, lag.derivation)
    if file.read_note() != stamp:
        file.write_note(stamp)


def stamp_file(lake: LakeFolder, derivation: Derivation) -> Location:
    return lake.note_of(derivation.target)


def _since_stamp(stored: TableVersion, stamp: Stamp, number: int | None) -> Changes:
    is_another_table = stamp.get("ids", {}).get(stored.table.name, stored.id) != stored.id
    return UNKNOWN if is_another_table else changes_since(stored, number)


def _datasets(tables: list[TableVersion], all_changes: list[Changes]) -> list[str]:
    """The datasets that have changed, and that still have rows somewhere."""
    if all(changes == UNCHANGED for changes in all_changes):
        return []
    datasets = {dataset for stored in tables for dataset in stored.datasets()}
    if all(changes.is_known for changes in all_changes):
        datasets &= {dataset for changes in all_changes for dataset in changes.datasets}
    return sorted(datasets)


def _remedy(source: TableVersion, of_source: Changes, of_target: Changes, suspect_results: list[Changes]) -> Remedy:
    if suspect_results:
        return Remedy.RECOMPUTE
    if of_target == UNCHANGED and of_source.is_known and not of_source.removed_files:
        return Remedy.APPEND if source.is_plain() and not of_source.edits else Remedy.COMPLETE
    return Remedy.RECOMPUTE if of_source.edits or of_target.edits else Remedy.COMPLETE


def _results(of_source: Changes, of_target: Changes, suspect_results: list[Changes]) -> Results:
    """Results follow the source's content, so an edit of the target alone does not outdate them."""
    if of_source.edits and of_target.edits - {"DELETE", UNKNOWN_OPERATION}:
        return Results.DISCARD
    return Results.CHECK if of_source.edits or suspect_results else Results.KEEP
