"""LightGBM across the executors by SynapseML, where that can run."""

import platform
import re
from typing import Any

from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession

from matchlake.hearthstone.training.learners import LIGHTGBM_DEFAULTS, FitResult, Parameters
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.spark import cluster, jars, session

ROWS_SCHEMA = "features array<float>, label double"
PACKAGE = "com.microsoft.azure.synapse.ml.lightgbm"
DEFAULT_MIN_DATA_IN_LEAF = 20


def fit(rows: DataFrame, row_count: int, capacity: cluster.Capacity, parameters: Parameters, seed: int) -> FitResult:
    """The rows are of ROWS_SCHEMA, in a partition for each slot."""
    estimator = _estimator(parameters, seed, capacity.slots, threads=capacity.slots // capacity.executors)
    rows.cache()  # SynapseML runs the plan more than once.
    try:
        model = estimator.fit(rows.select(array_to_vector(rows.features).alias("features"), "label"))
    finally:
        rows.unpersist()
    return _checked_result(model.getNativeModel(), row_count, parameters)


def obstacle(spark: SparkSession) -> str | None:
    """What keeps SynapseML from running here, if anything does."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return f"SynapseML has no build for {platform.machine()}"
    if session.has_class(spark, f"{PACKAGE}.LightGBMClassifier", "load"):
        return None
    if jars.is_spark_3():  # There the jars are to be had, so they were forgotten.
        packages = ",".join(jars.main_packages())
        raise UsageError(f"SynapseML is not on Spark's classpath; submit with --packages {packages}")
    return "SynapseML is not on Spark's classpath"


def load_native_library(spark: SparkSession) -> None:
    """On an executor. It fails on a system that lacks its C++ runtime."""
    spark.sql(f"SELECT java_method('{PACKAGE}.LightGBMUtils', 'initializeNativeLibrary')").collect()


def _estimator(parameters: Parameters, seed: int, tasks: int, threads: int) -> Any:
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
