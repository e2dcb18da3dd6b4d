"""The training sample: encoded once, cached on the executors, and worked on there."""

import pickle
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

# `by_game` puts about so many rows into a batch.
GAME_BATCH_ROWS = 50_000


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
        return batch.take(is_selected)

    def shards(self, count: int) -> list["Subset"]:
        """Cut the subset into disjoint ones of about equal size."""
        edges = np.linspace(self.min_key, self.max_key, count + 1)
        return [replace(self, min_key=low, max_key=high) for low, high in pairwise(edges)]


@dataclass(frozen=True)
class Sample:
    """A random sample of the labelled rows. Call `unpersist` when done with it."""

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
    def draw(
        cls,
        lake: Lake,
        encoder: FeatureEncoder,
        rows: DataFrame,
        population: int,
        max_rows: int,
        shares: Sequence[float],
        has_order: bool = False,
    ) -> "Sample":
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
        return cls(encoder, batches.cache(), population, fraction, shares, has_order, has_newest)

    def unpersist(self) -> None:
        self.batches.unpersist()

    def subset(self, max_rows: int, parts: Sequence[int] | None = None) -> Subset:
        """About this many rows from these parts, or as many as the sample has."""
        max_key = min(max_rows / self._population_of(parts), self.fraction)
        return Subset(tuple(parts) if parts else None, 0.0, max_key)

    def without_fold(self, fold: int, max_rows: int) -> Subset:
        """About this many of the rows that a fold leaves for training."""
        if fold == NEWEST_FOLD:
            return replace(self.subset(round(max_rows / (1 - NEWEST_SHARE))), without_newest=True)
        return self.subset(max_rows, [part for part in range(len(self.shares)) if part != fold])

    def size(self, subset: Subset) -> int:
        """The expected number of rows in a subset. Nothing is counted."""
        share = (subset.max_key - subset.min_key) * (1 - NEWEST_SHARE if subset.without_newest else 1)
        return round(self._population_of(subset.parts) * share)

    def collect(self, subset: Subset) -> LabelledBatch:
        """Bring a subset to the driver."""
        is_whole_sample = subset == Subset(None, 0.0, self.fraction)
        batches = self.batches if is_whole_sample else self._batches_by_task([subset])
        return LabelledBatch.concat([pickle.loads(row.batch) for row in batches.select("batch").collect()])

    def map(self, subset: Subset, function: Callable[[LabelledBatch], pa.RecordBatch], schema: str) -> DataFrame:
        """Turn a subset into a Spark frame, a batch at a time."""

        def map_partition(record_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for record_batch in record_batches:
                for batch in _unpickle(record_batch["batch"]):
                    selected = subset.select(batch)
                    if len(selected):
                        yield function(selected)

        return self.batches.mapInArrow(map_partition, schema)

    def by_game(self, function: Callable[[LabelledBatch], LabelledBatch]) -> "Sample":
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
        return replace(self, batches=piles.groupBy("pile").applyInPandas(apply, "batch binary").cache())

    def run_tasks[Result](self, tasks: Sequence[tuple[Subset, Callable[[LabelledBatch], Result]]]) -> list[Result]:
        """Call each function on the whole of its subset, in parallel pandas UDFs. The results are in the same order."""
        subsets = [subset for subset, _ in tasks]
        functions = [function for _, function in tasks]

        def run_task(rows: pd.DataFrame) -> pd.DataFrame:
            task = rows.task.iloc[0]
            batch = LabelledBatch.concat([pickle.loads(pickled) for pickled in rows.batch])
            result = functions[task](batch)
            return pd.DataFrame({"task": [task], "result": [pickle.dumps(result)]})

        # Spare partitions keep tasks from queueing behind one another.
        partitions = min(4 * len(tasks) - 1, 97)
        by_task = self._batches_by_task(subsets).repartition(partitions, "task").groupBy("task")
        rows = by_task.applyInPandas(run_task, "task int, result binary").collect()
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
                    selections = [pickle.dumps(subset.select(batch)) for subset in subsets]
                    yield pa.record_batch({"task": tasks, "batch": selections})

        return self.batches.mapInArrow(select, "task int, batch binary")


def _unpickle(column: pa.Array) -> Iterator[LabelledBatch]:
    for pickled in column:
        yield pickle.loads(pickled.as_buffer())
