"""Checks that this machine, and the cluster behind it, can run the jobs."""

import uuid
from collections.abc import Callable
from importlib import import_module

import deltalake
import pyarrow as pa

from matchlake.hearthstone.training import boosting
from matchlake.lake.errors import MatchlakeError, describe
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.spark import cluster, session
from matchlake.lake.summary import Summary

EXECUTOR_MODULES = ("matchlake.hearthstone.training.learners", "lightgbm", "xgboost", "treelite", "keras")
MAX_SLOTS_COUNTED = 1000


def examine(lake: Lake) -> Summary:
    """Run every check that can be run. If any fails, the error carries the whole list."""
    lines, failed = [], []
    for name, check in CHECKS.items():
        try:
            lines.append(f"ok      {name}: {check(lake)}")
        except Exception as error:
            lines.append(f"FAILED  {name}: {describe(error)}")
            failed.append(name)
            if name in NEEDED_BY_THE_REST:
                break
    if failed:
        raise MatchlakeError(f"these checks failed: {', '.join(failed)}", "\n".join(lines))
    return Summary("\n".join(lines))


def _spark(lake: Lake) -> str:
    context = lake.spark.sparkContext
    slots = cluster.capacity(lake.spark, min(context.defaultParallelism, MAX_SLOTS_COUNTED)).slots
    return f"Spark {lake.spark.version} on {context.master}, {slots} slots"


def _tensorflow(lake: Lake) -> str:
    from matchlake.lake.models.networks import tf

    return tf.__version__


def _executor_imports(lake: Lake) -> str:
    modules = EXECUTOR_MODULES

    def import_all() -> None:
        for name in modules:
            import_module(name)

    _on_executors(lake, lambda _: import_all())
    return "they import matchlake and its learners"


def _store(lake: Lake) -> str:
    """Each library has a client of its own, on the driver and on the executors, and any of them may lack access."""
    probe = lake.root / "_scratch" / uuid.uuid4().hex
    marker = probe / "from-the-driver"
    steps: dict[str, Callable[[], object]] = {
        "Python on the driver": lambda: marker.write(b"probe"),
        "Python on the executors": lambda: _on_executors(lake, lambda task: (probe / f"{task}").write(marker.read())),
        "delta-rs": lambda: _commit_a_table(probe / "table"),
        "Spark": lambda: lake.spark.range(1).write.parquet((probe / "spark").spark_uri),
    }
    for client, step in steps.items():
        try:
            step()
        except Exception as error:
            raise MatchlakeError(f"{client} cannot use {lake.root}: {describe(error)}") from error
    probe.delete()
    return f"{lake.root} can be written by the driver and the executors, through Python, delta-rs and Spark"


def _commit_a_table(folder: Location) -> None:
    schema = pa.schema({"id": pa.int32()})
    deltalake.DeltaTable.create(folder.delta_uri, schema, storage_options=folder.store.storage_options())


def _on_executors(lake: Lake, function: Callable[[int], None]) -> None:
    """A task for each core, which Spark spreads over the executors."""
    tasks = min(lake.spark.sparkContext.defaultParallelism, MAX_SLOTS_COUNTED)
    lake.spark.sparkContext.parallelize(range(tasks), tasks).foreach(function)


CHECKS: dict[str, Callable[[Lake], str]] = {
    "Java": lambda _: f"Java {session.check_java()}",
    "Spark and Delta": _spark,
    "LightGBM": lambda lake: boosting.check(lake.spark),
    "TensorFlow": _tensorflow,
    "Executors": _executor_imports,
    "Lake": _store,
}
NEEDED_BY_THE_REST = ("Java", "Spark and Delta")
