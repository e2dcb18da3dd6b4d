"""Dates a log's games. Its lines give only the time of day; the client names the log's folder by when it started."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

FOLDER_NAME = re.compile(r"Hearthstone_(2\d{3}(?:_\d\d){5})")
# The clock may be put back by this much, as when summer time ends. A longer step back is a new day.
MAX_STEP_BACK = timedelta(hours=1)


class LogClock:
    def __init__(self, path: str) -> None:
        self._now: datetime | None = None
        if names := FOLDER_NAME.findall(path):
            with suppress(ValueError):
                self._now = datetime.strptime(names[-1], "%Y_%m_%d_%H_%M_%S")

    def advance_to(self, time_of_day: str) -> datetime | None:
        """The next moment with this time of day. None if the folder or the line does not tell."""
        if self._now is None:
            return None
        try:
            moment = datetime.combine(self._now.date(), time.fromisoformat(time_of_day))
        except ValueError:
            return None
        if moment < self._now - MAX_STEP_BACK:
            moment += timedelta(days=1)
        self._now = moment
        return moment
