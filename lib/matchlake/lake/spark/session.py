"""Starts Spark, filling in only the settings that the user left open."""

import contextlib
import logging
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.silence import silenced
from matchlake.lake.spark import jars, java
from matchlake.lake.spark.settings import connect_to_jvm, jvm_settings, spark_settings

log = logging.getLogger(__name__)

# By how a supported Spark's version begins.
JAVA_VERSIONS = {"3.5": (11, 17), "4": (17, 21, 25)}
DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
DEFAULTS = {
    "spark.app.name": "matchlake",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.databricks.delta.snapshotPartitions": "1",
    # PySpark 4 would tell the JVM the Python line of every column expression.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    # Up to this many files, the driver looks them up itself, which is quicker than a Spark job.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "200",
    # A fit that lacks slots should say so within a minute, not after ten.
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "5s",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": "10",
    # A fit's task that has lost its peer waits in native code, and would hold its slot. Its executor is replaced.
    "spark.task.reaper.enabled": "true",
    "spark.task.reaper.pollingInterval": "2s",
    "spark.task.reaper.killTimeout": "30s",
    "spark.task.reaper.threadDump": "false",
}
LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    # There is one session, so Spark 4 need not give it a class loader of its own.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
}
# For a JVM that matchlake launches. Under spark-submit these, and Spark's log, are the operator's.
LAUNCH_DEFAULTS = {"spark.driver.memory": "4g", "spark.ui.showConsoleProgress": "false"}


def start(s3: bool = False, defaults: Mapping[str, str] | None = None) -> SparkSession:
    """A new session. `s3` adds the S3A connector, and `defaults` apply where the user has set nothing."""
    launch_jvm(s3)
    given = spark_settings()
    master = given.get("spark.master", "local")
    ours = DEFAULTS | dict(defaults or {})
    if is_local(master):
        ours |= {name: value for name, value in LOCAL_DEFAULTS.items() if name not in ours}
    settings = {name: value for name, value in ours.items() if name not in given}
    extensions = given.get("spark.sql.extensions", "")
    if DELTA_EXTENSION not in extensions:
        settings["spark.sql.extensions"] = f"{extensions},{DELTA_EXTENSION}".strip(",")
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    spark = SparkSession.builder.config(map=dict(settings)).getOrCreate()
    # The jars of a JVM that matchlake launched are known; elsewhere, their lack would show as an obscure failure.
    if "delta-spark" not in given.get("spark.jars", "") and not has_class(
        spark, "io.delta.tables.DeltaTable", "isDeltaTable"
    ):
        raise UsageError(f"Delta is not on Spark's classpath; submit with --packages {','.join(jars.main_packages())}")
    return spark


def is_local(master: str) -> bool:
    """Whether the driver is the one executor."""
    return bool(re.fullmatch(r"local(\[.*\])?", master))


def check_session(spark: SparkSession) -> None:
    """Refuse a session that jobs cannot run on."""
    check_spark(spark.version)
    if DELTA_EXTENSION not in str(spark.conf.get("spark.sql.extensions", "")):
        raise UsageError(f"this Spark session lacks Delta; set spark.sql.extensions={DELTA_EXTENSION}")


def refuse_spark_connect(spark: SparkSession | None) -> None:
    """Jobs send Python functions to the executors through the SparkContext, which a Connect client lacks."""
    if spark is not None:
        is_connect = ".connect." in type(spark).__module__
    elif "SPARK_REMOTE" in os.environ or "SPARK_CONNECT_MODE_ENABLED" in os.environ:
        is_connect = True
    else:
        settings = spark_settings()
        is_connect = "spark.remote" in settings or settings.get("spark.api.mode") == "connect"
    if is_connect:
        raise UsageError(
            "Spark Connect is not supported; use a classic session or spark-submit, without SPARK_REMOTE or --remote"
        )


def check_spark(version: str) -> tuple[int, ...]:
    """The versions of Java that this Spark runs on. An unsupported Spark is refused."""
    for series, java_versions in JAVA_VERSIONS.items():
        if version.startswith(f"{series}."):
            return java_versions
    raise UsageError(f"Spark {version} is not supported; use Spark 3.5 or 4")


def check_java() -> int:
    """The version of the Java that Spark would use. An unsuitable one is refused."""
    return java.version(check_spark(pyspark.__version__))


def has_class(spark: SparkSession, name: str, static_method: str) -> bool:
    """Whether a class is on the driver's classpath, given a method of it that takes one string.

    Spark looks the method up to plan this query, which is never run.
    """
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)  # PySpark 4 logs each failed query as an error.
    try:
        spark.sql(f"SELECT java_method('{name}', '{static_method}', '')")
    except (PySparkException, Py4JJavaError):
        return False
    finally:
        logging.disable(disabled)
    return True


@contextlib.contextmanager
def temporary_defaults(spark: SparkSession, defaults: Mapping[str, str]) -> Iterator[None]:
    """Settings for one step alone, and only where the user has set nothing."""
    unset = [name for name in defaults if spark.conf.get(name, None) is None]
    for name in unset:
        spark.conf.set(name, defaults[name])
    try:
        yield
    finally:
        for name in unset:
            spark.conf.unset(name)


def launch_jvm(s3: bool, archives_classes: bool = False) -> None:
    """The first half of `start`, unless a JVM is running already."""
    check_spark(pyspark.__version__)
    if jvm_settings():
        return
    java_options = java.OPTIONS + java.class_archive_options(check_java(), archives_classes)
    own_arguments = os.environ.get("PYSPARK_SUBMIT_ARGS", "pyspark-shell")
    settings = _launch_settings(s3, own_arguments, java_options)
    if "spark.jars.packages" in settings:
        log.info("Resolving Spark's jars; the first time, they come from Maven Central")
    options = [f"--conf={name}={value}" for name, value in settings.items()]
    # The user's own arguments come last, so they win.
    os.environ["PYSPARK_SUBMIT_ARGS"] = f"{shlex.join(options)} {own_arguments}"
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with silenced() as output:
        try:
            connect_to_jvm()
        except Exception as error:
            output.seek(0)
            causes = re.findall(r"^.*(?:Exception|Error).*", output.read().decode(errors="replace"), re.MULTILINE)
            cause = causes[-1][:300] if causes else error
            raise MatchlakeError(f"Spark did not start ({cause}); run `matchlake doctor --verbose`") from error
        finally:
            os.environ["PYSPARK_SUBMIT_ARGS"] = own_arguments


def _launch_settings(s3: bool, own_arguments: str, java_options: list[str]) -> dict[str, str]:
    given = spark_settings()
    if "spark.driver.memory" not in given and "driver-memory" not in own_arguments:
        java_options = [*java_options, "-Xms1g"]  # It might not fit in a heap of the user's.
    defaults = LAUNCH_DEFAULTS | {"spark.driver.extraJavaOptions": shlex.join(java_options)}
    if not log.isEnabledFor(logging.DEBUG):
        defaults["spark.log.level"] = "OFF"
    return {name: value for name, value in defaults.items() if name not in given} | jars.jar_settings(given, s3)
