"""A lake with Spark: where every job reads and writes its tables."""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import deltalake
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from matchlake.lake.derived import comparison, digest, rollup
from matchlake.lake.derived.catch_up import catch_up
from matchlake.lake.derived.derivation import Derivation
from matchlake.lake.derived.digest import Digest
from matchlake.lake.derived.lag import Lag, measure
from matchlake.lake.derived.rollup import Outdated, Rollup
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.lake.spark import cluster, session
from matchlake.lake.spark.frames import collect_arrow, matching, spark_schema
from matchlake.lake.tables import reader
from matchlake.lake.tables.conditions import allowed_values
from matchlake.lake.tables.files import conform, write_file
from matchlake.lake.tables.schema import Table, table_named
from matchlake.lake.tables.version import NeedsSpark, TableVersion
from matchlake.lake.tables.writer import TableWriter

if TYPE_CHECKING:
    from matchlake.lake.runs import Run


log = logging.getLogger(__name__)
# These use most parts of Spark, so the classes that they load serve every other job.
BROAD_JOBS = ("demo", "run", "hearthstone train")


class Lake(LakeFolder):
    """The tables under one URI. Every way of reading gives a derived table up to date with its source.

    It uses the given Spark session, else the running one, else starts its own, but not before it needs one.
    """

    def __init__(
        self,
        uri: "str | os.PathLike[str] | None",
        spark: SparkSession | None,
        derivations: Sequence[Derivation],
        rollups: Sequence[Rollup] = (),
        digests: Sequence[Digest] = (),
    ) -> None:
        session.refuse_spark_connect(spark)
        self._given_session = spark
        super().__init__(uri)
        self.derivations = derivations
        self.rollups = rollups
        self.digests = digests
        # For a session that this lake starts.
        self.session_defaults: dict[str, str] = {}
        # The runs under way, outermost first.
        self.runs: list[Run] = []

    @cached_property
    def spark(self) -> SparkSession:
        running = self._given_session or SparkSession.getActiveSession()
        if not running:
            log.info("  starting Spark")
            self.launch_jvm()
        defaults = {} if running else self.root.store.spark_settings() | self.session_defaults
        spark = running or session.start(self.root.is_on_s3, defaults)
        session.check_session(spark)
        if not running:
            cluster.await_executors(spark)
        cluster.require_reachable(spark, self.root)
        return spark

    def launch_jvm(self) -> None:
        """Launch the JVM that `spark` will need, without waiting for a session."""
        session.launch_jvm(self.root.is_on_s3, archives_classes=any(run.job in BROAD_JOBS for run in self.runs))

    @property
    def has_used_spark(self) -> bool:
        return "spark" in vars(self)

    def count_tasks(self) -> tuple[int, int] | None:
        if not self.runs:
            return None
        return cluster.count_tasks(self.spark) if self.has_used_spark else (0, 0)

    @property
    def run(self) -> "Run":
        """The run that holds the lock. Every write asks for it, so none can happen outside a run."""
        assert self.runs, "a write needs a run; see `runs.writing`"
        return self.runs[-1]

    @property
    def scratch(self) -> Location:
        """A folder for files that only the current run needs."""
        return self.root / "_scratch" / self.run.id

    def open(self, table: Table) -> TableVersion:
        """Within a run, a table's log is read again only once it has gained a commit."""
        if not self.runs:
            return super().open(table)
        stored, written_at = self.runs[0].opened.get(table, (None, None))
        if not stored or not written_at or stored.written_at_if_newest() != written_at:
            stored = super().open(table)
            self.runs[0].opened[table] = stored, stored.written_at_if_newest()
        return stored

    def open_to_write(self, table: Table) -> TableVersion:
        """A version of the writer's own, since delta-rs moves it on with each commit."""
        return super().open(table)

    def read(self, table: Table | str, **equal: Any) -> DataFrame:
        """The rows, as they are now, whose columns have these values (or one of them, given a list).

        They have every column, also those that the user has added.
        """
        table = table_named(table) if isinstance(table, str) else table
        if table.view:
            sources: dict[str, Any] = {source.short_name: self.scan(source) for source in table.sources}
            return self.spark.sql(table.view, **sources).where(matching(equal))
        lag = self._lag_to_make_up(table, equal)
        return self._corrected(table, reader.read(self.spark, self.open(table), equal), lag, equal)

    def scan(self, table: Table, *, addresses: bool = False, **equal: Any) -> DataFrame:
        """`read` for jobs: exactly the columns of the table's definition, so none of the user's gets in the way.

        Ask for `addresses` if the rows are to go through `map_batches`.
        """
        lag = self._lag_to_make_up(table, equal)
        stored = reader.scan(self.spark, self.open(table), equal, addresses and not lag)
        return self._corrected(table, stored, lag, equal)

    def count(self, table: Table, not_null: str | None = None, **equal: Any) -> int:
        if not self._lag_to_make_up(table, equal):
            with suppress(NeedsSpark):
                return super().count(table, not_null, **equal)
        rows = self.scan(table, **equal)
        return rows.dropna(subset=[not_null]).count() if not_null else rows.count()

    def read_arrow(self, table: Table, columns: Sequence[str] | None = None, **equal: Any) -> pa.Table:
        if self._lag_to_make_up(table, equal):
            return _on_driver(self.scan(table, **equal), table, columns)
        return self.read_as_stored(table, columns, **equal)

    def read_as_stored(self, table: Table, columns: Sequence[str] | None = None, **equal: Any) -> pa.Table:
        """`read_arrow`, without bringing a derived table up to date."""
        with suppress(NeedsSpark):
            return super().read_arrow(table, columns, **equal)
        return _on_driver(reader.scan(self.spark, self.open(table), equal), table, columns)

    def read_batches(self, table: Table, columns: Sequence[str], **equal: Any) -> Iterator[pd.DataFrame]:
        """`read_as_stored`, a few thousand rows at a time."""
        try:
            for batch in self.open(table).batches(columns, equal):
                yield conform(pa.table(batch), table.arrow_of(columns)).to_pandas()
        except NeedsSpark:
            yield self.read_as_stored(table, columns, **equal).to_pandas()

    def read_records(self, table: Table) -> list[dict[str, Any]]:
        return self.read_arrow(table).to_pylist()

    def writer(self, table: Table) -> TableWriter:
        return TableWriter(self, table)

    def derive_from(self, source: Table) -> None:
        """Catch up the tables derived from this one now, for the sake of readers that are not matchlake."""
        for derivation in self.derivations:
            if derivation.source == source:
                self._catch_up(derivation)

    def refresh_rollups(self) -> None:
        """Store them now, for the sake of readers that are not matchlake."""
        for due in self.rollups:
            rollup.refresh(self, due)

    def refresh_digests(self) -> None:
        for due in self.digests:
            digest.refresh(self, due)

    def to_spark(self, rows: pa.Table) -> DataFrame:
        """Rows on the driver as a DataFrame, by way of a file: no Python worker is needed to read it."""
        folder = self.scratch / uuid.uuid4().hex
        schema = spark_schema(deltalake.Schema.from_arrow(rows.schema))
        return reader.read_files(self.spark, folder, [write_file(folder, rows)], schema)

    def _lag_to_make_up(self, table: Table, equal: Mapping[str, Any]) -> Lag | Outdated | Digest | None:
        """Every read begins here. It gives the lag of a derived table, or of its results, in the datasets asked for.

        Within a run there is none, since the table is caught up. Outside one, nothing may be written.
        """
        if due := next((due for due in self.rollups if table == due.target), None):
            return self._outdated(due, equal)
        if small := next((small for small in self.digests if table == small.target), None):
            return small if digest.is_outdated(self, small) else None
        derivation = next((d for d in self.derivations if table == d.target or table in d.results), None)
        if not derivation:
            return None
        if self.runs:
            # Only once: results computed from one state of the table must not outlive a later catching up.
            if derivation.target not in self.run.caught_up:
                self._catch_up(derivation)
            return None
        lag = measure(self, derivation)
        wanted = allowed_values(equal.get("dataset", lag.datasets))
        datasets = [dataset for dataset in lag.datasets if dataset in wanted]
        return replace(lag, datasets=datasets) if datasets else None

    def _outdated(self, due: Rollup, equal: Mapping[str, Any]) -> Outdated | None:
        if self.runs:
            rollup.refresh(self, due)
            return None
        outdated = rollup.outdated_datasets(self, due)
        datasets = [dataset for dataset in outdated if dataset in allowed_values(equal.get("dataset", outdated))]
        return Outdated(due, datasets) if datasets else None

    def _catch_up(self, derivation: Derivation) -> None:
        catch_up(self, derivation)
        self.run.caught_up.add(derivation.target)

    def _corrected(
        self, table: Table, stored: DataFrame, lag: Lag | Outdated | Digest | None, equal: Mapping[str, Any]
    ) -> DataFrame:
        if not lag:
            return stored
        if isinstance(lag, Digest):
            return digest.up_to_date_rows(self, lag, stored).where(matching(equal))
        if isinstance(lag, Outdated):
            return rollup.up_to_date_rows(self, lag.rollup, lag.datasets, stored).where(matching(equal))
        if table == lag.derivation.target:
            return comparison.up_to_date_target(self.spark, lag, stored).where(matching(equal))
        return comparison.up_to_date_results(self.spark, lag, self.open(table), stored)


def _on_driver(rows: DataFrame, table: Table, columns: Sequence[str] | None) -> pa.Table:
    columns = columns or table.columns
    return conform(collect_arrow(rows.select(*columns)), table.arrow_of(columns))
