"""The training sample: encoded once, cached on the executors, and worked on there."""

import contextlib
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.from_snapshots import map_encodable
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.validation.splits import NEWEST_FOLD, NEWEST_SHARE, is_ordered
from matchlake.lake.lake import Lake
from matchlake.lake.spark.frames import one_partition_each
from matchlake.lake.spark.session import temporary_defaults

# `by_game` puts about so many rows into a batch.
GAME_BATCH_ROWS = 50_000
# A row of the sample is megabytes. Spark would hand Python 10,000 at a time, in one buffer.
FEW_ROWS_AT_A_TIME = {"spark.sql.execution.arrow.maxRecordsPerBatch": "2"}
# About what the largest task holds.
TASK_BYTES = 2 * 2**30
RESULT = "result binary"
# A function, and the rows that it is to be given.
type Task[Result] = tuple["Subset", Callable[[LabelledBatch], Result]]


@dataclass(frozen=True)
class Subset:
    """Describes some rows of a sample: those in these parts (all if None) whose `sample_key` is in this range."""

    parts: tuple[int, ...] | None
    min_key: float
    max_key: float
    without_newest: bool = False

    def select(self, batch: LabelledBatch) -> LabelledBatch:
        """The rows of the batch that are in the subset."""
        is_selected = batch.metadata.sample_key.between(self.min_key, self.max_key, inclusive="left").to_numpy()
        if self.parts:
            is_selected = is_selected & np.isin(batch.parts, self.parts)
        if self.without_newest:
            is_selected = is_selected & ~batch.is_in_fold(NEWEST_FOLD)
        return batch if is_selected.all() else batch.take(is_selected)

    @property
    def share(self) -> float:
        """Of the rows in its parts."""
        return self.max_key - self.min_key

    def shards(self, count: int) -> list["Subset"]:
        """Cut the subset into disjoint ones of about equal size."""
        edges = np.linspace(self.min_key, self.max_key, count + 1)
        return [replace(self, min_key=low, max_key=high) for low, high in pairwise(edges)]


@dataclass(frozen=True)
class Sample:
    """A random sample of the labelled rows."""

    encoder: FeatureEncoder
    # One pickled LabelledBatch a row. Spark moves bytes far faster than a hundred columns; they are never stored.
    batches: DataFrame
    # How many labelled rows there are, and the fraction of them that is in the sample.
    population: int
    fraction: float
    # The share of the rows in each part of the split.
    shares: Sequence[float]
    # Whether any rows have an order in their game, and whether any are marked as the newest.
    has_order: bool = False
    has_newest: bool = False

    @classmethod
    @contextlib.contextmanager
    def draw(
        cls,
        lake: Lake,
        encoder: FeatureEncoder,
        rows: DataFrame,
        population: int,
        max_rows: int,
        shares: Sequence[float],
        has_order: bool = False,
    ) -> Iterator["Sample"]:
        """Sample and encode about `max_rows` of the `population` rows of `splits.split`, which may have `is_newest`."""
        has_newest = "is_newest" in rows.columns
        metadata_columns = {
            name: F.col(name) for name in ("dataset", "gamestate_id", "decision", "part", "sample_key")
        } | {
            "group": F.xxhash64("group"),
            # Both players may have recorded a game, and only one of them has won it.
            "recording": F.xxhash64("dataset", "game_id", "decision"),
            "step": F.when(is_ordered(), F.col("game_step")).otherwise(-1),
            "is_newest": F.col("is_newest") if has_newest else F.lit(False),
        }
        names = list(metadata_columns)

        def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                metadata = batch.select(names).to_pandas()
                yield pa.record_batch({"batch": [pickle.dumps(LabelledBatch(encoder.encode(batch), metadata))]})

        fraction = min(max_rows / population, 1.0)
        sampled = rows.where(F.col("sample_key") < fraction)
        computed = [column.alias(name) for name, column in metadata_columns.items()]
        batches = map_encodable(lake, sampled, encoder, computed, encode, "batch binary")
        with _cached(batches), temporary_defaults(lake.spark, FEW_ROWS_AT_A_TIME):
            yield cls(encoder, batches, population, fraction, shares, has_order, has_newest)

    def subset(self, max_rows: int, parts: Sequence[int] | None = None) -> Subset:
        """About this many rows from these parts, or as many as the sample has."""
        max_key = min(max_rows / self._population_of(parts), self.fraction)
        return Subset(tuple(parts) if parts else None, 0.0, max_key)

    def without_fold(self, fold: int | None, max_rows: int) -> Subset:
        """About this many of the rows that a fold leaves for training. The final fit leaves out none."""
        if fold is None:
            return self.subset(max_rows)
        if fold == NEWEST_FOLD:
            return replace(self.subset(round(max_rows / (1 - NEWEST_SHARE))), without_newest=True)
        return self.subset(max_rows, [part for part in range(len(self.shares)) if part != fold])

    def size(self, subset: Subset) -> int:
        """The expected number of rows in a subset. Nothing is counted."""
        share = subset.share * (1 - NEWEST_SHARE if subset.without_newest else 1)
        return round(self._population_of(subset.parts) * share)

    def collect[Result](self, subset: Subset, function: Callable[[LabelledBatch], Result]) -> list[Result]:
        """The function's results for the subset, a batch at a time, on the driver."""
        results = self.map(subset, lambda batch: pa.record_batch({"result": [pickle.dumps(function(batch))]}), RESULT)
        return [pickle.loads(row.result) for row in results.collect()]

    def map(self, subset: Subset, function: Callable[[LabelledBatch], pa.RecordBatch], schema: str) -> DataFrame:
        """Turn a subset into a Spark frame, a batch at a time."""

        def map_partition(record_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for record_batch in record_batches:
                for batch in _unpickle(record_batch["batch"]):
                    selected = subset.select(batch)
                    if len(selected):
                        yield function(selected)

        return self.batches.mapInArrow(map_partition, schema)

    @contextlib.contextmanager
    def by_game(self, function: Callable[[LabelledBatch], LabelledBatch]) -> Iterator["Sample"]:
        """Another sample: the function's results, for batches that each have all of the sampled rows of their games."""
        count = round(self.population * self.fraction) // GAME_BATCH_ROWS + 1

        def deal(record_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for record_batch in record_batches:
                for batch in _unpickle(record_batch["batch"]):
                    # Rows without an order have no game to stay with.
                    piles = np.where(batch.metadata.step < 0, np.arange(len(batch)), batch.metadata.recording) % count
                    for pile in np.unique(piles):
                        yield pa.record_batch({"pile": [int(pile)], "batch": [pickle.dumps(batch.take(piles == pile))]})

        def apply(rows: pd.DataFrame) -> pd.DataFrame:
            batch = LabelledBatch.concat([pickle.loads(pickled) for pickled in rows.batch])
            return pd.DataFrame({"batch": [pickle.dumps(function(batch))]})

        piles = self.batches.mapInArrow(deal, "pile long, batch binary").repartition(count, "pile")
        with _cached(piles.groupBy("pile").applyInPandas(apply, "batch binary")) as batches:
            yield replace(self, batches=batches)

    def run_tasks[Result](self, tasks: Sequence[Task[Result]]) -> list[Result]:
        """Call each function on the whole of its subset, side by side in pandas UDFs. They start in this order."""
        functions = [function for _, function in tasks]

        def run_partition(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            batches = defaultdict(list)
            for frame in frames:
                for task, pickled in zip(frame.task, frame.batch, strict=True):
                    batches[task].append(pickle.loads(pickled))
            for task in list(batches):
                result = functions[task](LabelledBatch.concat(batches.pop(task)))
                yield pd.DataFrame({"task": [task], "result": [pickle.dumps(result)]})

        if not tasks:
            return []
        by_task = one_partition_each(self._batches_by_task([subset for subset, _ in tasks]), "task", len(tasks))
        rows = by_task.mapInPandas(run_partition, f"task int, {RESULT}").collect()
        return [pickle.loads(row.result) for row in sorted(rows, key=lambda row: row.task)]

    def _population_of(self, parts: Sequence[int] | None) -> float:
        if not parts:
            return self.population
        return self.population * sum(self.shares[part] for part in parts)

    def _batches_by_task(self, subsets: Sequence[Subset]) -> DataFrame:
        """Each subset's rows of each batch, with the subset's index as `task`."""

        def select(record_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            tasks = pa.array(range(len(subsets)), pa.int32())
            for record_batch in record_batches:
                for batch in _unpickle(record_batch["batch"]):
                    selections = {subset: pickle.dumps(subset.select(batch)) for subset in set(subsets)}
                    yield pa.record_batch({"task": tasks, "batch": [selections[subset] for subset in subsets]})

        return self.batches.mapInArrow(select, "task int, batch binary")


@contextlib.contextmanager
def _cached(batches: DataFrame) -> Iterator[DataFrame]:
    """Unlike a checkpoint, a cache is computed again where an executor is lost."""
    try:
        batches.cache().count()
        yield batches
    finally:
        batches.unpersist()


def _unpickle(column: pa.Array) -> Iterator[LabelledBatch]:
    for pickled in column:
        yield pickle.loads(pickled.as_buffer())
