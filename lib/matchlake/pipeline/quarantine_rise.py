"""Follows the share of a dataset's records that is quarantined, and tells when it has risen."""

import math

import msgspec

# A rise is at least so many records, this share of all, so many times the usual share, and beyond chance.
MIN_RECORDS = 10
MIN_SHARE = 0.01
MIN_RATIO = 2
MIN_Z = 3


class Totals(msgspec.Struct, frozen=True):
    stored: int = 0
    rejected: int = 0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.stored + other.stored, self.rejected + other.rejected)

    @property
    def records(self) -> int:
        return self.stored + self.rejected

    @property
    def share(self) -> float:
        return self.rejected / max(self.records, 1)


class QuarantineShare(msgspec.Struct):
    """Records are judged in windows. The first one only sets what is usual."""

    window_start: Totals = Totals()
    # The sum of the windows that had no rise.
    usual: Totals = Totals()
    # While a rise lasts: its latest window, and the quarantine's size before it.
    rise: Totals | None = None
    rejected_before_rise: int = 0

    def update(self, now: Totals, window_records: int) -> None:
        window = Totals(now.stored - self.window_start.stored, now.rejected - self.window_start.rejected)
        if self.rise and now.rejected < self.rejected_before_rise + MIN_RECORDS:  # The records were mended.
            self.rise = None
        if window.stored < 0 or window.rejected < 0:
            self.window_start = now
            return
        is_high = self.usual.records > 0 and window.share > max(MIN_SHARE, MIN_RATIO * self.usual.share)
        if is_high and window.rejected < MIN_RECORDS:
            return  # The window grows until it tells.
        if is_high and _z_score(self.usual, window) > MIN_Z:
            if not self.rise:
                self.rejected_before_rise = self.window_start.rejected
            self.rise, self.window_start = window, now
        elif window.records >= window_records:
            self.rise, self.window_start = None, now
            self.usual += window


def _z_score(before: Totals, after: Totals) -> float:
    """Of the difference between two shares."""
    pooled = (before + after).share
    return (after.share - before.share) / math.sqrt(pooled * (1 - pooled) * (1 / before.records + 1 / after.records))
