"""What a lagging table should hold, worked out on the executors. Nothing here writes."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from matchlake.lake.derived import arrivals
from matchlake.lake.derived.lag import Lag, Results
from matchlake.lake.tables import reader
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.version import TableVersion


def source_rows(spark: SparkSession, lag: Lag) -> DataFrame:
    return reader.scan(spark, lag.source, {"dataset": lag.datasets}, addresses=True)


def compare(spark: SparkSession, lag: Lag) -> DataFrame:
    """Compute the rows afresh. Each key of the target, stored or due, gets a `state`.

    That is `same`, `missing`, `orphaned` (its source row is gone), `repeated`, `relabelled` (only a copied column
    differs, or the row lacks the added ones) or `changed`.
    """
    derivation = lag.derivation
    key = derivation.target.key
    content = [name for name in derivation.target.columns if name not in (*key, *derivation.copied, *derivation.added)]

    def fingerprints(rows: DataFrame, name: str) -> DataFrame:
        hashed = F.expr(f"xxhash64({', '.join(f'`{column}`' for column in content)})").alias("content")
        copied = F.struct(F.lit(0).alias("always"), *derivation.copied).alias("copied")  # A struct cannot be empty.
        has_added = F.col(derivation.added[0]).isNotNull() if derivation.added else F.lit(False)
        added = F.when(has_added, F.xxhash64(F.lit(0), *derivation.added)).alias("added")
        return rows.select(*key, F.struct(hashed, added, copied).alias(name))

    due = fingerprints(derivation.derive(source_rows(spark, lag)), "due")
    stored = fingerprints(reader.scan(spark, lag.target, {"dataset": lag.datasets}), "stored")
    stored = stored.groupBy(key).agg(F.first("stored").alias("stored"), F.count("*").alias("copies"))
    state = (
        F.when(F.isnull("stored"), "missing")
        .when(F.isnull("due"), "orphaned")
        .when(F.col("copies") > 1, "repeated")
        .when(F.col("due.content") != F.col("stored.content"), "changed")
        .when(F.col("due.added") != F.col("stored.added"), "changed")
        .when(F.col("due.added").isNotNull() & F.isnull("stored.added"), "relabelled")
        .when(F.col("due.copied") != F.col("stored.copied"), "relabelled")
        .otherwise("same")
    )
    return due.join(stored, key, "full").select(*key, state.alias("state"))


def outdated_results(spark: SparkSession, lag: Lag, compared: DataFrame, results: TableVersion) -> DataFrame:
    """The keys of the results that no longer stand, or that are stored twice."""
    key = results.table.key
    stored = reader.scan(spark, results, {"dataset": lag.datasets}).groupBy(key).count()
    if lag.results == Results.DISCARD:
        return stored.select(*key)
    with_state = stored.join(compared, lag.derivation.target.key, "left")
    stands = F.col("state").isin("same", "relabelled") & (F.col("count") == 1)
    outdated = with_state.where(~stands.eqNullSafe(True)).select(*key)
    if corrected := _corrected_keys(spark, lag):
        return outdated.union(stored.join(corrected, corrected.columns, "left_semi").select(*key)).distinct()
    return outdated


def _corrected_keys(spark: SparkSession, lag: Lag) -> DataFrame | None:
    """The source's rows whose inputs were edited. A user's own feature may read one that the target does not show."""
    if not lag.source_was_edited or lag.agreed_version is None:
        return None
    arrived = arrivals.since(spark, lag.source, lag.agreed_version, lag.datasets)
    if not arrived or arrived.lost is None:
        return None
    key, derivation = arrived.key, lag.derivation
    content = F.xxhash64(*(name for name in derivation.inputs if name not in derivation.copied))
    before, after = (
        arrived.lost.select(*key, content.alias("before")),
        arrived.gained.select(*key, content.alias("after")),
    )
    return before.join(after, key, "inner").where("before != after").select(*key)


def up_to_date_target(spark: SparkSession, lag: Lag, stored: DataFrame) -> DataFrame:
    """The rows that catching up would store. `stored` are the target's, and may have columns of the user's."""
    due = lag.derivation.derive(source_rows(spark, lag))
    return with_datasets_replaced(lag.derivation.target, stored, lag.datasets, due)


def with_datasets_replaced(target: Table, stored: DataFrame, datasets: list[str], due: DataFrame) -> DataFrame:
    """The stored rows, with those that are due in place of these datasets'. The user's columns keep their values."""
    others = stored.where(~F.col("dataset").isin(datasets))
    return others.unionByName(with_users_columns(target, due, stored), allowMissingColumns=True)


def with_users_columns(target: Table, due: DataFrame, stored: DataFrame) -> DataFrame:
    """The rows that are due, with the values that the stored ones have in any columns of the user's."""
    own_columns = [name for name in stored.columns if name not in target.columns]
    if not own_columns:
        return due
    own_values = stored.drop(*(name for name in target.columns if name not in target.key))
    own_values = own_values.dropDuplicates(target.key).alias("own")
    same_key = [F.col(f"due.{name}").eqNullSafe(F.col(f"own.{name}")) for name in target.key]
    own = [F.col(f"own.`{name.replace('`', '``')}`") for name in own_columns]
    return due.alias("due").join(own_values, same_key, "left").select("due.*", *own)


def up_to_date_results(spark: SparkSession, lag: Lag, results: TableVersion, stored: DataFrame) -> DataFrame:
    """Those of these rows of a table of results that catching up would keep."""
    if lag.results == Results.KEEP:
        return stored
    outdated = outdated_results(spark, lag, compare(spark, lag), results)
    return stored.join(outdated, results.table.key, "left_anti").to(stored.schema)
