"""What the cluster offers: its hosts and its task slots."""

import os
import re
import socket
import time

from pyspark.sql import SparkSession

from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.location import Location

SHARED_DISK = "spark.matchlake.sharedDisk"
EXECUTOR_WAIT_SECONDS = int(os.environ.get("MATCHLAKE_EXECUTOR_WAIT", 120))


def is_dynamic(spark: SparkSession) -> bool:
    return spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled", "false").lower() == "true"


def slots(spark: SparkSession) -> int:
    """How many tasks can run at once, now. `defaultParallelism` is no such count."""
    context = spark.sparkContext._jsc.sc()
    return context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile())


def await_executors(spark: SparkSession) -> None:
    """Spark would wait for ever on a cluster that has no room for the job."""
    deadline = time.monotonic() + EXECUTOR_WAIT_SECONDS
    while not is_dynamic(spark) and not slots(spark):
        if time.monotonic() > deadline:
            raise MatchlakeError(
                f"no executor started within {EXECUTOR_WAIT_SECONDS} s; check that the cluster has free cores and "
                "memory for this job, or raise MATCHLAKE_EXECUTOR_WAIT"
            )
        time.sleep(0.1)


def require_reachable(spark: SparkSession, location: Location) -> None:
    """Refuse a path on the driver's disk when executors run elsewhere: each would use a disk of its own."""
    master = str(spark.sparkContext.master)
    if not location.is_local or master.startswith("local") or spark.conf.get(SHARED_DISK, "false") == "true":
        return
    executors = spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
    hosts = re.findall(r"([^/,]+):\d+", master) + [executor.host() for executor in executors]
    if not master.startswith("spark://") or not all(map(_is_this_host, hosts)):
        raise UsageError(
            f"{location} is on the driver's disk, but the cluster has other hosts; "
            f"use a URI such as s3a://bucket/lake, or set {SHARED_DISK}=true if every host mounts that path"
        )


def _is_this_host(host: str) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((host, 0))
        except OSError:
            return False
    return True


def executors(spark: SparkSession) -> int:
    """In local mode the driver is the one executor; elsewhere it is listed but runs no task."""
    return max(1, len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) - 1)
