"""What each pipeline keeps between runs, beside the tables. A pipeline is a game's dataset."""

import hashlib
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.pipeline.quarantine_rise import QuarantineShare

FILE = "notes.json"
STOPPED_AFTER = timedelta(days=7)


class Refusal(msgspec.Struct):
    """Why a file is set aside. It stands while the file, and the settings that it was read with, stay the same."""

    reason: str
    fingerprint: str
    tried_at: datetime


class Notes(msgspec.Struct):
    game: str
    dataset: str
    ran_at: datetime | None = None
    # Found true at the start of a run, it means that the last one was killed.
    is_running: bool = False
    # A fingerprint of the lake after the last run that left nothing due.
    settled: str | None = None
    # By file name.
    refused: dict[str, Refusal] = {}
    # The versions of the source table and the quarantine when they were last counted.
    counted_versions: list[int] = []
    stored_rows: int = 0
    arrived_at: datetime | None = None
    quarantine: QuarantineShare = msgspec.field(default_factory=QuarantineShare)

    @property
    def has_stopped(self) -> bool:
        return not self.ran_at or datetime.now(UTC) - self.ran_at >= STOPPED_AFTER

    def save(self, lake: LakeFolder) -> None:
        (folder_of(lake, self.game, self.dataset) / FILE).write_note(msgspec.to_builtins(self))


def folder_of(lake: LakeFolder, game: str, dataset: str) -> Location:
    return lake.notes / "pipelines" / f"{game}-{fingerprint(dataset)}"


def load(lake: LakeFolder, game: str, dataset: str) -> Notes:
    return _read(folder_of(lake, game, dataset)) or Notes(game, dataset)


def load_all(lake: LakeFolder) -> list[Notes]:
    """Those of every pipeline that has run on this lake."""
    found = [_read(folder) for folder, info in (lake.notes / "pipelines").listing().items() if not info.is_file]
    return sorted((notes for notes in found if notes), key=lambda notes: (notes.game, notes.dataset))


def forget(lake: LakeFolder, game: str, dataset: str) -> None:
    """The folder of deliveries stays, so that the closing of the pipeline's alerts is still sent."""
    for file, info in folder_of(lake, game, dataset).listing().items():
        if info.is_file:
            file.delete()


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:16]


def _read(folder: Location) -> Notes | None:
    try:
        return msgspec.convert((folder / FILE).read_note(), Notes)
    except msgspec.ValidationError:
        return None
