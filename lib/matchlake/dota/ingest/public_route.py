"""Getting public matches from OpenDota, whose /publicMatches is a sample of all that are played."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import msgspec

from matchlake.dota.ingest.opendota import Client
from matchlake.dota.ingest.routes import Match, Page, span_of
from matchlake.dota.ranks import MAX_STARS, rank_tier
from matchlake.lake.errors import MatchlakeError, UsageError

log = logging.getLogger(__name__)

DEFAULT_LIMIT = 10_000
# A match is listed once it ends, so of those that began lately only the short ones are. That would skew win rates.
LONG_MATCH_SECONDS = 2 * 3600
# A jump over matches that are too new is at most so many times the way already gone.
MAX_JUMP = 4
CALLS_BETWEEN_LOGS = 20


@dataclass(frozen=True)
class PublicScope:
    """The newest `limit` matches of these ranks, between two times."""

    min_rank: int | None = None
    max_rank: int | None = None
    limit: int = DEFAULT_LIMIT
    # Seconds since 1970; `until` is exclusive.
    since: int | None = None
    until: int | None = None

    @classmethod
    def of(
        cls,
        min_rank: str | int | None,
        max_rank: str | int | None,
        limit: int | None,
        since: date | None,
        until: date | None,
    ) -> "PublicScope":
        lowest = None if min_rank is None else rank_tier(min_rank, stars=0)
        highest = None if max_rank is None else rank_tier(max_rank, stars=MAX_STARS)
        if lowest and highest and lowest > highest:
            raise UsageError("--min-rank is above --max-rank")
        return cls(lowest, highest, limit or DEFAULT_LIMIT, *span_of(since, until))


class Stretch(msgspec.Struct):
    """Ids that have been listed without a gap, and how many matches in scope they had."""

    lowest: int
    highest: int
    matches: int


def pages(client: Client, scope: PublicScope, stretches: list[Stretch]) -> Iterator[Page]:
    """Newest first. The `stretches` of earlier fetches cost no call, and count toward the limit.

    They are brought up to date before each page is given.
    """
    until = min(time.time() - LONG_MATCH_SECONDS, scope.until or float("inf"))
    newest: Match | None = None
    this: Stretch | None = None
    cursor = None
    while (not this or this.matches < scope.limit) and (listed := _page(client, scope, cursor)):
        newest, oldest = newest or listed[0], listed[-1]
        # A match with no time cannot be told to be too new, or too old.
        page = [match for match in listed if (scope.since or 0) <= (match.get("start_time") or until - 1) < until]
        cursor = oldest["match_id"] - (0 if page or this else _jump(newest, oldest, until))
        if page:
            if not this:
                this = Stretch(page[0]["match_id"], page[0]["match_id"], 0)
                stretches.append(this)
            yield _extend(this, page[: scope.limit - this.matches], stretches)
            cursor = min(cursor, this.lowest)
            if client.calls % CALLS_BETWEEN_LOGS == 0:
                log.info("  listed %s matches", f"{this.matches:,}")
        if all((match.get("start_time") or until) < (scope.since or 0) for match in listed):
            return


def _extend(this: Stretch, page: Page, stretches: list[Stretch]) -> Page:
    """Take in the page, and any earlier stretch that it reaches. Gives the matches that none of those had."""
    this.lowest = page[-1]["match_id"]
    for earlier in [other for other in stretches if other is not this]:
        if earlier.lowest <= this.highest and this.lowest <= earlier.highest:
            page = [match for match in page if not earlier.lowest <= match["match_id"] <= earlier.highest]
            this.lowest, this.highest = min(this.lowest, earlier.lowest), max(this.highest, earlier.highest)
            this.matches += earlier.matches
            stretches[:] = [other for other in stretches if other is not earlier]
    this.matches += len(page)
    return page


def _page(client: Client, scope: PublicScope, cursor: int | None) -> Page:
    listed = client.get("/publicMatches", less_than_match_id=cursor, min_rank=scope.min_rank, max_rank=scope.max_rank)
    if not isinstance(listed, list):
        raise MatchlakeError(f"{client.url} has no /publicMatches; check --api-url")
    return [match for match in listed if cursor is None or match["match_id"] < cursor]


def _jump(newest: Match, oldest: Match, until: float) -> int:
    """How many ids to skip: half the way that is left, at the pace so far. A whole day's pages would cost too much."""
    ids_gone = newest["match_id"] - oldest["match_id"]
    seconds_gone = max((newest.get("start_time") or 0) - (oldest.get("start_time") or 0), 1)
    seconds_left = max((oldest.get("start_time") or 0) - until, 0)
    return int(ids_gone * min(seconds_left / seconds_gone / 2, MAX_JUMP))
