import io
import logging
import os
import pty
import re
import time

from matchlake.command import progress
from matchlake.command.progress import ProgressLog


def run_job(stream, monkeypatch, tasks):
    """A step that lasts until its progress has been asked for three times."""
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0.001)
    monkeypatch.setattr(progress, "SILENCE_SECONDS", 0.01)
    monkeypatch.setenv("TERM", "xterm")
    handler, asked = ProgressLog(stream, "job"), []
    handler.handle(logging.makeLogRecord({"msg": "Reading", "levelno": logging.INFO}))
    with handler.showing(lambda: asked.append(1) or tasks):
        while len(asked) < 3:
            time.sleep(0.005)


def test_a_terminal_gets_one_line_that_is_redrawn_and_then_erased(monkeypatch):
    reader, writer = pty.openpty()
    with os.fdopen(writer, "w") as terminal:
        run_job(terminal, monkeypatch, (2, 8))
        shown = b""
        while not shown.endswith(progress.ERASE_LINE.encode()):
            shown += os.read(reader, 65536)
    assert shown.count(b"\n") == 1
    assert re.search(rb"Reading +stage \[### {9}] 2/8", shown)


def test_a_file_gets_plain_lines_and_none_outside_a_run(monkeypatch):
    run_job(log := io.StringIO(), monkeypatch, (2, 8))
    assert re.fullmatch(r"\[ +\ds] Reading\n(\[ +\ds]   Reading: 2 of 8 tasks done\n){2,}", log.getvalue())
    run_job(log := io.StringIO(), monkeypatch, None)
    assert log.getvalue().count("\n") == 1
