"""`ops.alerts`: a row opens when a condition begins, and closes when it ends. Reading it needs no Spark."""

import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from matchlake.lake.folder import LakeFolder
from matchlake.lake.tables.schema import Table

if TYPE_CHECKING:
    from matchlake.lake.lake import Lake

ALERTS = Table("ops.alerts")
SHIFT, PERFORMANCE_DROP = "shift", "performance_drop"
FAILED_JOB, REFUSED_FILE = "failed_job", "refused_file"
QUARANTINE_RISE, QUIET_FEED = "quarantine_rise", "quiet_feed"
FAILED_EXPORT = "failed_export"
KINDS = (FAILED_JOB, FAILED_EXPORT, PERFORMANCE_DROP, SHIFT, REFUSED_FILE, QUARANTINE_RISE, QUIET_FEED)
CRITICAL, WARNING = "critical", "warning"
# Some chat services refuse a message of over 2,000 characters.
MAX_EVENT_LENGTH = 1400
# A row of the table.
type Alert = dict[str, Any]


@dataclass(frozen=True)
class Condition:
    """Something that holds now. Its kind and its subject tell it from a pipeline's others."""

    kind: str
    event: str
    remedy: str
    severity: str = WARNING
    subject: str = ""

    @property
    def message(self) -> str:
        event = self.event if len(self.event) <= MAX_EVENT_LENGTH else f"{self.event[:MAX_EVENT_LENGTH]}..."
        # A path need not be valid UTF-8.
        return f"{event}\n{self.remedy}".encode(errors="backslashreplace").decode()


def command(lake: LakeFolder, *words: str) -> str:
    """A matchlake command on this lake, ready to be pasted into a shell."""
    return shlex.join(["matchlake", *words, "--lake", str(lake.root)])


def of_pipeline(lake: LakeFolder, game: str, dataset: str) -> list[Alert]:
    return [alert for alert in lake.read_records(ALERTS) if (alert["game"], alert["dataset"]) == (game, dataset)]


def still_open(alerts: Sequence[Alert]) -> list[Alert]:
    """Worst first."""
    return sorted(
        (alert for alert in alerts if alert["closed_at"] is None),
        key=lambda alert: (alert["severity"] != CRITICAL, alert["opened_at"], alert["subject"]),
    )


def title(alert: Alert) -> str:
    return f"{alert['game']} {alert['dataset']}: {alert['kind'].replace('_', ' ')}"


def update(lake: "Lake", game: str, dataset: str, conditions: Sequence[Condition], endings: Mapping[str, str]) -> None:
    """Open an alert for each new condition, and close those whose condition is not given.

    `endings` has the kinds that may be closed, each with a sentence on why.
    """
    now = datetime.now(UTC)
    before = {(alert["kind"], alert["subject"]): alert for alert in still_open(of_pipeline(lake, game, dataset))}
    changed = []
    for condition in conditions:
        current = {"severity": condition.severity, "message": condition.message}
        alert = before.pop((condition.kind, condition.subject), None)
        if not alert:
            identity = {"game": game, "dataset": dataset, "kind": condition.kind, "subject": condition.subject}
            life = {"opened_at": now, "closed_at": None, "ending": None}
            changed.append({"alert_id": secrets.token_hex(6)} | life | identity | current)
        elif alert | current != alert:
            changed.append(alert | current)
    for alert in before.values():
        if alert["kind"] in endings:
            changed.append(alert | {"closed_at": now, "ending": endings[alert["kind"]]})
    if changed:
        lake.writer(ALERTS).upsert(changed)
