"""One LightGBM model across the executors, by SynapseML; where that cannot run, in one task by the lightgbm package."""

import platform
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from matchlake.hearthstone.training.learners import LIGHTGBM_DEFAULTS, FitResult, Parameters, fit_lightgbm
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.spark import cluster, jars, session

EXAMPLES_SCHEMA = "features array<float>, label double"
SYNAPSEML_PACKAGE = "com.microsoft.azure.synapse.ml.lightgbm"
ROWS_PER_TASK = 20_000
DEFAULT_ITERATIONS = 100
DEFAULT_MIN_DATA_IN_LEAF = 20


def engine(spark: SparkSession) -> str:
    """What fits the LightGBM that is shipped."""
    return "pandas UDF" if _obstacle_to_synapseml(spark) else "SynapseML"


def describe_engine(spark: SparkSession) -> str:
    obstacle = _obstacle_to_synapseml(spark)
    return f"the lightgbm package, since {obstacle}" if obstacle else "SynapseML"


def examples(matrix: np.ndarray, labels: np.ndarray) -> pa.RecordBatch:
    """A matrix and its labels as rows of EXAMPLES_SCHEMA."""
    offsets = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.int32)
    values = np.ascontiguousarray(matrix, np.float32).reshape(-1)
    return pa.record_batch({"features": pa.ListArray.from_arrays(offsets, values), "label": labels.astype(float)})


def fit(rows: DataFrame, row_count: int, parameters: Parameters, seed: int) -> FitResult:
    """Fit LightGBM to about `row_count` rows of EXAMPLES_SCHEMA. `parameters` are its own, by their main names."""
    parameters = {"num_iterations": DEFAULT_ITERATIONS} | parameters
    return FITTERS[engine(rows.sparkSession)](rows, row_count, parameters, seed)


def _fit_in_one_task(rows: DataFrame, row_count: int, parameters: Parameters, seed: int) -> FitResult:
    def fit_frame(frame: pd.DataFrame) -> pd.DataFrame:
        result = fit_lightgbm(np.stack(frame.features), frame.label.to_numpy(), parameters, seed)
        return pd.DataFrame([{"weights": result.weights, "rows": result.rows, "importance": result.importance}])

    row = rows.groupBy().applyInPandas(fit_frame, "weights binary, rows long, importance array<double>").collect()[0]
    return FitResult(bytes(row.weights), row.rows, np.array(row.importance))


def _fit_across_executors(rows: DataFrame, row_count: int, parameters: Parameters, seed: int) -> FitResult:
    capacity = _capacity(rows.sparkSession, row_count)
    tasks = capacity.slots
    estimator = _synapseml_estimator(parameters, seed, tasks, threads=tasks // capacity.executors)
    # SynapseML runs the plan more than once. Round-robin partitioning would sort the rows; a hash does not.
    partitioned = rows.repartition(tasks, F.monotonically_increasing_id()).localCheckpoint(eager=False)
    vectors = partitioned.select(array_to_vector(partitioned.features).alias("features"), "label")
    return _checked_result(estimator.fit(vectors).getNativeModel(), row_count, parameters)


# By what `engine` returns.
FITTERS = {"SynapseML": _fit_across_executors, "pandas UDF": _fit_in_one_task}


def _capacity(spark: SparkSession, row_count: int) -> cluster.Capacity:
    """Tasks wait for one another, so more of them than slots would hang."""
    if cluster.is_dynamic(spark):  # Dynamic allocation promises no slots at all.
        return cluster.Capacity(slots=1, executors=1)
    return cluster.capacity(spark, wanted=row_count // ROWS_PER_TASK + 2)


def _synapseml_estimator(parameters: Parameters, seed: int, tasks: int, threads: int) -> Any:
    from synapse.ml.lightgbm import LightGBMClassifier, LightGBMRegressor

    # SynapseML reads these five itself; the rest it passes through to LightGBM.
    remaining = LIGHTGBM_DEFAULTS | parameters
    iterations = remaining.pop("num_iterations")
    max_bin = remaining.pop("max_bin", 255)
    bin_sample_count = remaining.pop("bin_construct_sample_cnt", 200_000)
    min_data_in_leaf = remaining.pop("min_data_in_leaf", DEFAULT_MIN_DATA_IN_LEAF)
    objective = remaining.pop("objective", "binary")
    # The classifier takes only classes for targets.
    return (LightGBMClassifier if objective == "binary" else LightGBMRegressor)(
        objective=objective,
        numIterations=iterations,
        maxBin=max_bin,
        binSampleCount=bin_sample_count,
        minDataInLeaf=min_data_in_leaf,
        passThroughArgs=" ".join(f"{name}={str(value).lower()}" for name, value in remaining.items()),
        seed=seed,
        verbosity=-1,
        numTasks=tasks,
        numThreads=threads,
        # Barrier mode fails when slots or a worker are missing, where the default waits for ever.
        useBarrierExecutionMode=tasks > 1,
        dataTransferMode="bulk",
        matrixType="dense",
    )


def _checked_result(model_text: str, row_count: int, parameters: Parameters) -> FitResult:
    """Read the model that SynapseML returned, and refuse one that a failure cut short."""
    import lightgbm

    booster = lightgbm.Booster(model_str=model_text)
    # A native error in an iteration only cuts the model short. So does running out of splits, on few rows.
    stopped_early = booster.num_trees() < parameters["num_iterations"]
    has_many_rows = row_count > 200 * parameters.get("min_data_in_leaf", DEFAULT_MIN_DATA_IN_LEAF)
    if stopped_early and has_many_rows:
        raise MatchlakeError(f"LightGBM stopped after {booster.num_trees()} trees; the executors' logs say why")
    root_split = re.search(r"^internal_count=(\d+)", model_text, re.MULTILINE)  # The first split saw every row.
    exact_row_count = int(root_split[1]) if root_split else row_count
    return FitResult(model_text.encode(), exact_row_count, booster.feature_importance("gain"))


def _obstacle_to_synapseml(spark: SparkSession) -> str | None:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return f"SynapseML has no build for {platform.machine()}"
    if session.has_class(spark, f"{SYNAPSEML_PACKAGE}.LightGBMClassifier", "load"):
        return None
    if jars.is_spark_3():  # There the jars are to be had, so they were forgotten.
        packages = ",".join(jars.main_packages())
        raise UsageError(f"SynapseML is not on Spark's classpath; submit with --packages {packages}")
    return "SynapseML is not on Spark's classpath"


def check(spark: SparkSession) -> str:
    """Have an executor load the native library, which fails on a system that lacks its C++ runtime."""
    if _obstacle_to_synapseml(spark):
        return describe_engine(spark)
    spark.sql(f"SELECT java_method('{SYNAPSEML_PACKAGE}.LightGBMUtils', 'initializeNativeLibrary')").collect()
    return "SynapseML's native library loads"
