"""Tables that are computed from another, and are caught up with it after a kill, a late label or an upgrade."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.schema import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Derivation:
    source: Table
    target: Table
    # From source rows to target rows, both without `dataset`.
    compute: Callable[[pa.Table], pa.Table]
    # Columns that can be filled in later in the source, and that the target repeats.
    copied: tuple[str, ...] = ()
    # Picks one target row for each source row.
    representative: str = "true"
    # Raise it when `compute` changes: the target is then rebuilt, in the schema of the day.
    version: int = 1

    def refresh(self, lake: Lake) -> None:
        stamp = json.loads(self._stamp(lake).read()) if self._stamp(lake).exists() else {}
        if lake.version(self.source) < 0 or stamp == self._state(lake):
            return
        log.info("Deriving %s", self.target.name)
        source = lake.read(self.source)
        if stamp.get("version", self.version) != self.version:
            lake.rebuild(self.target, self._derive(source))
        elif lake.version(self.target) < 0:
            lake.append(self.target, self._derive(source))
        else:
            self._reconcile(lake, source)
        self.mark_fresh(lake)

    def mark_fresh(self, lake: Lake) -> None:
        self._stamp(lake).write(json.dumps(self._state(lake)).encode())

    def _reconcile(self, lake: Lake, source: DataFrame) -> None:
        key, identity = self.source.key, [*self.source.key, *self.copied]
        target = lake.read(self.target).where(self.representative)
        # Checksums find the datasets that differ, without a join.
        sums = [rows.groupBy("dataset").agg(F.bit_xor(F.xxhash64(*identity))).collect() for rows in (source, target)]
        differs = F.col("dataset").isin([dataset for dataset, _ in set(sums[0]) ^ set(sums[1])])
        if set(sums[0]) == set(sums[1]):
            return
        stale = target.where(differs).select(*identity).subtract(source.where(differs).select(*identity))
        if not stale.isEmpty():
            same_key = " AND ".join(f"old.{name} = new.{name}" for name in key)
            lake.delta(self.target).alias("old").merge(stale.alias("new"), same_key).whenMatchedDelete().execute()
        have = lake.read(self.target).where(self.representative).where(differs).select(*key)
        lake.append(self.target, self._derive(source.where(differs).join(have, key, "left_anti")))

    def _derive(self, source: DataFrame) -> DataFrame:
        compute = self.compute

        def each(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for dataset in batch["dataset"].unique():
                    rows = compute(pa.table(batch.filter(pc.equal(batch["dataset"], dataset))))
                    yield from rows.add_column(0, "dataset", pa.repeat(dataset, len(rows))).to_batches()

        return source.mapInArrow(each, self.target.spark)

    def _state(self, lake: Lake) -> dict[str, int]:
        return {"source": lake.version(self.source), "target": lake.version(self.target), "version": self.version}

    def _stamp(self, lake: Lake) -> Location:
        return lake.root / "_derived" / f"{self.target.name}.json"
