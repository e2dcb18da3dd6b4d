"""One LightGBM model across the executors: by SynapseML, or where that cannot run by the lightgbm package."""

import logging
import pickle
import socket
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import BarrierTaskContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from matchlake.hearthstone.training import synapseml_fit
from matchlake.hearthstone.training.learners import FitResult, Parameters, fit_lightgbm
from matchlake.lake.errors import describe
from matchlake.lake.spark import cluster
from matchlake.lake.spark.frames import one_partition_each
from matchlake.lake.tables.batches import Batches

log = logging.getLogger(__name__)

# Each row is a pickled matrix, with its targets.
EXAMPLES_SCHEMA = "examples binary"
ROWS_PER_TASK = 20_000
DEFAULT_ITERATIONS = 100
ATTEMPTS = 3
# What a fit holds for each value of its matrix: the value, a copy on its way in, and its bin.
BYTES_PER_VALUE = 10
# A task whose peer has died unheard gives up after this long.
PEER_TIMEOUT_MINUTES = 10


def engine(spark: SparkSession) -> str:
    return "pandas UDF" if synapseml_fit.obstacle(spark) else "SynapseML"


def describe_engine(spark: SparkSession) -> str:
    obstacle = synapseml_fit.obstacle(spark)
    return f"the lightgbm package, since {obstacle}" if obstacle else "SynapseML"


def check(spark: SparkSession) -> str:
    if synapseml_fit.obstacle(spark):
        return describe_engine(spark)
    synapseml_fit.load_native_library(spark)
    return "SynapseML's native library loads"


def max_rows(spark: SparkSession, row_count: int, columns: int) -> int:
    """How many rows the executors that would share a fit on `row_count` have the memory for."""
    return _capacity(spark, row_count).executors * cluster.executor_memory(spark) // (columns * BYTES_PER_VALUE)


def examples(matrix: np.ndarray, targets: np.ndarray) -> pa.RecordBatch:
    """A row of EXAMPLES_SCHEMA."""
    return pa.record_batch({"examples": [pickle.dumps((matrix, targets))]})


def as_lists(matrix: np.ndarray) -> pa.ListArray:
    """The matrix as a column of Spark's type array<float>."""
    offsets = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, np.ascontiguousarray(matrix, np.float32).reshape(-1))


def fit(rows: DataFrame, row_count: int, parameters: Parameters, seed: int) -> FitResult:
    """Fit LightGBM to about `row_count` examples. `parameters` are its own, by their main names.

    The tasks of a fit stand or fall together, so Spark cannot retry one. It starts again, on the executors that remain.
    """
    parameters = {"num_iterations": DEFAULT_ITERATIONS} | parameters
    fit_once = _fit_by_package if synapseml_fit.obstacle(rows.sparkSession) else _fit_by_synapseml
    for _ in range(ATTEMPTS - 1):
        try:
            return fit_once(rows, row_count, parameters, seed)
        except (Py4JJavaError, PySparkException) as error:
            log.warning("The fit failed, and starts again: %s", describe(error))
    return fit_once(rows, row_count, parameters, seed)


def _fit_by_synapseml(rows: DataFrame, row_count: int, parameters: Parameters, seed: int) -> FitResult:
    def to_rows(batches: Batches) -> Iterator[pa.RecordBatch]:
        for matrix, targets in _unpickled(batches):
            yield pa.record_batch({"features": as_lists(matrix), "label": targets.astype(float)})

    capacity = _capacity(rows.sparkSession, row_count)
    dealt = _dealt(rows, capacity.slots).mapInArrow(to_rows, synapseml_fit.ROWS_SCHEMA)
    return synapseml_fit.fit(dealt, row_count, capacity, parameters, seed)


def _fit_by_package(rows: DataFrame, row_count: int, parameters: Parameters, seed: int) -> FitResult:
    capacity = _capacity(rows.sparkSession, row_count)
    # Within one executor, threads do the same work without the sockets.
    tasks, threads = (capacity.slots, 1) if capacity.executors > 1 else (1, capacity.slots)
    fit_share = partial(_fit_share, parameters=parameters | {"num_threads": threads}, seed=seed, tasks=tasks)
    shares = _dealt(rows, tasks).mapInPandas(fit_share, "rows long, result binary", barrier=tasks > 1).collect()
    result = pickle.loads(shares[0].result)
    return FitResult(result.weights, sum(share.rows for share in shares), result.importance)


def _fit_share(frames: Iterator[pd.DataFrame], parameters: Parameters, seed: int, tasks: int) -> Iterator[pd.DataFrame]:
    """One task's part. The tasks exchange their histograms, so each ends with the same model; the first gives it."""
    pieces = [pickle.loads(pickled) for frame in frames for pickled in frame.examples]
    matrix, targets = map(np.concatenate, zip(*pieces, strict=True))
    del pieces
    result = fit_lightgbm(matrix, targets, parameters | (_meet_peers() if tasks > 1 else {}), seed)
    is_first = tasks == 1 or BarrierTaskContext.get().partitionId() == 0
    yield pd.DataFrame({"rows": [len(targets)], "result": [pickle.dumps(result if is_first else None)]})


def _meet_peers() -> Parameters:
    """LightGBM's settings for a fit by all the tasks of this stage."""
    context = BarrierTaskContext.get()
    host = context.getTaskInfos()[context.partitionId()].address.split(":")[0]
    with socket.socket() as placeholder:  # It holds the port until every task has chosen one.
        placeholder.bind(("", 0))
        port = placeholder.getsockname()[1]
        machines = context.allGather(f"{socket.gethostbyname(host)}:{port}")
    return {
        "tree_learner": "data",
        "pre_partition": True,
        "machines": ",".join(machines),
        "num_machines": len(machines),
        "local_listen_port": port,
        "time_out": PEER_TIMEOUT_MINUTES,
    }


def _dealt(rows: DataFrame, tasks: int) -> DataFrame:
    """The examples in equal shares, a partition for each task."""

    def deal(batches: Batches) -> Iterator[pa.RecordBatch]:
        for matrix, targets in _unpickled(batches):
            for task in range(min(tasks, len(targets))):
                yield examples(matrix[task::tasks], targets[task::tasks]).append_column("task", pa.array([task]))

    return one_partition_each(rows.mapInArrow(deal, f"{EXAMPLES_SCHEMA}, task long"), "task", tasks)


def _unpickled(batches: Batches) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for batch in batches:
        for pickled in batch["examples"]:
            yield pickle.loads(pickled.as_buffer())


def _capacity(spark: SparkSession, row_count: int) -> cluster.Capacity:
    """Tasks wait for one another, so more of them than slots would hang."""
    if cluster.is_dynamic(spark):  # Dynamic allocation promises no slots at all.
        return cluster.Capacity(slots=1, executors=1)
    return cluster.capacity(spark, wanted=row_count // ROWS_PER_TASK + 2)
