"""Finds the staged rows that break a CHECK constraint of the user's, so that they do not hold up the others."""

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.intake.batch import STAGED_AT, Batch
from matchlake.lake.spark.session import temporary_defaults
from matchlake.lake.tables.version import TableVersion


def violations(batch: Batch) -> DataFrame | None:
    """The staged rows that break a constraint on their table or on one derived from it: STAGED_AT, and a `reason`.

    None if there is no such constraint.
    """
    # In ANSI mode, Spark 4's default, one row's bad cast or division would fail the whole batch.
    with temporary_defaults(batch.lake.spark, {"spark.sql.ansi.enabled": "false"}):
        return _violations(batch)


def _violations(batch: Batch) -> DataFrame | None:
    lake, table = batch.lake, batch.format.table
    broken = _breaking(batch.rows, lake.open(table), STAGED_AT)
    for derivation in lake.derivations:
        if derivation.source == table and (target := lake.open(derivation.target)).constraints:
            for keys in _breaking(derivation.derive(batch.rows), target, table.key):
                broken.append(batch.rows.join(keys, table.key, "inner").select(*STAGED_AT, "reason"))
    if not broken:
        return None
    rows, *others = broken
    for other in others:
        rows = rows.unionByName(other)
    return rows.groupBy(STAGED_AT).agg(F.min("reason").alias("reason")).localCheckpoint()


def _breaking(rows: DataFrame, stored: TableVersion, identity: list[str]) -> list[DataFrame]:
    """For each constraint, the rows that break it. As in Delta, a null does."""
    frames = []
    for name, expression in stored.constraints.items():
        reason = F.lit(f"breaks the constraint {name} of {stored.table.name}: {expression}").alias("reason")
        try:
            frames.append(rows.where(~F.expr(expression).eqNullSafe(True)).select(*identity, reason))
        except AnalysisException:  # It is about a column of the user's, which only Delta's writer can fill and judge.
            continue
    return frames
