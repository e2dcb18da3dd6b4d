"""OpenDota into the lake. Each page is first saved as a file there, so an interrupted fetch loses nothing."""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from matchlake.dota.ingest import routes
from matchlake.dota.ingest.load import inbox_of, ingest
from matchlake.dota.ingest.opendota import Client, DailyLimit
from matchlake.dota.ingest.routes import Page, Scope
from matchlake.dota.tables import GAME, MATCHES
from matchlake.intake.files.finding import source_of
from matchlake.intake.quarantine import QUARANTINE
from matchlake.intake.request import Request
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.summary import Summary
from matchlake.quality import suites
from matchlake.quality.rules import REJECTED_SHARE

Route = Literal["explorer", "matches"]
ROUTES = {"explorer": routes.by_explorer, "matches": routes.by_matches}
DRAFT_DELAY = timedelta(days=2)


def fetch(lake: Lake, client: Client, scope: Scope, dataset: str, route: Route, suite: suites.Suite) -> Summary:
    """Download the matches in scope that the dataset lacks, and ingest them."""
    inbox = inbox_of(lake, dataset)
    known = _known_ids(lake, dataset, inbox)
    fetched, is_complete, failure = 0, True, None
    try:
        for page in _pages(client, scope, route, known, inbox):
            if page:
                # By its content, so that a later page is not taken for a mended copy of this one.
                digest = hashlib.sha256(json.dumps(page).encode()).hexdigest()[:8]
                _save(inbox / f"matches-{page[0]['match_id']:d}-{digest}.jsonl", page)
                fetched += len(page)
    except DailyLimit:
        is_complete = False
    except MatchlakeError as error:  # What came before it is stored all the same.
        failure = error
    files = [source_of(file, info) for file, info in inbox.listing().items() if file.name.endswith(".jsonl")]
    # League matches of other modes are no sign of a wrong file, however many there are.
    stored = ingest(lake, Request(dataset, files, suites.without(suite, REJECTED_SHARE), may_hold_nothing=True))
    for file in files:
        if file.location.name.startswith("matches-"):
            file.location.delete()
    if failure:
        raise type(failure)(str(failure), stored.text)
    details = stored.details | {"fetched": fetched, "calls": client.calls, "complete": is_complete}
    lake.run.details.update(details)
    lines = [f"Fetched {fetched:,} new matches in {client.calls:,} calls", stored.text]
    if not is_complete:
        lines.append("Stopped at OpenDota's daily limit; run this again after midnight UTC for the rest.")
    return Summary("\n".join(lines), details)


def _pages(client: Client, scope: Scope, route: Route, known: set[int], inbox: Location) -> Iterator[Page]:
    heroes, patches = client.get("/heroes"), client.get("/constants/patch")
    if not isinstance(heroes, list) or not isinstance(patches, list):
        raise MatchlakeError(f"{client.url} does not answer like OpenDota; check --api-url, which usually ends in /api")
    _save(inbox / "heroes.jsonl", heroes)
    _save(inbox / "patches.jsonl", patches)
    starts = {patch["name"]: datetime.fromisoformat(patch["date"]).timestamp() for patch in patches}
    if unknown := [patch for patch in scope.patches if patch not in starts]:
        raise UsageError(f"OpenDota has no patch {unknown[0]}; its latest are {', '.join(list(starts)[-3:])}")
    spans = []
    for patch in scope.patches:
        later_starts = [start for start in starts.values() if start > starts[patch]]
        spans.append((starts[patch], min(later_starts, default=float("inf"))))
    return ROUTES[route](client, scope, known, spans)


def _save(file: Location, rows: list[dict[str, Any]]) -> None:
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    if not file.exists() or file.read() != content:  # Left as it is, a file is not ingested again.
        file.write(content)


def _known_ids(lake: Lake, dataset: str, inbox: Location) -> set[int]:
    """The matches that need no fetching: stored, rejected, or saved by a fetch that was cut short."""
    known = set(lake.read_arrow(MATCHES, ["match_id"], dataset=dataset)["match_id"].to_pylist())
    # A match may be listed before its draft is in, so for a few days one without a draft is asked for again.
    recent_runs = f"{datetime.now(UTC) - DRAFT_DELAY:%Y%m%d}"
    for row in lake.read_arrow(QUARANTINE, ["record_id", "run_id", "reason"], game=GAME, dataset=dataset).to_pylist():
        if not (row["run_id"] > recent_runs and row["reason"].endswith("steps is 0")):
            known.add(row["record_id"])
    for file in inbox.listing():
        if file.name.startswith("matches-"):
            known |= {int(json.loads(line)["match_id"]) for line in file.read().splitlines()}
    return known
