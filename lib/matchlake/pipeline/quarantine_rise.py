"""Follows the share of a dataset's records that is quarantined, and tells when it has risen."""

import msgspec
import numpy as np

# A rise is at least so many records, this share of all, so many times the usual share, and beyond chance.
MIN_RECORDS = 10
MIN_SHARE = 0.01
MIN_RATIO = 2
MIN_G = 15
# A window that tells neither way grows, up to so many times its size.
MAX_GROWTH = 10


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
    # While a rise lasts: the sum of its windows, and the quarantine's size before it.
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
        if is_high and window.rejected >= MIN_RECORDS and (self.rise or _differ(self.usual, window)):
            if not self.rise:
                self.rejected_before_rise = self.window_start.rejected
            self.rise, self.window_start = window + (self.rise or Totals()), now
            return
        is_usual = not is_high and (not self.rise or _differ(self.rise, window))
        if window.records >= window_records * (1 if is_usual else MAX_GROWTH):
            self.rise, self.window_start = None, now
            self.usual += window


def _differ(first: Totals, second: Totals) -> bool:
    """Whether two shares differ beyond chance."""
    from scipy import special  # Here, since `status` and an idle run load this module.

    from matchlake.quality.shift import g_test

    if not second.records:
        return False
    p_value = g_test(np.array(first.share), np.array(second.share), first.records, second.records)
    return bool(p_value < special.chdtrc(1, MIN_G))
