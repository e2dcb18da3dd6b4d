"""The game's patches: their names, such as 7.35 or 7.35b, and their dates."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

PATCH = re.compile(r"[0-9]+\.[0-9]+[a-z]?")
SECONDS_A_DAY = 86400
MIN_PATCH_SECONDS = 90 * SECONDS_A_DAY


@dataclass(frozen=True)
class Calendar:
    """The patches that have a name and a date, oldest first."""

    names: list[str]
    ids: list[int]
    starts: list[int]

    @classmethod
    def of(cls, patches: Iterable[dict[str, Any]]) -> "Calendar":
        """From rows of `dota.patches`."""
        dated = [patch for patch in patches if patch["name"] and patch["start_time"] is not None]
        in_order = sorted(dated, key=lambda patch: patch["start_time"])
        return cls(*([patch[name] for patch in in_order] for name in ("name", "patch_id", "start_time")))

    @cached_property
    def end(self) -> int:
        """Later than any patch has lasted, the list is surely out of date."""
        longest = max((following - start for start, following in pairwise(self.starts)), default=0)
        return self.starts[-1] + max(longest, MIN_PATCH_SECONDS)

    def patch_at(self, time: int) -> str | None:
        released = bisect_right(self.starts, time)
        return self.names[released - 1] if released and time <= self.end else None


def patch_name(patch: str | float) -> str:
    """A patch's usual spelling. Versions have two decimals: a spreadsheet's 7.3 was 7.30, and its 7 was 7.00."""
    text = f"{patch:.6g}" if isinstance(patch, float) else str(patch).strip().replace(",", ".")
    if re.fullmatch(r"[0-9](\.[0-9]{1,2})?([eE]\+0+)?", text):
        return f"{float(text):.2f}"
    return text


def version_of(patch: str) -> str:
    """7.35b is a part of 7.35."""
    return patch.rstrip(string.ascii_lowercase)
