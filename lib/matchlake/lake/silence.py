"""Keeps native code and child processes off the terminal."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Iterator
from typing import IO

log = logging.getLogger(__name__)


@contextlib.contextmanager
def silenced() -> Iterator[IO[bytes]]:
    """Send descriptors 1 and 2 to a file; under --verbose, both to stderr. A child started here keeps them so."""
    with tempfile.TemporaryFile() as output:
        saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        for descriptor in saved:
            os.dup2(saved[2] if log.isEnabledFor(logging.DEBUG) else output.fileno(), descriptor)
        try:
            yield output
        finally:
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)
