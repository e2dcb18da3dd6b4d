"""A job's log on stderr, and its progress: one line that is redrawn on a terminal, and plain lines elsewhere."""

import contextlib
import logging
import os
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from matchlake.lake.summary import CONTROL_CHARACTER

REDRAW_SECONDS = 0.5
# Where lines cannot be redrawn, one is added after so long a silence.
SILENCE_SECONDS = 15.0
BAR_WIDTH = 12
# With the clock and the counts.
ROOM_FOR_BAR = BAR_WIDTH + 26
ERASE_LINE = "\r\x1b[K"
# How many of the tasks under way are done, and how many there are: (0, 0) outside Spark, and None outside a run.
Tasks = tuple[int, int] | None


class ProgressLog(logging.Handler):
    def __init__(self, stream: TextIO, job: str) -> None:
        super().__init__()
        self._stream = stream
        self._is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._started = self._last_line_at = time.monotonic()
        # The last message that was not indented.
        self._step = job
        self._is_drawn = False

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record)
        if record.levelno == logging.INFO and not message.startswith(" "):
            self._step = CONTROL_CHARACTER.sub(" ", message)
        self._print(message)

    @contextlib.contextmanager
    def showing(self, count_tasks: Callable[[], Tasks]) -> Iterator[None]:
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(REDRAW_SECONDS):
                is_due = self._is_terminal or time.monotonic() - self._last_line_at >= SILENCE_SECONDS
                with contextlib.suppress(Exception):  # The JVM may be gone, which the job itself will report.
                    if is_due and (tasks := count_tasks()):
                        with self.lock:  # type: ignore[union-attr]
                            if not ended.is_set():
                                self._show(*tasks)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            with self.lock:  # type: ignore[union-attr]
                ended.set()
                self._write("")

    def _show(self, done: int, total: int) -> None:
        tasks = f"{done:,} of {total:,} tasks done" if total else "still running"
        if not self._is_terminal:
            self._print(f"  {self._step}: {tasks}")
            return
        # The bar is of Spark's current stage, of which a step may have many.
        bar = f"stage [{'#' * (BAR_WIDTH * done // total):{BAR_WIDTH}}] {done:,}/{total:,}" if total else ""
        width = (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1
        room = min(max(width - ROOM_FOR_BAR, 10), 70)
        step = textwrap.shorten(self._step, room, placeholder="...")
        self._write(f"{self._clock()} {step:{room}} {bar}"[:width])
        self._is_drawn = True

    def _print(self, message: str) -> None:
        self._write(f"{self._clock()} {message}\n")
        self._last_line_at = time.monotonic()

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):  # A closed stderr must not end the job.
            self._stream.write(ERASE_LINE + text if self._is_drawn else text)
            self._stream.flush()
        self._is_drawn = False

    def _clock(self) -> str:
        return f"[{time.monotonic() - self._started:4.0f}s]"
