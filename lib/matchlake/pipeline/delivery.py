"""Sends the openings and closings of alerts through Apprise, once each. A destination's URL is a secret."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from matchlake.lake.errors import UsageError, describe, keep_secret
from matchlake.lake.location import Location
from matchlake.lake.lock import acquire
from matchlake.pipeline import alerts
from matchlake.pipeline.alerts import Alert
from matchlake.pipeline.notes import fingerprint
from matchlake.pipeline.variables import expand_variables

FOLDER = "deliveries"
PROBLEMS = "problems.json"


@dataclass(frozen=True)
class Message:
    # The alert's id, and `opened` or `closed`.
    key: str
    at: datetime
    title: str
    body: str
    # Apprise's name for its colour.
    tone: str


class Destination:
    def __init__(self, number: int, setting: str) -> None:
        """`setting` is an Apprise URL, in which `${NAME}` stands for an environment variable."""
        import apprise

        url = expand_variables(setting, "alerts.notify")
        keep_secret({"token": url})
        self._service = apprise.Apprise()
        with _without_logs():
            if not self._service.add(url) or len(self._service) != 1:
                raise UsageError(f"entry {number} of alerts.notify is not one Apprise URL, such as json://host/path")
        self.id = fingerprint(url)
        self.name = f"destination {number} ({self._service[0].service_name})"

    def send(self, message: Message) -> bool:
        with _without_logs():
            return bool(self._service.notify(message.body, message.title, message.tone, body_format="text"))


@dataclass(frozen=True)
class Outbox:
    """What one destination is owed of one pipeline's alerts."""

    folder: Location
    destination: Destination

    def deliver(self, read_alerts: Callable[[], list[Alert]]) -> tuple[int, str | None]:
        """Send what is due, in order. Gives the number of messages sent, and why any are left."""
        try:
            history = read_alerts()
            if self._file.exists() and not self._due(history):
                return 0, None
            lock = acquire(self.folder / FOLDER)  # Not the lake's, since a service may be slow.
            try:
                return self._send(history)
            finally:
                lock.release()
        except Exception as error:  # The run may have failed because the store is down, and that error comes first.
            return 0, describe(error)

    @property
    def _file(self) -> Location:
        return self.folder / FOLDER / f"{self.destination.id}.json"

    def _due(self, history: Sequence[Alert]) -> list[Message]:
        """A new destination is told nothing of the alerts that had closed before it."""
        note = self._file.read_note()
        since = datetime.fromisoformat(note["since"]) if note else datetime.now(UTC)
        current = [alert for alert in history if not alert["closed_at"] or alert["closed_at"] > since]
        sent = set(note.get("sent", []))
        messages = [message for alert in current for message in _messages(alert) if message.key not in sent]
        return sorted(messages, key=lambda message: message.at)

    def _send(self, history: Sequence[Alert]) -> tuple[int, str | None]:
        due = self._due(history)
        note = self._file.read_note() or {"since": datetime.now(UTC).isoformat(), "sent": []}
        self._file.write_note(note)
        for sent, message in enumerate(due):
            if not self.destination.send(message):
                return (
                    sent,
                    f"{len(due) - sent:,} message(s) are left for the next run; `apprise -v -b test URL` says why",
                )
            note["sent"].append(message.key)
            self._file.write_note(note)
        return len(due), None


def problems(folder: Location) -> list[str]:
    """Why a pipeline's last run left messages unsent."""
    return (folder / FOLDER / PROBLEMS).read_note().get("problems", [])


def note_problems(folder: Location, found: list[str]) -> None:
    with contextlib.suppress(OSError):  # As in `deliver`, the store may be down.
        if found != problems(folder):
            (folder / FOLDER / PROBLEMS).write_note({"problems": found})


def _messages(alert: Alert) -> Iterator[Message]:
    name, title = alert["alert_id"], alerts.title(alert)
    tone = "failure" if alert["severity"] == alerts.CRITICAL else "warning"
    yield Message(f"{name} opened", alert["opened_at"], f"Opened: {title}", f"{alert['message']}\nAlert {name}", tone)
    if alert["closed_at"]:
        event = alert["message"].splitlines()[0].rstrip(":")
        body = f"{alert['ending']}\nIt was: {event}\nAlert {name}, open since {alert['opened_at']:%Y-%m-%d %H:%M} UTC"
        yield Message(f"{name} closed", alert["closed_at"], f"Closed: {title}", body, "success")


@contextlib.contextmanager
def _without_logs() -> Iterator[None]:
    """Apprise and its HTTP libraries log parts of the URL."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(level)
