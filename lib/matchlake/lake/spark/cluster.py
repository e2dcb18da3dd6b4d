"""What the cluster offers. PySpark does not tell, so small jobs find out."""

import os
import re
import socket
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pyspark.sql import SparkSession

from matchlake.lake.errors import MatchlakeError, UsageError, seconds_in
from matchlake.lake.location import Location
from matchlake.lake.spark.session import is_local

SHARED_DISK = "spark.matchlake.sharedDisk"
PROBE_SECONDS = 1.0


@dataclass(frozen=True)
class Capacity:
    """How many tasks can run at once, and on how many executors."""

    slots: int
    executors: int


def is_dynamic(spark: SparkSession) -> bool:
    return spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled", "false").lower() == "true"


def capacity(spark: SparkSession, wanted: int) -> Capacity:
    """The cluster's capacity just now, counting no further than `wanted` slots."""
    context = spark.sparkContext
    conf = context.getConf()
    # Unless the user has set it, the default parallelism is the count of cores, but on a cluster at least 2.
    if not conf.contains("spark.default.parallelism"):
        wanted = max(1, min(wanted, context.defaultParallelism // int(conf.get("spark.task.cpus", "1"))))
        if is_local(str(context.master)):
            return Capacity(wanted, 1)

    def occupy(_: int) -> tuple[tuple[str, int], float, float]:
        started = time.monotonic()
        time.sleep(PROBE_SECONDS)
        executor = socket.gethostname(), os.getppid()
        return executor, started, time.monotonic()

    spans = defaultdict(list)
    for executor, started, ended in _unless_stuck(
        spark, context.parallelize(range(wanted), wanted).map(occupy).collect
    ):
        spans[executor].append((started, ended))
    return Capacity(sum(map(peak_overlap, spans.values())), len(spans))


def executor_memory(spark: SparkSession) -> int:
    """The bytes that Python and native libraries may use on each executor."""
    return memory_beside_the_heap(str(spark.sparkContext.master), dict(spark.sparkContext.getConf().getAll()))


def memory_beside_the_heap(master: str, settings: Mapping[str, str]) -> int:
    """A container's limit leaves only the overhead. Where there is none, the heap's size hints at the host's."""
    if is_local(master):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    heap, overhead, python = (
        in_bytes(settings.get(f"spark.executor.{name}", default))
        for name, default in (("memory", "1g"), ("memoryOverhead", "0"), ("pyspark.memory", "0"))
    )
    if master.startswith(("yarn", "k8s")):
        return (overhead or max(heap // 10, in_bytes("384m"))) + python  # Spark's default.
    return heap + overhead + python


def in_bytes(size: str) -> int:
    """A size as Spark's settings give it, such as `4g`. Without a unit it is in MiB."""
    number, unit = re.findall(r"(\d+)\s*([bkmgtp]?)", size.lower())[0]
    return int(number) * 1024 ** "bkmgtp".index(unit or "m")


def slots_with_memory(spark: SparkSession, wanted: int, task_bytes: int) -> int:
    """How many tasks of this size can run at once, up to `wanted`. Every executor is taken to hold one."""
    found = capacity(spark, wanted)
    return min(found.slots, found.executors * max(executor_memory(spark) // task_bytes, 1))


def peak_overlap(spans: Sequence[tuple[float, float]]) -> int:
    """The largest number of these time spans that hold one moment."""
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def count_tasks(spark: SparkSession) -> tuple[int, int]:
    """How many tasks of the running stages are done, and how many they have."""
    tracker = spark.sparkContext.statusTracker()
    stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
    return sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)


def await_executors(spark: SparkSession) -> None:
    """Spark would wait for ever on a cluster that has no room for the job."""
    if not is_local(str(spark.sparkContext.master)):
        _unless_stuck(spark, spark.sparkContext.parallelize([0], 1).collect)


def require_reachable(spark: SparkSession, location: Location) -> None:
    """Refuse a path on the driver's disk when executors run elsewhere: each would use a disk of its own."""
    master = str(spark.sparkContext.master)
    if not location.is_local or master.startswith("local") or spark.conf.get(SHARED_DISK, "false") == "true":
        return
    is_own_master = master.startswith("spark://") and all(map(_is_this_host, re.findall(r"([^/,]+):\d+", master)))
    if not is_own_master or _executor_hosts(spark) != {socket.gethostname()}:
        raise UsageError(
            f"{location} is on the driver's disk, but the cluster has other hosts; "
            f"use a URI such as s3a://bucket/lake, or set {SHARED_DISK}=true if every host mounts that path"
        )


def _executor_hosts(spark: SparkSession) -> set[str]:
    tasks = spark.sparkContext.defaultParallelism
    return set(spark.sparkContext.parallelize(range(tasks), tasks).map(lambda _: socket.gethostname()).collect())


def _is_this_host(host: str) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((host, 0))
        except OSError:
            return False
    return True


def _unless_stuck[Result](spark: SparkSession, action: Callable[[], Result]) -> Result:
    """Run a short Spark job, and give up if no executor takes it."""
    if is_dynamic(spark):  # Executors come when there is work, and that may take any time.
        return action()
    seconds = seconds_in("MATCHLAKE_EXECUTOR_WAIT", 120)
    group = uuid.uuid4().hex

    def run() -> Result:
        spark.sparkContext.setJobGroup(group, "matchlake: looking for executors")
        return action()

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result(seconds)
        except TimeoutError:
            raise MatchlakeError(
                f"no executor started within {seconds:g} s; check that the cluster has free cores and "
                "memory for this job, or raise MATCHLAKE_EXECUTOR_WAIT"
            ) from None
        finally:
            spark.sparkContext.cancelJobGroup(group)
