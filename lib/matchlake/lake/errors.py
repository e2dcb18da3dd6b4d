"""Failures that a user can act on, each with its exit code."""

import contextlib
import os
import re
from collections.abc import Iterator

SECRET_NAME = re.compile(r"secret|password|token|api.?key|access.?key", re.IGNORECASE)
RAISED_IN_WORKER = re.compile(r"^matchlake\.lake\.errors\.\w+: (.*)", re.MULTILINE)
_secrets: set[str] = set()


class MatchlakeError(Exception):
    """The message names the cause and the remedy, in one line."""

    exit_code = 1
    # How `ops.runs` records it.
    status = "failed"

    def __init__(self, message: str, findings: str = "") -> None:
        """`findings` are results that came before the failure, for stdout."""
        super().__init__(message)
        self.findings = findings


class TooLittleData(MatchlakeError):
    """More data would mend it, so a scheduled run waits."""


class UsageError(MatchlakeError):
    exit_code = 2


class DataRefused(MatchlakeError):
    """A data check blocked the run."""

    exit_code = 3
    status = "blocked"


class FilesRefused(DataRefused):
    """Certain files are at fault. `reasons` says why, by their names."""

    def __init__(self, message: str, findings: str = "", reasons: dict[str, str] | None = None) -> None:
        super().__init__(message, findings)
        self.reasons = reasons or {}


class Shifted(DataRefused):
    """Shift that the user has asked to fail on."""


class WriteForbidden(DataRefused):
    """A rule that the user has put on a table forbids the write."""


@contextlib.contextmanager
def as_raised_in_workers() -> Iterator[None]:
    """One of these errors that an executor raises arrives wrapped in Spark's own."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == "PythonException" and RAISED_IN_WORKER.search(str(error)):
            raise MatchlakeError(describe(error)) from error
        raise


def seconds_in(variable: str, default: float) -> float:
    """A length of time that the user may set in an environment variable."""
    try:
        return float(os.environ.get(variable, default))
    except ValueError:
        raise UsageError(f"{variable} must be a number of seconds") from None


def keep_secret(settings: dict[str, str]) -> None:
    """Have `redact` hide the credentials among these settings."""
    _secrets.update(value for name, value in settings.items() if SECRET_NAME.search(name) and len(value) >= 6)


def redact(text: str) -> str:
    keep_secret(dict(os.environ))
    for secret in _secrets:
        text = text.replace(secret, "***")
    return text


def describe(error: BaseException) -> str:
    """One line for the terminal and `ops.runs`: the root cause, with no stack trace and no credential."""
    if isinstance(error, MatchlakeError):
        return redact(str(error))
    try:
        text = str(error)
    except Exception:  # A Java error asks the JVM for its text, and the JVM may be gone.
        text = "the Spark driver stopped"
    # delta-rs gives each cause a line of its own, in colour.
    text = re.sub(r"\s*\n\s*↳", ":", re.sub(r"\x1b\[[\d;]*m", "", text))
    # A failure in a worker or in the JVM arrives wrapped in several others.
    if own := RAISED_IN_WORKER.search(text):
        return redact(own[1])
    causes = re.findall(r"^(?:Caused by: |: )?([\w.$]+(?:Error|Exception): .*)", text, re.MULTILINE)
    line = causes[-1] if causes else f"{type(error).__name__}: {text}".splitlines()[0]
    return redact(line)[:600]
