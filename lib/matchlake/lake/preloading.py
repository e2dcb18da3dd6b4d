"""Imports that take seconds, done while the driver waits for Spark."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matchlake.lake.lake import Lake


@contextlib.contextmanager
def importing(lake: "Lake", *modules: str) -> Iterator[None]:
    """Import these modules in the background.

    Code that needs one of them still imports it: that waits for the rest of it, or raises its error.
    """
    # PySpark launches the JVM by a fork, which can deadlock with a thread that is importing.
    lake.launch_jvm()
    importer = ThreadPoolExecutor(1)
    for module in modules:
        importer.submit(import_module, module)
    try:
        yield
    finally:
        importer.shutdown(cancel_futures=True)
