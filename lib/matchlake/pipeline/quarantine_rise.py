"""Follows the share of a dataset's records that is quarantined, and tells when it has risen."""

import msgspec

# A rise is at least so many records, this share of all, and so many times the usual share.
MIN_RECORDS = 10
MIN_SHARE = 0.01
MIN_RATIO = 2


class Totals(msgspec.Struct, frozen=True):
    stored: int = 0
    rejected: int = 0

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
        has_risen = self._is_rise(window)
        if has_risen:
            if not self.rise:
                self.rejected_before_rise = self.window_start.rejected
            self.rise = window
        if has_risen or window.records >= window_records:
            self.window_start = now
        if not has_risen and window.records >= window_records:
            self.rise = None
            self.usual = Totals(self.usual.stored + window.stored, self.usual.rejected + window.rejected)

    def _is_rise(self, window: Totals) -> bool:
        is_high = window.share > max(MIN_SHARE, MIN_RATIO * self.usual.share)
        return self.usual.records > 0 and window.rejected >= MIN_RECORDS and is_high
