"""Tables that are a query over others, such as win rates. A dataset's rows are redone when its sources change."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.lake.derived.changes import UNCHANGED, UNKNOWN, Changes, changes_since
from matchlake.lake.derived.comparison import with_datasets_replaced
from matchlake.lake.folder import LakeFolder
from matchlake.lake.spark.frames import spark_schema
from matchlake.lake.tables import reader
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.version import NO_VERSION, TableVersion, as_note

if TYPE_CHECKING:
    from matchlake.lake.lake import Lake

log = logging.getLogger(__name__)
# From a smaller source, a dataset's rows are as quickly computed anew.
LARGE_SOURCE_ROWS = 200_000


@dataclass(frozen=True)
class Rollup:
    """The target is partitioned by `dataset`."""

    target: Table
    # Tables, views or other rollups.
    sources: tuple[Table, ...]
    # From some datasets' rows of each source, to the target's.
    compute: Callable[..., DataFrame]
    # Whether a dataset can give any rows. It spares the others a query, and so the JVM.
    applies: Callable[["Lake", str], bool]
    # Each row comes from one row of the one source, so rows that are added there can be added here.
    is_row_wise: bool = False
    # Each row comes from the sources' rows with its key, and every key of the first source has one. So new keys can be
    # added here.
    is_by_key: bool = False

    @property
    def stored_sources(self) -> list[Table]:
        return [table for source in self.sources for table in (source.sources if source.view else [source])]


@dataclass(frozen=True)
class Outdated:
    rollup: Rollup
    datasets: list[str]


def outdated_datasets(lake: "Lake", rollup: Rollup) -> list[str]:
    """Those whose stored rows may not be what the sources give, if the sources were up to date themselves."""
    versions = _open(lake, rollup)
    datasets = _changed_datasets(versions, _changes(lake, rollup, versions))
    for other in lake.rollups:
        if other.target in rollup.stored_sources:
            datasets |= set(outdated_datasets(lake, other))
    return sorted(datasets)


def up_to_date_rows(lake: "Lake", rollup: Rollup, datasets: list[str], stored: DataFrame) -> DataFrame:
    """The rows that a refresh would store. `stored` are the target's, and may have columns of the user's."""
    return with_datasets_replaced(rollup.target, stored, datasets, _compute(lake, rollup, datasets))


def refresh(lake: "Lake", rollup: Rollup) -> None:
    """A run that is killed here is completed by the next, since the versions are noted last."""
    for other in lake.rollups:
        if other.target in rollup.stored_sources:
            refresh(lake, other)
    versions = _open(lake, rollup)
    changes = _changes(lake, rollup, versions)
    writer = lake.writer(rollup.target)
    for dataset in sorted(_changed_datasets(versions, changes)):
        if not rollup.applies(lake, dataset):
            writer.delete(dataset=dataset)
        elif added := _rows_to_add(lake, rollup, dataset, versions, changes):
            writer.append(added.to(spark_schema(rollup.target.delta)))
        else:
            log.info("Deriving %s for %s", rollup.target.name, dataset)
            writer.overwrite(_compute(lake, rollup, [dataset]), dataset)
    _note_versions(lake, rollup, versions)


def _compute(lake: "Lake", rollup: Rollup, datasets: list[str]) -> DataFrame:
    sources = [(lake.read if source.view else lake.scan)(source, dataset=datasets) for source in rollup.sources]
    return rollup.compute(*sources).to(spark_schema(rollup.target.delta))


def _open(lake: LakeFolder, rollup: Rollup) -> list[TableVersion]:
    """The sources, and last the target."""
    return [lake.open(table) for table in (*rollup.stored_sources, rollup.target)]


def _changes(lake: LakeFolder, rollup: Rollup, versions: list[TableVersion]) -> list[Changes]:
    """For each table, what was done to it since the last refresh."""
    noted = lake.note_of(rollup.target).read_note()
    changes = []
    for stored in versions:
        table_id, number = noted.get(stored.table.name, (None, NO_VERSION))
        changes.append(changes_since(stored, number) if table_id in (None, stored.id) else UNKNOWN)
    return changes


def _changed_datasets(versions: list[TableVersion], changes: list[Changes]) -> set[str]:
    if all(of_table.is_known for of_table in changes):
        return {dataset for of_table in changes for dataset in of_table.datasets if dataset is not None}
    return {dataset for stored in versions if "dataset" in stored.table.columns for dataset in stored.datasets()}


def _rows_to_add(
    lake: "Lake", rollup: Rollup, dataset: str, versions: list[TableVersion], changes: list[Changes]
) -> DataFrame | None:
    """The rows that the dataset has gained; None if a stored row may have changed, or that is too dear to rule out."""
    is_large = rollup.is_by_key and lake.count(rollup.sources[0], dataset=dataset) >= LARGE_SOURCE_ROWS
    if not (rollup.is_row_wise or is_large) or changes[-1] != UNCHANGED:
        return None
    sources = list(zip(versions[:-1], changes[:-1], strict=True))
    if any(since.edits or since.removed_files or not stored.is_plain() for stored, since in sources):
        return None
    added = [reader.scan_files(lake.spark, stored, since.added_to(dataset)) for stored, since in sources]
    if rollup.is_row_wise:
        return rollup.compute(*added)
    key = rollup.target.key
    keys = reduce(DataFrame.union, [rows.select(*key) for rows in added]).alias("added")

    def with_added_keys(rows: DataFrame) -> DataFrame:
        is_same = [F.col(f"rows.{name}").eqNullSafe(F.col(f"added.{name}")) for name in key]
        return rows.alias("rows").join(keys, is_same, "left_semi")

    if with_added_keys(reader.scan(lake.spark, versions[-1], {"dataset": dataset})).count():
        return None
    others = [with_added_keys(lake.scan(source, dataset=dataset)) for source in rollup.sources[1:]]
    return rollup.compute(added[0], *others)


def _note_versions(lake: LakeFolder, rollup: Rollup, before: list[TableVersion]) -> None:
    *sources, target = before
    now = lake.open(rollup.target)
    # An edit that someone made to the target meanwhile must still show next time. A job's own deletes are no such.
    if not changes_since(now, target.number).edits - {"DELETE"}:
        target = now
    versions = as_note([*sources, target])
    file = lake.note_of(rollup.target)
    if file.read_note() != versions:
        file.write_note(versions)
