"""One LightGBM model across the executors, by SynapseML; where that cannot run, in one task by the lightgbm package."""

import platform
import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from matchlake.hearthstone.model.members import Fit
from matchlake.hearthstone.training import learners
from matchlake.hearthstone.training.learners import Parameters
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.spark import cluster, jars, session

EXAMPLES = "features array<float>, label double"
ROWS_PER_TASK = 20_000


def engine() -> str:
    """SynapseML ships its native library for x86-64 alone."""
    return "SynapseML" if platform.machine().lower() in ("x86_64", "amd64") else "pandas UDF"


def examples(matrix: np.ndarray, won: np.ndarray) -> pa.RecordBatch:
    bounds = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.int32)
    values = np.ascontiguousarray(matrix, np.float32).reshape(-1)
    return pa.record_batch({"features": pa.ListArray.from_arrays(bounds, values), "label": won.astype(float)})


def fit(rows: DataFrame, count: int, parameters: Parameters, seed: int) -> Fit:
    """`rows` has the schema EXAMPLES; `parameters` are LightGBM's own, by their main names."""
    return (
        _fit_across_executors(rows, count, parameters, seed)
        if engine() == "SynapseML"
        else _fit_in_one_task(rows, parameters, seed)
    )


def _fit_in_one_task(rows: DataFrame, parameters: Parameters, seed: int) -> Fit:
    def call(frame: pd.DataFrame) -> pd.DataFrame:
        fitted = learners.lightgbm(np.stack(frame.features), frame.label.to_numpy(), parameters, seed)
        return pd.DataFrame([vars(fitted)])

    row = rows.groupBy().applyInPandas(call, "weights binary, rows long, importance array<double>").collect()[0]
    return Fit(bytes(row.weights), row.rows, np.array(row.importance))


def _fit_across_executors(rows: DataFrame, count: int, parameters: Parameters, seed: int) -> Fit:
    import lightgbm
    from synapse.ml.lightgbm import LightGBMClassifier

    _require_jars()
    spark = rows.sparkSession
    cluster.await_executors(spark)
    # Tasks wait for one another, so more of them than slots would hang. Dynamic allocation promises no slots at all.
    tasks = 1 if cluster.is_dynamic(spark) else max(1, min(cluster.slots(spark), count // ROWS_PER_TASK + 2))
    settings = {"force_col_wise": True} | parameters
    classifier = LightGBMClassifier(
        numIterations=settings.pop("num_iterations"),
        maxBin=settings.pop("max_bin", 255),
        binSampleCount=settings.pop("bin_construct_sample_cnt", 200_000),
        minDataInLeaf=settings.pop("min_data_in_leaf", 20),
        passThroughArgs=" ".join(f"{name}={str(value).lower()}" for name, value in settings.items()),
        seed=seed,
        verbosity=-1,
        numTasks=tasks,
        numThreads=max(1, tasks // cluster.executors(spark)),
        # Barrier mode fails when slots or a worker are missing, where the default waits for ever.
        useBarrierExecutionMode=tasks > 1,
        dataTransferMode="bulk",
        matrixType="dense",
    )
    # SynapseML runs the plan more than once. Spark would sort the rows to deal them out in turn; a hash needs no sort.
    dealt = rows.repartition(tasks, F.monotonically_increasing_id()).localCheckpoint(eager=False)
    text = classifier.fit(dealt.select(array_to_vector(dealt.features).alias("features"), "label")).getNativeModel()
    booster = lightgbm.Booster(model_str=text)
    # A native error in an iteration only cuts the model short. So does running out of splits, on few rows.
    if booster.num_trees() < parameters["num_iterations"] and count > 200 * parameters.get("min_data_in_leaf", 20):
        raise MatchlakeError(f"LightGBM stopped after {booster.num_trees()} trees; the executors' logs say why")
    root = re.search(r"^internal_count=(\d+)", text, re.MULTILINE)  # The first split saw every row.
    fitted = int(root[1]) if root else count
    return Fit(text.encode(), fitted, booster.feature_importance("gain"))


def _require_jars() -> None:
    if not session.has_class("com.microsoft.azure.synapse.ml.lightgbm.LightGBMClassifier"):
        raise UsageError(f"SynapseML is not on Spark's classpath; submit with --packages {jars.DELTA},{jars.SYNAPSEML}")


def check(spark: SparkSession) -> str:
    """Load the native library, which fails on a system that lacks its C++ runtime."""
    if engine() != "SynapseML":
        return f"the lightgbm package, since SynapseML has no build for {platform.machine()}"
    _require_jars()
    spark._jvm.com.microsoft.azure.synapse.ml.lightgbm.LightGBMUtils.initializeNativeLibrary()  # type: ignore[union-attr]
    return "SynapseML's native library loads"
