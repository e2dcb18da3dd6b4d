"""The two ways to get drafts from OpenDota. Each yields pages of the matches in a scope that are not yet known."""

import calendar
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

from matchlake.dota.ingest.opendota import MAX_ATTEMPTS, Blocked, Client, QueryFailed
from matchlake.dota.model.drafts import CAPTAINS_MODE
from matchlake.dota.patches import PATCH, SECONDS_A_DAY, patch_name
from matchlake.lake.errors import MatchlakeError, UsageError

log = logging.getLogger(__name__)

Match = dict[str, Any]
Page = list[Match]
# The start and end times of the wanted patches. They tell a match's patch; its label can lag by weeks.
Spans = Sequence[tuple[float, float]]
MATCH_COLUMNS = (
    "match_id",
    "radiant_win",
    "start_time",
    "duration",
    "leagueid",
    "game_mode",
    "radiant_team_id",
    "dire_team_id",
    "picks_bans",
)
MATCHES_WITH_PATCH = "matches m LEFT JOIN match_patch p ON p.match_id = m.match_id"
ID_PAGE_SIZE = 10_000
DRAFT_PAGE_SIZE = 250
SUCCESSES_TO_GROW = 2
KEPT_TIERS = ("premium", "professional")
# When more matches than this fail in a row, the fault is the server's and not the match's.
MAX_FAILURES_IN_A_ROW = 2
LAST_TIME = 2**40


@dataclass(frozen=True)
class Scope:
    """Which matches to fetch. A filter that is empty lets every match through."""

    patches: Sequence[str] = ()
    # Seconds since 1970; `until` is exclusive.
    since: int | None = None
    until: int | None = None
    leagues: Sequence[int] = ()
    teams: Sequence[int] = ()

    @classmethod
    def of(
        cls,
        patches: Sequence[str],
        since: date | None,
        until: date | None,
        leagues: Sequence[int],
        teams: Sequence[int],
    ) -> "Scope":
        """A scope from a user's options."""
        return cls([patch_name(patch) for patch in patches], *span_of(since, until), leagues, teams)

    def __post_init__(self) -> None:
        if not (self.patches or self.since or self.leagues or self.teams):
            raise UsageError("say what to fetch: --patch, --since, --league, --team or --public")
        for patch in self.patches:
            if not PATCH.fullmatch(patch):
                raise UsageError(f"{patch!r} is not a patch; write it like 7.35")

    def sql(self, spans: Spans) -> str:
        """The scope as a condition on `matches m`. Explorer takes no bound parameters, so it holds only numbers."""
        conditions = [f"m.game_mode = {CAPTAINS_MODE}", "m.picks_bans IS NOT NULL"]
        if spans:
            in_spans = [
                f"m.start_time BETWEEN {math.ceil(start):d} AND {math.ceil(min(end, LAST_TIME)) - 1:d}"
                for start, end in spans
            ]
            conditions.append(f"({' OR '.join(in_spans)})")
        if self.since:
            conditions.append(f"m.start_time >= {self.since:d}")
        if self.until:
            conditions.append(f"m.start_time < {self.until:d}")
        if self.leagues:
            conditions.append(f"m.leagueid IN ({_sql_integers(self.leagues)})")
        if self.teams:
            teams = _sql_integers(self.teams)
            conditions.append(f"(m.radiant_team_id IN ({teams}) OR m.dire_team_id IN ({teams}))")
        return " AND ".join(conditions)

    def includes(self, listed: Match) -> bool:
        """Whether a row of /proMatches is in scope. Such a row names no patch, so that is not tested."""
        if not (self.since or 0) <= listed["start_time"] < (self.until or math.inf):
            return False
        if self.leagues and listed.get("leagueid") not in self.leagues:
            return False
        if self.teams:
            return listed.get("radiant_team_id") in self.teams or listed.get("dire_team_id") in self.teams
        return True


def span_of(first_day: date | None, last_day: date | None) -> tuple[int | None, int | None]:
    """When the one begins and the other ends, in UTC."""
    start = calendar.timegm(first_day.timetuple()) if first_day else None
    end = calendar.timegm(last_day.timetuple()) + SECONDS_A_DAY if last_day else None
    if start and end and start >= end:
        raise UsageError("--since is after --until")
    return start, end


def by_explorer(client: Client, scope: Scope, known: set[int], spans: Spans) -> Iterator[Page]:
    """By SQL: list every id in scope, which is cheap, then fetch the missing ones. So a late arrival is not missed."""
    ids = _ids_in_scope(client, scope.sql(spans))
    missing = [match_id for match_id in ids if match_id not in known]
    log.info("%s matches in scope, %s of them new", f"{len(ids):,}", f"{len(missing):,}")
    pager = _Pager(client, DRAFT_PAGE_SIZE)
    done = 0
    while done < len(missing):
        page, size = pager.query(partial(_drafts_sql, missing, done))
        yield page
        done = min(done + size, len(missing))
        log.info("  fetched %s of %s", f"{done:,}", f"{len(missing):,}")


def by_matches(client: Client, scope: Scope, known: set[int], spans: Spans) -> Iterator[Page]:
    """By one call for each match, newest first."""
    first_patch_start = min((start for start, _ in spans), default=0)
    failures_in_a_row = 0
    for listed in _pro_matches(client, back_to=max(scope.since or 0, first_patch_start)):
        match_id = listed["match_id"]
        is_in_patch = not spans or any(start <= listed["start_time"] < end for start, end in spans)
        if match_id in known or not scope.includes(listed) or not is_in_patch:
            continue
        try:
            match = client.get(f"/matches/{match_id:d}")
        except Blocked:
            raise
        except MatchlakeError:
            failures_in_a_row += 1
            if failures_in_a_row > MAX_FAILURES_IN_A_ROW:
                raise
            log.warning("Left match %d for the next fetch: the server fails on it", match_id)
            continue
        failures_in_a_row = 0
        if match:
            columns = {name: match.get(name) for name in (*MATCH_COLUMNS, "patch")}
            team_names = {name: listed.get(name) for name in ("radiant_name", "dire_name")}
            yield [columns | team_names]


def why_no_matches(client: Client, leagues: Sequence[int]) -> list[str]:
    """A line for each of these leagues whose matches OpenDota does not keep."""
    kept = f"OpenDota keeps only the matches of {' and '.join(KEPT_TIERS)} leagues"
    try:
        rows = client.query(f"SELECT leagueid, tier FROM leagues WHERE leagueid IN ({_sql_integers(leagues)})")
    except MatchlakeError:
        return [f"If a league gave no match: {kept}."]
    tiers = {row["leagueid"]: row["tier"] for row in rows}
    return [
        f"League {league} has the tier {str(tiers[league])[:20]!r}, and {kept}; ingest its matches from files."
        if league in tiers
        else f"OpenDota lists no league {league}; check the id. A new league may take some days to appear."
        for league in leagues
        if tiers.get(league) not in KEPT_TIERS
    ]


def _pro_matches(client: Client, back_to: float) -> Iterator[Match]:
    """The rows of /proMatches, newest first, until a whole page started before `back_to`."""
    page = client.get("/proMatches")
    while page:
        yield from page
        oldest_id = min(listed["match_id"] for listed in page)
        log.info("  listed back to match %d", oldest_id)
        if all(listed["start_time"] < back_to for listed in page):
            return
        page = client.get("/proMatches", less_than_match_id=oldest_id)


def _ids_in_scope(client: Client, condition: str) -> list[int]:
    pager = _Pager(client, ID_PAGE_SIZE)
    ids: list[int] = []
    last_id = 0
    while True:
        rows, _ = pager.query(partial(_ids_sql, condition, last_id))
        if not rows:
            return ids
        ids += [int(row["match_id"]) for row in rows]
        last_id = ids[-1]


def _ids_sql(condition: str, after_id: int, page_size: int) -> str:
    return (
        "SELECT m.match_id FROM matches m "
        f"WHERE {condition} AND m.match_id > {after_id:d} ORDER BY m.match_id LIMIT {page_size:d}"
    )


def _drafts_sql(ids: list[int], start: int, page_size: int) -> str:
    columns = ", ".join(f"m.{name}" for name in MATCH_COLUMNS)
    return (
        f"SELECT {columns}, p.patch, r.name AS radiant_name, d.name AS dire_name FROM {MATCHES_WITH_PATCH} "
        "LEFT JOIN teams r ON r.team_id = m.radiant_team_id LEFT JOIN teams d ON d.team_id = m.dire_team_id "
        f"WHERE m.match_id IN ({_sql_integers(ids[start : start + page_size])})"
    )


class _Pager:
    """Explorer is shared, and cuts a query off at 15 s. So pages shrink after a failure, and grow back with success."""

    def __init__(self, client: Client, max_size: int) -> None:
        self._client, self._max_size, self._size = client, max_size, max_size
        self._successes = 0

    def query(self, sql_for_size: Callable[[int], str]) -> tuple[Page, int]:
        """The rows, and the page size that gave them."""
        if self._successes == SUCCESSES_TO_GROW:
            self._size, self._successes = min(2 * self._size, self._max_size), 0
        self._successes += 1
        for attempt in range(MAX_ATTEMPTS):
            try:
                return self._client.query(sql_for_size(self._size)), self._size
            except QueryFailed as error:
                self._size, self._successes = max(self._size // 3, 1), 1
                log.info("%s; trying pages of %d", error, self._size)
                self._client.back_off(attempt)
        return self._client.query(sql_for_size(self._size)), self._size


def _sql_integers(values: Sequence[int]) -> str:
    return ", ".join(f"{value:d}" for value in values)
