"""A MERGE, stated once for both engines. Spark takes many seconds to plan one, so delta-rs makes the small ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from delta.tables import DeltaTable as SparkDeltaTable
from deltalake import CommitProperties, DeltaTable
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.lake.spark.frames import matching
from matchlake.lake.tables.conditions import Between, as_sql


@dataclass(frozen=True)
class Merge:
    """Its expressions are SQL that both engines read. They call the two sides `stored` and `incoming`."""

    on: str
    # The values that the stored rows have. Without them a MERGE reads the whole table, and conflicts with every writer.
    within: Mapping[str, Any]
    # What becomes of a stored row that matches, and meets the condition: these values, or else it is deleted.
    update: dict[str, Any] | None = None
    condition: str | None = None
    # The values for an incoming row that matches none. Without any, it is left out.
    insert: dict[str, Any] = field(default_factory=dict)

    def by_spark(self, table: SparkDeltaTable, rows: DataFrame, deletes_the_rest: bool = False) -> None:
        within = matching({f"stored.{name}": value for name, value in self.within.items()})
        merge = table.alias("stored").merge(rows.alias("incoming"), F.expr(self.on) & within)
        if self.update is None:
            merge = merge.whenMatchedDelete(self.condition)
        else:
            merge = merge.whenMatchedUpdate(self.condition, self.update)
        if self.insert:
            merge = merge.whenNotMatchedInsert(values=self.insert)
        if deletes_the_rest:
            merge = merge.whenNotMatchedBySourceDelete(within)
        merge.execute()

    def directly(self, table: DeltaTable, rows: pa.Table, properties: CommitProperties) -> None:
        on = f"{self.on} AND {as_sql(self.within, alias='stored')}"
        merge = table.merge(rows, on, "incoming", "stored", commit_properties=properties, streamed_exec=False)
        if self.update is None:
            merge = merge.when_matched_delete(self.condition)
        else:
            merge = merge.when_matched_update(self.update, self.condition)
        if self.insert:
            merge = merge.when_not_matched_insert(self.insert)
        merge.execute()


def key_ranges(rows: pa.Table, numeric_key: Sequence[str]) -> dict[str, Between]:
    """Only stored rows within these can match."""
    return {
        name: Between(pc.min(rows[name]).as_py(), pc.max(rows[name]).as_py())
        for name in numeric_key
        if name in rows.column_names and not rows[name].null_count
    }


def incoming(columns: Sequence[str]) -> dict[str, Any]:
    """The assignments that take these columns from the incoming row."""
    return {f"`{name}`": f"incoming.`{name}`" for name in columns}


def same(columns: Sequence[str]) -> str:
    return " AND ".join(f"stored.`{name}` = incoming.`{name}`" for name in columns)


def same_or_null(columns: Sequence[str]) -> str:
    return " AND ".join(f"(stored.`{name}` IS NOT DISTINCT FROM incoming.`{name}`)" for name in columns)
