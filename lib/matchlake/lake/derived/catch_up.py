"""Brings a derived table up to date with its source. No other code writes to one, but to drop a dataset."""

import logging
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.lake.derived import comparison
from matchlake.lake.derived.derivation import Derivation
from matchlake.lake.derived.lag import Lag, Remedy, Results, measure, record_agreement
from matchlake.lake.errors import MatchlakeError, as_raised_in_workers
from matchlake.lake.tables import reader
from matchlake.lake.tables.batches import regroup

if TYPE_CHECKING:
    from matchlake.lake.lake import Lake

log = logging.getLogger(__name__)


def catch_up(lake: "Lake", derivation: Derivation) -> None:
    """Do the least work that the two tables' histories allow. A run that is killed here is completed by the next."""
    lag = measure(lake, derivation)
    if lag.datasets:
        log.info("Deriving %s", derivation.target.name)
        if lag.source_was_edited:
            _require_unique_keys(lake, lag)
        with as_raised_in_workers():
            REMEDIES[lag.remedy](lake, lag)
    if lag.source.exists or lag.target.exists:
        if not lag.target.exists:
            lake.writer(derivation.target).create()
        record_agreement(lake, lag)


def _derive_new_files(lake: "Lake", lag: Lag) -> None:
    """The usual case: rows were added to the source."""
    derivation, source, target = lag.derivation, lag.source.folder, lag.target.folder
    files, context = lag.new_source_files, lake.spark.sparkContext
    tasks = context.parallelize(files, min(len(files), 8 * context.defaultParallelism))
    derived = tasks.mapPartitions(lambda some: derivation.derive_files(source, list(some), target)).collect()
    lake.writer(derivation.target).append_files(derived)


def _complete(lake: "Lake", lag: Lag) -> None:
    """The stored rows are right but for gaps: fill those, and add the rows that are missing."""
    derivation, key, copied = lag.derivation, lag.derivation.source.key, lag.derivation.copied
    stored = reader.scan(lake.spark, lag.target, {"dataset": lag.datasets})
    source = comparison.source_rows(lake.spark, lag)
    if lag.is_within_new_files:
        source = reader.scan_files(lake.spark, lag.source, lag.new_source_files)
        stored = stored.join(source.select(*key), key, "left_semi")
    gaps = F.array(*(F.isnull(name) for name in copied)).cast("array<boolean>").alias("gaps")
    joined = source.select(*key, *copied).join(stored.select(*key, gaps), key, "left")
    is_due = F.isnull("gaps")
    for index, name in enumerate(copied):
        is_due |= F.col("gaps")[index] & F.col(name).isNotNull()
    due = joined.where(is_due).localCheckpoint()

    fillers, missing = due.where("gaps IS NOT NULL"), due.where("gaps IS NULL")
    writer = lake.writer(derivation.target)
    if not fillers.isEmpty():
        writer.fill(fillers.drop("gaps"), copied, dataset=lag.datasets)
    if not missing.isEmpty():
        writer.append(_derive_keys(lag, source, missing))


def _recompute(lake: "Lake", lag: Lag) -> None:
    """Any stored row may be wrong: compute them all, and write those that differ."""
    compared = comparison.compare(lake.spark, lag).localCheckpoint()
    # The results go first: once the target is mended, nothing would show that they are outdated.
    if lag.results != Results.KEEP:
        for results in lag.result_tables:
            outdated = comparison.outdated_results(lake.spark, lag, compared, results).localCheckpoint()
            if not outdated.isEmpty():
                lake.writer(results.table).delete_keys(outdated, dataset=lag.datasets)
    states = {row.state for row in compared.select("state").distinct().collect()}
    writer = lake.writer(lag.derivation.target)
    if states & {"orphaned", "repeated"}:
        writer.delete_keys(compared.where("state IN ('orphaned', 'repeated')"), dataset=lag.datasets)
    if states - {"same", "orphaned"}:
        due = compared.where("state NOT IN ('same', 'orphaned')")
        rows = _derive_keys(lag, comparison.source_rows(lake.spark, lag), due)
        writer.upsert(rows.localCheckpoint(), dataset=lag.datasets)


REMEDIES = {Remedy.APPEND: _derive_new_files, Remedy.COMPLETE: _complete, Remedy.RECOMPUTE: _recompute}


def _derive_keys(lag: Lag, source: DataFrame, keys: DataFrame) -> DataFrame:
    key = lag.derivation.source.key
    return lag.derivation.derive(regroup(source.join(keys.select(*key), key, "left_semi"), ["dataset"]))


def _require_unique_keys(lake: "Lake", lag: Lag) -> None:
    """Delta has no unique constraint, so an INSERT or an UPDATE may have repeated a key."""
    table = lag.derivation.source
    counts = comparison.source_rows(lake.spark, lag).groupBy(*table.key).count()
    if repeated := counts.where("count > 1").drop("count").take(1):
        key = " and ".join(f"{name} {value!r}" for name, value in repeated[0].asDict().items())
        raise MatchlakeError(f"{table.name} has several rows with {key}; delete all but one, and run again")
