"""Small tables that the driver works out from the whole of another, such as ratings. They take no JVM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.lake.derived.comparison import with_users_columns
from matchlake.lake.folder import LakeFolder
from matchlake.lake.spark.frames import spark_schema
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.version import as_note

if TYPE_CHECKING:
    from matchlake.lake.lake import Lake

# Past so many rows that must go, the table is written afresh.
MAX_KEYS_DELETED = 1000


@dataclass(frozen=True)
class Digest:
    target: Table
    source: Table
    # The target's rows, with its columns and types.
    compute: Callable[[LakeFolder], pa.Table]


def is_outdated(lake: LakeFolder, digest: Digest) -> bool:
    return lake.note_of(digest.target).read_note() != as_note([lake.open(digest.source), lake.open(digest.target)])


def up_to_date_rows(lake: "Lake", digest: Digest, stored: DataFrame) -> DataFrame:
    """The rows that a refresh would store. `stored` are the target's, and may have columns of the user's."""
    target = digest.target
    rows = lake.spark.createDataFrame(digest.compute(lake).to_pylist(), spark_schema(target.delta))
    return with_users_columns(target, rows, stored).to(stored.schema)


def refresh(lake: "Lake", digest: Digest) -> None:
    """Write only what differs. The next run completes one that is killed here, since the versions are noted last."""
    if not is_outdated(lake, digest):
        return
    versions, writer, key = as_note([lake.open(digest.source)]), lake.writer(digest.target), digest.target.key
    due, stored = _frame(digest.compute(lake), key), _frame(lake.read_as_stored(digest.target), key)
    gone = stored.index.difference(due.index).get_level_values(key[-1]).unique().tolist()
    if len(gone) > MAX_KEYS_DELETED:
        writer.delete()
        stored = stored.head(0)
    elif gone:
        writer.delete(**{key[-1]: gone})
        stored = stored.drop(gone, level=key[-1])

    changed = due.reset_index().merge(stored.reset_index(), how="left_anti")
    if changed.set_index(key).index.isin(stored.index).any():
        writer.upsert(changed)
    elif len(changed):
        writer.append(changed)
    lake.note_of(digest.target).write_note(versions | as_note([lake.open(digest.target)]))


def _frame(rows: pa.Table, key: list[str]) -> pd.DataFrame:
    return rows.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).set_index(key)
