"""The two ways to get drafts from OpenDota. Each yields pages of matches that are not yet known."""

import calendar
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from matchlake.dota.ingest.matches import PATCH, patch_name
from matchlake.dota.ingest.opendota import ATTEMPTS, Client, QueryFailed
from matchlake.lake.errors import MatchlakeError, UsageError

log = logging.getLogger(__name__)

Page = list[dict[str, Any]]
KEPT = (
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
ID_PAGE, DRAFT_PAGE = 10_000, 250


@dataclass(frozen=True)
class Scope:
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
        """From the first and last days, in UTC."""
        first, last = (calendar.timegm(day.timetuple()) if day else None for day in (since, until))
        if first and last and first > last:
            raise UsageError("--since is after --until")
        return cls([patch_name(patch) for patch in patches], first, last and last + 86400, leagues, teams)

    def __post_init__(self) -> None:
        if not (self.patches or self.since or self.leagues or self.teams):
            raise UsageError("say what to fetch: --patch, --since, --league or --team")
        # Explorer takes no parameters, so only what cannot be more than a value gets into its SQL.
        if odd := [patch for patch in self.patches if not PATCH.fullmatch(patch)]:
            raise UsageError(f"{odd[0]!r} is not a patch; write it like 7.35")

    def sql(self) -> str:
        tests = ["m.game_mode = 2", "m.picks_bans IS NOT NULL"]
        tests += [f"p.patch IN ({', '.join(map(repr, self.patches))})"] * bool(self.patches)
        tests += [f"m.start_time >= {self.since:d}"] if self.since else []
        tests += [f"m.start_time < {self.until:d}"] if self.until else []
        tests += [f"m.leagueid IN ({_numbers(self.leagues)})"] * bool(self.leagues)
        teams = _numbers(self.teams)
        return " AND ".join(tests + [f"(m.radiant_team_id IN ({teams}) OR m.dire_team_id IN ({teams}))"] * bool(teams))

    def lists(self, match: dict[str, Any]) -> bool:
        """Whether a /proMatches row is in scope, by all but its patch."""
        return (
            (self.since or 0) <= match["start_time"] < (self.until or float("inf"))
            and (not self.leagues or match.get("leagueid") in self.leagues)
            and (not self.teams or bool({match.get("radiant_team_id"), match.get("dire_team_id")} & set(self.teams)))
        )


def by_explorer(client: Client, scope: Scope, known: set[int]) -> Iterator[Page]:
    """List every id in scope, which is cheap, then fetch the missing ones. So a match that arrived late is found."""
    source = "FROM matches m LEFT JOIN match_patch p ON p.match_id = m.match_id"
    ids: list[int] = []
    pager = _Pager(client, ID_PAGE)

    def next_ids(size: int) -> str:
        after = f"m.match_id > {ids[-1] if ids else 0:d}"
        return f"SELECT m.match_id {source} WHERE {scope.sql()} AND {after} ORDER BY m.match_id LIMIT {size:d}"

    while rows := pager.query(next_ids):
        ids += [int(row["match_id"]) for row in rows]
    missing = [match_id for match_id in ids if match_id not in known]
    log.info("%s matches in scope, %s of them new", f"{len(ids):,}", f"{len(missing):,}")
    columns = ", ".join(f"m.{name}" for name in KEPT) + ", p.patch, r.name AS radiant_name, d.name AS dire_name"
    teams = "LEFT JOIN teams r ON r.team_id = m.radiant_team_id LEFT JOIN teams d ON d.team_id = m.dire_team_id"
    pager, done = _Pager(client, DRAFT_PAGE), 0

    def next_drafts(size: int) -> str:
        return f"SELECT {columns} {source} {teams} WHERE m.match_id IN ({_numbers(missing[done : done + size])})"

    while done < len(missing):
        yield pager.query(next_drafts)
        done = min(done + pager.size, len(missing))
        log.info("  fetched %s of %s", f"{done:,}", f"{len(missing):,}")


def by_matches(client: Client, scope: Scope, known: set[int], spans: Sequence[tuple[float, float]]) -> Iterator[Page]:
    """One call for each match, newest first. `spans` are the times of the wanted patches."""
    cursor: dict[str, int] = {}
    failures = 0
    oldest = max(scope.since or 0, min((start for start, _ in spans), default=0))
    while listing := client.get("/proMatches", **cursor):
        for row in listing:
            is_in_patch = not spans or any(start <= row["start_time"] < end for start, end in spans)
            if row["match_id"] in known or not scope.lists(row) or not is_in_patch:
                continue
            try:
                match, failures = client.get(f"/matches/{row['match_id']:d}"), 0
            except MatchlakeError:
                if (failures := failures + 1) > 2:  # It is the server, not the match.
                    raise
                log.warning("Left match %d for the next fetch: the server fails on it", row["match_id"])
                continue
            if match:
                names = {name: row.get(name) for name in ("radiant_name", "dire_name")}
                yield [{name: match.get(name) for name in (*KEPT, "patch")} | names]
        cursor = {"less_than_match_id": min(row["match_id"] for row in listing)}
        log.info("  listed back to match %d", cursor["less_than_match_id"])
        if all(row["start_time"] < oldest for row in listing):
            return


@dataclass
class _Pager:
    """Explorer cuts a query off at 15 s, and is shared: after a failure, ask for less."""

    client: Client
    size: int

    def query(self, sql: Callable[[int], str]) -> Page:
        for attempt in range(ATTEMPTS):
            try:
                return self.client.query(sql(self.size))
            except QueryFailed as error:
                self.size = max(self.size // 3, 1)
                log.info("%s; trying pages of %d", error, self.size)
                self.client.back_off(attempt)
        return self.client.query(sql(self.size))


def _numbers(values: Sequence[int]) -> str:
    return ", ".join(f"{value:d}" for value in values)
