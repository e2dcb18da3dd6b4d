"""Players' ranks. A rank tier's tens are the medal, and its ones the stars: 54 is Legend 4."""

import re

from matchlake.lake.errors import UsageError

MEDALS = dict(enumerate(("herald", "guardian", "crusader", "archon", "legend", "ancient", "divine", "immortal"), 1))
ALL_RANKS = "all"
MIDDLE_STARS = 3
MAX_STARS = 5
TIERS = range(10, 86)


def rank_tier(rank: str | int, stars: int) -> int:
    """From a tier, or from a medal's name. That has these stars, unless it gives its own."""
    for number, medal in MEDALS.items():
        if named := re.fullmatch(rf"{medal}\s*([1-5])?", str(rank).strip().lower()):
            return 10 * number + int(named[1] or stars)
    if str(rank).isdecimal() and int(rank) in TIERS:
        return int(rank)
    raise UsageError(f"{rank!r} is no rank; give a tier from 10 to 85, or one of {', '.join(MEDALS.values())}")
