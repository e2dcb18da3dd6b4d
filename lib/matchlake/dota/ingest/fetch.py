"""OpenDota into the lake. Each page is first saved as a file there, so an interrupted fetch loses nothing."""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from matchlake.dota.ingest import routes
from matchlake.dota.ingest.load import ingest
from matchlake.dota.ingest.opendota import Client, DailyLimit
from matchlake.dota.ingest.routes import Page, Scope
from matchlake.dota.tables import GAME, MATCHES
from matchlake.intake import sources
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.spark.frames import collect_arrow
from matchlake.lake.summary import Summary
from matchlake.quality import suites
from matchlake.quality.rules import REJECTED_SHARE

Route = Literal["explorer", "matches"]
DRAFT_DELAY = timedelta(days=2)


def inbox_of(lake: Lake, dataset: str) -> Location:
    return lake.root / "_fetched" / hashlib.sha256(dataset.encode()).hexdigest()[:16]


def fetch(lake: Lake, client: Client, scope: Scope, dataset: str, route: Route, suite: suites.Suite) -> Summary:
    inbox = inbox_of(lake, dataset)
    known = _known_ids(lake, dataset, inbox)
    fetched, is_complete, failure = 0, True, None
    try:
        for page in _pages(client, scope, route, known, inbox):
            if page:
                _save(inbox / f"matches-{page[0]['match_id']:d}.jsonl", page)
                fetched += len(page)
    except DailyLimit:
        is_complete = False
    except MatchlakeError as error:  # What came before it is stored all the same.
        failure = error
    files = sources.find([inbox.uri], ("jsonl",), lake.root, required=False) if inbox.exists() else []
    # League matches of other modes are no sign of a wrong file, however many there are.
    lenient = suite | {
        "expectations": [e for e in suite["expectations"] if e["kwargs"].get("column") != REJECTED_SHARE]
    }
    stored = ingest(lake, files, dataset, lenient)
    for file in files:
        if file.location.name.startswith("matches-"):
            file.location.delete()
    if failure:
        raise type(failure)(str(failure), stored.text)
    details = stored.details | {"fetched": fetched, "calls": client.calls, "complete": is_complete}
    lake.run.details.update(details)
    lines = [f"Fetched {fetched:,} new matches in {client.calls:,} calls", stored.text]
    lines += ["Stopped at OpenDota's daily limit; run this again after midnight UTC for the rest."] * (not is_complete)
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
    if route == "explorer":
        return routes.by_explorer(client, scope, known)
    spans = [
        (starts[p], min((t for t in starts.values() if t > starts[p]), default=float("inf"))) for p in scope.patches
    ]
    return routes.by_matches(client, scope, known, spans)


def _save(file: Location, rows: list[dict[str, Any]]) -> None:
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    if not file.exists() or file.read() != content:  # Left as it is, a file is not ingested again.
        file.write(content)


def _known_ids(lake: Lake, dataset: str, inbox: Location) -> set[int]:
    """Stored, rejected, or saved by a fetch that was cut short."""
    rejected = lake.read(QUARANTINE, game=GAME, dataset=dataset)
    # A match may be listed before its draft is in, so for a few days one without a draft is asked for again.
    is_recent = rejected.run_id > f"{datetime.now(UTC) - DRAFT_DELAY:%Y%m%d}"
    rejected = rejected.where(~(is_recent & rejected.reason.endswith("steps is 0"))).select("record_id")
    ids = lake.read(MATCHES, dataset=dataset).select("match_id").union(rejected)
    pages = [file for file in inbox.listing() if file.name.startswith("matches-")]
    saved = {int(json.loads(line)["match_id"]) for file in pages for line in file.read().splitlines()}
    return saved | set(collect_arrow(ids)["match_id"].to_pylist())
