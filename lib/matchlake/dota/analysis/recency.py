"""The newest drafts in the lake, and saying how recent they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from matchlake.dota import reading
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.history import RECENT_MATCHES
from matchlake.dota.tables import MATCHES, PUBLIC_MATCHES
from matchlake.lake.folder import LakeFolder


@dataclass(frozen=True)
class AsOf:
    """The newest match that an answer rests on."""

    match_id: int | None
    patch: str | None
    date: str | None

    @classmethod
    def of(cls, match_id: int, patch: str, start_time: float | None) -> "AsOf":
        return cls(match_id if match_id > 0 else None, patch or None, day_of(start_time))

    @classmethod
    def of_drafts(cls, drafts: Drafts) -> "AsOf":
        if not len(drafts):
            return cls(None, None, None)
        return cls.of(int(drafts.match_id[-1]), str(drafts.patch[-1]), drafts.start_time[-1])

    def __str__(self) -> str:
        when = "no date"
        if self.date:
            days = (datetime.now(UTC).date() - datetime.fromisoformat(self.date).date()).days
            when = f"{self.date}, {days:,} day(s) ago" if days > 0 else self.date
        match = f"match {self.match_id}" if self.match_id else "a match with no id"
        return f"{match} ({when}; {f'patch {self.patch}' if self.patch else 'patch unknown'})"


def newest_drafts(lake: LakeFolder, datasets: Sequence[str] | None) -> Drafts:
    """Of these datasets, or of all. They may have public matches alone."""
    for dataset in datasets or []:
        if not lake.count(PUBLIC_MATCHES, dataset=dataset):
            lake.require(MATCHES, [dataset])
    return reading.read_drafts(lake, datasets, newest=RECENT_MATCHES)


def day_of(start_time: float | None) -> str | None:
    if start_time is None or np.isnan(start_time):
        return None
    return str(np.datetime64(int(start_time), "s").astype("datetime64[D]"))
