"""OpenDota into the lake, in two halves. The download saves pages as files there, and needs no lock. The ingest does.

So a slow service holds up no other job, and an interrupted fetch loses nothing.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from matchlake.dota.ingest import public_route, routes
from matchlake.dota.ingest.fetch_options import Fetch
from matchlake.dota.ingest.load import inbox_of, ingest
from matchlake.dota.ingest.opendota import Client, DailyLimit
from matchlake.dota.ingest.public_route import PublicScope, Stretch
from matchlake.dota.ingest.routes import Page, Scope
from matchlake.dota.tables import GAME, MATCHES, PUBLIC_MATCHES
from matchlake.intake.files.finding import source_of
from matchlake.intake.quarantine import QUARANTINE
from matchlake.intake.request import Request
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.summary import Summary
from matchlake.lake.tables.conditions import Between
from matchlake.quality import suites
from matchlake.quality.rules import REJECTED_SHARE

ROUTES = {"explorer": routes.by_explorer, "matches": routes.by_matches}
DRAFT_DELAY = timedelta(days=2)
PAGE_PREFIX = "matches-"


@dataclass
class Download:
    lake: Lake
    dataset: str
    client: Client
    fetched: int = 0
    is_complete: bool = True
    notes: list[str] = field(default_factory=list)
    failure: Exception | None = None

    @classmethod
    def run(cls, lake: Lake, options: Fetch, dataset: str) -> "Download":
        """Save the matches in scope that the dataset lacks. A failure waits for `store`."""
        download = cls(lake, dataset, options.client())
        try:
            download._save_pages(options)
        except DailyLimit:
            download.is_complete = False
            download.notes.append("Stopped at OpenDota's daily limit; run this again after midnight UTC for the rest.")
        except Exception as error:
            download.failure = error
        return download

    @property
    def inbox(self) -> Location:
        return inbox_of(self.lake, self.dataset)

    def store(self, suite: suites.Suite) -> Summary:
        """Ingest all that was saved, also before a failure. Call it with the lock held."""
        files = [source_of(file, info) for file, info in self.inbox.listing().items() if file.name.endswith(".jsonl")]
        # Matches of other modes are no sign of a wrong file, however many there are.
        request = Request(self.dataset, files, suites.without(suite, REJECTED_SHARE), may_hold_nothing=True)
        stored = ingest(self.lake, request)
        for file in files:
            if file.location.name.startswith(PAGE_PREFIX):
                file.location.delete()
        if isinstance(self.failure, MatchlakeError):
            raise type(self.failure)(str(self.failure), stored.text)
        if self.failure:
            raise self.failure
        details = stored.details | {"fetched": self.fetched, "calls": self.client.calls, "complete": self.is_complete}
        self.lake.run.details.update(details)
        lines = [f"Fetched {self.fetched:,} new matches in {self.client.calls:,} calls", stored.text, *self.notes]
        return Summary("\n".join(lines), details)

    def _save_pages(self, options: Fetch) -> None:
        scope, patch_starts = options.scope(), self._save_heroes_and_patches()
        if isinstance(scope, PublicScope):
            pages = self._new_public_pages(scope)
        else:
            pages = ROUTES[options.route](self.client, scope, self._known_ids(), _spans(scope, patch_starts))
        leagues_met = set()
        for page in filter(None, pages):
            # By its content, so that a later page is not taken for a mended copy of this one.
            digest = hashlib.sha256(json.dumps(page).encode()).hexdigest()[:8]
            _save(self.inbox / f"{PAGE_PREFIX}{page[0]['match_id']:d}-{digest}.jsonl", page)
            self.fetched += len(page)
            leagues_met |= {match.get("leagueid") for match in page}
        silent = [league for league in options.leagues if league not in leagues_met]
        if silent := [league for league in silent if not self.lake.count(MATCHES, leagueid=league)]:
            self.notes += routes.why_no_matches(self.client, silent)

    def _save_heroes_and_patches(self) -> dict[str, float]:
        """Gives each patch's start."""
        heroes, patches = self.client.get("/heroes"), self.client.get("/constants/patch")
        if not isinstance(heroes, list) or not isinstance(patches, list):
            url = self.client.url
            raise MatchlakeError(f"{url} does not answer like OpenDota; check --api-url, which usually ends in /api")
        _save(self.inbox / "heroes.jsonl", heroes)
        _save(self.inbox / "patches.jsonl", patches)
        return {patch["name"]: datetime.fromisoformat(patch["date"]).timestamp() for patch in patches}

    def _new_public_pages(self, scope: PublicScope) -> Iterator[Page]:
        """What has been listed is noted once its page is saved, so that the next fetch goes past it."""
        note = self.inbox / f"listed-{scope.min_rank}-{scope.max_rank}-{scope.since}-{scope.until}.json"
        stretches = msgspec.convert(note.read_note().get("stretches", []), list[Stretch])
        for page in public_route.pages(self.client, scope, stretches):
            if page:
                yield self._not_stored(page)
            note.write_note({"stretches": msgspec.to_builtins(stretches)})

    def _not_stored(self, page: Page) -> Page:
        """The dataset may have millions of public matches, so only the ids within the page's range are read."""
        ids = Between(page[-1]["match_id"], page[0]["match_id"])
        stored = self.lake.read_arrow(PUBLIC_MATCHES, ["match_id"], dataset=self.dataset, match_id=ids)
        known = set(stored["match_id"].to_pylist())
        return [match for match in page if match["match_id"] not in known]

    def _known_ids(self) -> set[int]:
        """The drafts that need no fetching: saved by a fetch that was cut short, stored, or rejected."""
        lake, known = self.lake, set()
        for file in self.inbox.listing():
            if file.name.startswith(PAGE_PREFIX):
                with contextlib.suppress(FileNotFoundError):  # Another fetch has just stored it.
                    matches = map(json.loads, file.read().splitlines())
                    known |= {int(match["match_id"]) for match in matches if "picks_bans" in match}
        known |= set(lake.read_arrow(MATCHES, ["match_id"], dataset=self.dataset)["match_id"].to_pylist())
        # A match may be listed before its draft is in, so for a few days one without a draft is asked for again.
        recent_runs = f"{datetime.now(UTC) - DRAFT_DELAY:%Y%m%d}"
        columns = ["record_id", "run_id", "reason", "meant_for"]
        for row in lake.read_arrow(QUARANTINE, columns, game=GAME, dataset=self.dataset).to_pylist():
            if not row["meant_for"] and not (row["run_id"] > recent_runs and row["reason"].endswith("steps is 0")):
                known.add(row["record_id"])
        return known


def _spans(scope: Scope, starts: dict[str, float]) -> routes.Spans:
    if unknown := [patch for patch in scope.patches if patch not in starts]:
        raise UsageError(f"OpenDota has no patch {unknown[0]}; its latest are {', '.join(list(starts)[-3:])}")
    spans = []
    for patch in scope.patches:
        later_starts = [start for start in starts.values() if start > starts[patch]]
        spans.append((starts[patch], min(later_starts, default=float("inf"))))
    return spans


def _save(file: Location, rows: list[dict[str, Any]]) -> None:
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    if not file.exists() or file.read() != content:  # Left as it is, a file is not ingested again.
        file.write(content)
