"""Getting public matches from OpenDota, whose /publicMatches is a sample of all that are played."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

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
PAGES_BETWEEN_LOGS = 20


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


def pages(client: Client, scope: PublicScope) -> Iterator[Page]:
    """Newest first."""
    until = min(time.time() - LONG_MATCH_SECONDS, scope.until or float("inf"))
    newest: Match | None = None
    cursor, left, count = None, scope.limit, 0
    while left > 0 and (listed := _page(client, scope, cursor)):
        newest, oldest = newest or listed[0], listed[-1]
        # A match with no time cannot be told to be too new, or too old.
        page = [match for match in listed if (scope.since or 0) <= (match.get("start_time") or until - 1) < until]
        yield page[:left]
        left, count = left - len(page), count + 1
        if count % PAGES_BETWEEN_LOGS == 0:
            log.info("  listed %s matches", f"{scope.limit - max(left, 0):,}")
        if all((match.get("start_time") or until) < (scope.since or 0) for match in listed):
            return
        cursor = oldest["match_id"] - (0 if page else _jump(newest, oldest, until))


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
