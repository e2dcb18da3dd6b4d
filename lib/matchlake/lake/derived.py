"""Tables that are computed from another, and are caught up with it after a kill, a late label or an upgrade."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.lake.location import Location
from matchlake.lake.schema import Table
from matchlake.lake.tables import Lake

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Derivation:
    source: Table
    target: Table
    compute: Callable[[DataFrame], DataFrame]
    # Columns that can be filled in later in the source, and that the target repeats.
    copied: tuple[str, ...] = ()
    # Raise it when `compute` changes: the target is then rebuilt, in the schema of the day.
    version: int = 1

    def refresh(self, lake: Lake) -> None:
        stamp = json.loads(self._stamp(lake).read()) if self._stamp(lake).exists() else {}
        if lake.version(self.source) < 0 or stamp == self._state(lake):
            return
        log.info("Deriving %s", self.target.name)
        source = lake.read(self.source)
        if stamp.get("version", self.version) != self.version:
            lake.rebuild(self.target, self.compute(source))
        elif lake.version(self.target) < 0:
            lake.append(self.target, self.compute(source))
        else:
            self._reconcile(lake, source)
        self.mark_fresh(lake)

    def mark_fresh(self, lake: Lake) -> None:
        self._stamp(lake).write(json.dumps(self._state(lake)).encode())

    def _reconcile(self, lake: Lake, source: DataFrame) -> None:
        key = self.source.key
        identity = [*key, F.to_json(F.struct(*key, *self.copied)).alias("state")]
        wanted, have = source.select(*identity), lake.read(self.target).select(*identity)
        stale = have.join(wanted, "state", "left_anti").select(*key).distinct()
        if not stale.isEmpty():
            same_key = " AND ".join(f"old.{name} = new.{name}" for name in key)
            lake.delta(self.target).alias("old").merge(stale.alias("new"), same_key).whenMatchedDelete().execute()
        missing = source.join(lake.read(self.target).select(*key), key, "left_anti")
        if not missing.select(*key).isEmpty():
            lake.append(self.target, self.compute(missing))

    def _state(self, lake: Lake) -> dict[str, int]:
        return {"source": lake.version(self.source), "target": lake.version(self.target), "version": self.version}

    def _stamp(self, lake: Lake) -> Location:
        return lake.root / "_derived" / f"{self.target.name}.json"
