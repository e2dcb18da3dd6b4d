"""Starts Spark, filling in only the settings that the user left open."""

import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.silence import silenced
from matchlake.lake.spark import jars
from matchlake.lake.spark.settings import given_settings

log = logging.getLogger(__name__)

JAVA_VERSIONS = (11, 17)
DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
DEFAULTS = {
    "spark.app.name": "matchlake",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.databricks.delta.snapshotPartitions": "1",
    # Up to this many files, a table is read without replaying its log, and without a job to look the files up.
    "spark.databricks.delta.allFilesInCrc.thresholdNumFiles": "200",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "200",
    # A fit that lacks slots should say so within a minute, not after ten.
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "5s",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": "10",
}
LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
}
LAUNCH_DEFAULTS = {
    "spark.driver.memory": "4g",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -Xms1g "
    # The optimising compiler would take a core for most of a short job; this keeps it to the loops over rows.
    "-XX:Tier4InvocationThreshold=100000 -XX:Tier4MinInvocationThreshold=20000 "
    "-XX:Tier4CompileThreshold=200000 -XX:Tier4BackEdgeThreshold=400000",
}


def start(s3: bool = False, defaults: dict[str, str] | None = None) -> SparkSession:
    """The running session, or a new one."""
    if running := SparkSession.getActiveSession():
        return running
    if not SparkContext._gateway and "PYSPARK_GATEWAY_PORT" not in os.environ:
        _launch_jvm(s3)
    given = given_settings()
    _check_classpath()
    is_local = re.fullmatch(r"local(\[.*\])?", given.get("spark.master", "local"))
    defaults = DEFAULTS | (LOCAL_DEFAULTS if is_local else {}) | _s3_defaults() | (defaults or {})
    settings = {name: value for name, value in defaults.items() if name not in given}
    extensions = given.get("spark.sql.extensions", "")
    if DELTA_EXTENSION not in extensions:
        settings["spark.sql.extensions"] = f"{extensions},{DELTA_EXTENSION}".strip(",")
    if is_local or given["spark.master"].startswith("local-cluster"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if not log.isEnabledFor(logging.DEBUG):
        log4j = SparkContext._jvm.org.apache.logging.log4j  # type: ignore[union-attr]
        log4j.core.config.Configurator.setRootLevel(log4j.Level.OFF)
        settings.setdefault("spark.log.level", given.get("spark.log.level", "OFF"))
    return SparkSession.builder.config(map=dict(settings)).getOrCreate()


def check_java() -> str:
    """The version of the Java that Spark would use."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    remedy = "install JDK 17 and point JAVA_HOME at it"
    if not java:
        raise MatchlakeError(f"no Java found{f' in JAVA_HOME ({home})' if home else ''}; {remedy}")
    reply = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', reply)
    if not version or int(version[1]) not in JAVA_VERSIONS:
        found = f"Java {version[1]}" if version else "not a working Java"
        raise MatchlakeError(f"{java} is {found}, and Spark 3.5 needs Java 11 or 17; {remedy}")
    return f"Java {version[1]}"


def check_spark(version: str) -> None:
    if not version.startswith("3.5."):
        raise UsageError(f"Spark {version} is not supported; use Spark 3.5, the newest that SynapseML is built for")


def _launch_jvm(s3: bool) -> None:
    check_spark(pyspark.__version__)
    check_java()
    given = given_settings()
    settings = {name: value for name, value in LAUNCH_DEFAULTS.items() if name not in given}
    if "spark.driver.memory" in given or "driver-memory" in os.environ.get("PYSPARK_SUBMIT_ARGS", ""):
        settings.pop("spark.driver.extraJavaOptions", None)  # Its initial heap may not fit in hers.
    settings |= jars.jar_settings(given, s3)
    if "spark.jars.packages" in settings:
        log.info("Fetching Spark's jars from Maven Central (once)")
    conf = SparkConf().setAll(list(settings.items()))
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with silenced() as chatter:
        try:
            SparkContext._ensure_initialized(conf=conf)
        except Exception as error:
            chatter.seek(0)
            causes = re.findall(r"^.*(?:Exception|Error).*", chatter.read().decode(errors="replace"), re.MULTILINE)
            cause = causes[-1][:300] if causes else error
            raise MatchlakeError(f"Spark did not start ({cause}); run `matchlake doctor --verbose`") from error


def has_class(name: str) -> bool:
    return SparkContext._jvm.org.apache.spark.util.Utils.classIsLoadable(name)  # type: ignore[union-attr]


def _check_classpath() -> None:
    check_spark(getattr(SparkContext._jvm.org.apache.spark, "package").SPARK_VERSION())  # type: ignore[union-attr]  # noqa: B009
    if not has_class(DELTA_EXTENSION):
        raise UsageError(f"Delta is not on Spark's classpath; submit with --packages {jars.DELTA},{jars.SYNAPSEML}")


def _s3_defaults() -> dict[str, str]:
    """Hadoop reads the AWS keys from the environment, but not the endpoint."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL")
    s3a = {"endpoint": endpoint, "path.style.access": endpoint and "true", "endpoint.region": os.getenv("AWS_REGION")}
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in s3a.items() if value}
