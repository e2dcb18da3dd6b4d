"""Labelled rows as blocks of arrays that stay on the executors, and fitting learners to them there."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.encoder import FeatureEncoder, States
from matchlake.lake import wide
from matchlake.lake.spark.frames import collect_arrow

# `dataset` and `gamestate_id` are not carried: `rank` orders the rows the same way in every run.
CARRIED = ("decision", "part", "rank")


@dataclass(frozen=True)
class Block:
    states: States
    # `decision`, `part`, `rank` and a hash of `group`.
    labels: pd.DataFrame

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def won(self) -> np.ndarray:
        return self.labels.decision.to_numpy()

    @property
    def part(self) -> np.ndarray:
        return self.labels.part.to_numpy()

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.states.take(rows), self.labels.iloc[rows].reset_index(drop=True))

    @staticmethod
    def concat(blocks: Sequence["Block"]) -> "Block":
        """In order of rank, so that the result does not depend on how Spark cut the rows up."""
        whole = Block(
            States.concat([b.states for b in blocks]), pd.concat([b.labels for b in blocks], ignore_index=True)
        )
        return whole.take(np.argsort(whole.labels["rank"].to_numpy()))


@dataclass(frozen=True)
class Rows:
    """Some of a sample: the rows of these parts (all if None) whose rank is in this range."""

    parts: tuple[int, ...] | None = None
    ranks: tuple[float, float] = (0.0, 1.0)

    def of(self, block: Block) -> Block:
        is_chosen = block.labels["rank"].between(*self.ranks, inclusive="left").to_numpy()
        return block.take(is_chosen & np.isin(block.part, self.parts) if self.parts else is_chosen)

    def shards(self, count: int) -> list["Rows"]:
        edges = np.linspace(*self.ranks, count + 1)
        return [replace(self, ranks=(edges[number], edges[number + 1])) for number in range(count)]


@dataclass(frozen=True)
class Sample:
    space: FeatureEncoder
    # One pickled block a row. Spark moves these as bytes, far faster than a hundred columns; they are never stored.
    blocks: DataFrame
    # How many labelled rows there are, and the share of them that the blocks hold.
    population: int
    fraction: float
    shares: Sequence[float]

    @classmethod
    def draw(
        cls, space: FeatureEncoder, rows: DataFrame, population: int, most: int, shares: Sequence[float]
    ) -> "Sample":
        def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                labels = batch.select([*CARRIED, "group"]).to_pandas()
                yield pa.record_batch({"block": [pickle.dumps(Block(space.states(batch), labels))]})

        fraction = min(most / population, 1.0)
        chosen, labels = rows.where(F.col("rank") < fraction), [*CARRIED, F.xxhash64("group").alias("group")]
        blocks = wide.map_batches(chosen, space.inputs, labels, pack, "block binary")  # type: ignore[arg-type]
        return cls(space, blocks.cache(), population, fraction, shares)

    def rows(self, most: int, parts: Sequence[int] | None = None) -> Rows:
        """About this many rows, from these parts."""
        share = sum(self.shares[part] for part in parts) if parts else 1.0
        return Rows(tuple(parts) if parts else None, (0.0, min(most / (self.population * share), self.fraction)))

    def size(self, rows: Rows) -> int:
        """About how many there are."""
        share = sum(self.shares[part] for part in rows.parts) if rows.parts else 1.0
        return round(self.population * share * (rows.ranks[1] - rows.ranks[0]))

    def collect(self, rows: Rows) -> Block:
        is_all = rows == Rows(None, (0.0, self.fraction))
        chosen = self.blocks if is_all else self._dealt([rows])
        return Block.concat(
            [pickle.loads(block.as_buffer()) for block in collect_arrow(chosen.select("block"))["block"]]
        )

    def map(self, rows: Rows, function: Callable[[Block], pa.RecordBatch], schema: str) -> DataFrame:
        def each(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                chosen = (rows.of(pickle.loads(block.as_buffer())) for block in batch["block"])
                yield from (function(block) for block in chosen if len(block))

        return self.blocks.mapInArrow(each, schema)

    def fit(self, tasks: Sequence[tuple[Rows, Callable[[Block], Any]]]) -> list[Any]:
        """Call each function on its rows, all at once, each in a pandas UDF on an executor."""
        functions = [function for _, function in tasks]

        def call(blocks: pd.DataFrame) -> pd.DataFrame:
            task = blocks.task.iloc[0]
            result = functions[task](Block.concat([pickle.loads(block) for block in blocks.block]))
            return pd.DataFrame({"task": [task], "result": [pickle.dumps(result)]})

        # Spare partitions keep tasks from queueing behind one another.
        dealt = self._dealt([rows for rows, _ in tasks]).repartition(min(4 * len(tasks) - 1, 97), "task")
        results = dealt.groupBy("task").applyInPandas(call, "task int, result binary").collect()
        return [pickle.loads(row.result) for row in sorted(results)]

    def _dealt(self, selections: Sequence[Rows]) -> DataFrame:
        def deal(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for packed in batch["block"]:
                    block = pickle.loads(packed.as_buffer())
                    chosen = [pickle.dumps(rows.of(block)) for rows in selections]
                    yield pa.record_batch({"task": pa.array(range(len(chosen)), pa.int32()), "block": chosen})

        return self.blocks.mapInArrow(deal, "task int, block binary")
