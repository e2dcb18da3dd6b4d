"""Imports that take seconds, done while the driver waits for Spark."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module


@contextlib.contextmanager
def importing(*modules: str) -> Iterator[None]:
    """Import these modules in the background.

    Code that needs one of them still imports it: that waits for the rest of it, or raises its error.
    """
    importer = ThreadPoolExecutor(1)
    for module in modules:
        importer.submit(import_module, module)
    try:
        yield
    finally:
        importer.shutdown(cancel_futures=True)
