"""Stops Spark's work on a write once the right to write is lost."""

import contextlib
import threading
import uuid
from collections.abc import Callable, Iterator

from pyspark.sql import SparkSession

from matchlake.lake.errors import MatchlakeError

CHECK_SECONDS = 1.0
CANCEL_SECONDS = 0.02


@contextlib.contextmanager
def only_while(spark: SparkSession, verify: Callable[[], None]) -> Iterator[None]:
    """Cancel the Spark jobs that the block starts, from the moment that `verify` raises.

    Spark's Delta commits at the end of a write that may take minutes, and offers no hook before it does.
    """
    verify()
    context, tag = spark.sparkContext, uuid.uuid4().hex
    ended = threading.Event()
    failures: list[MatchlakeError] = []

    def watch() -> None:
        while not failures and not ended.wait(CHECK_SECONDS):
            try:
                verify()
            except MatchlakeError as error:
                failures.append(error)
            except OSError:  # The store may be back in time. If not, the lease lapses.
                continue
        while not ended.wait(CANCEL_SECONDS):  # One write is several jobs.
            context.cancelJobsWithTag(tag)

    watcher = threading.Thread(target=watch, daemon=True)
    context.addJobTag(tag)
    watcher.start()
    try:
        yield
    except Exception as error:
        if failures:
            raise failures[0] from error
        raise
    finally:
        ended.set()
        context.removeJobTag(tag)
