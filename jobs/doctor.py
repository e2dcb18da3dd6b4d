import uuid
from collections.abc import Callable
from importlib import import_module

from matchlake.command.launch import launch
from matchlake.hearthstone.training import boosting
from matchlake.lake.errors import MatchlakeError, describe
from matchlake.lake.lake import Lake
from matchlake.lake.spark import cluster, session
from matchlake.lake.summary import Summary


def run(lake: Lake) -> Summary:
    """Check Java, the jars, the native libraries, the executors and write access to the lake."""
    checks: dict[str, Callable[[], str]] = {
        "Java": session.check_java,
        "Spark and Delta": lambda: (
            f"Spark {lake.spark.version} on {lake.spark.sparkContext.master}, {cluster.slots(lake.spark)} slots"
        ),
        "LightGBM": lambda: boosting.check(lake.spark),
        "TensorFlow": lambda: import_module("matchlake.lake.models.networks").tf.__version__,
        "Executors": lambda: _executors(lake),
        "Lake": lambda: _write_access(lake),
    }
    lines, failed = [], []
    for name, check in checks.items():
        try:
            lines.append(f"ok      {name}: {check()}")
        except Exception as error:
            lines.append(f"FAILED  {name}: {describe(error)}")
            failed.append(name)
            if name in ("Java", "Spark and Delta"):
                break
    if failed:
        raise MatchlakeError(f"these checks failed: {', '.join(failed)}", "\n".join(lines))
    return Summary("\n".join(lines))


def _executors(lake: Lake) -> str:
    modules = ("matchlake.hearthstone.training.learners", "lightgbm", "xgboost", "treelite")
    lake.spark.sparkContext.parallelize([0], 1).foreach(lambda _: [import_module(name) for name in modules])  # type: ignore[arg-type]
    return "they import matchlake and its learners"


def _write_access(lake: Lake) -> str:
    probe = lake.root / "_scratch" / uuid.uuid4().hex
    lake.spark.sparkContext.parallelize([0], 1).foreach(lambda _: (probe / "python").write(b""))
    try:
        (probe / "python").read()
        lake.spark.range(1).write.parquet((probe / "spark").uri)
    finally:
        probe.delete()
    return f"{lake.root} can be written by Python and by Spark"


if __name__ == "__main__":
    launch(run)
