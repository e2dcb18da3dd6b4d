import time
from datetime import date

import pytest
from matches import public_matches
from opendota_server import KEY

from matchlake import api
from matchlake.dota.ingest import public_route, routes
from matchlake.dota.ingest.fetch import Download
from matchlake.dota.ingest.fetch_options import Fetch
from matchlake.dota.ingest.opendota import Client, DailyLimit
from matchlake.dota.ingest.public_route import PublicScope
from matchlake.dota.ingest.routes import Scope
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.lock import acquire


def ids(pages):
    return sorted(match["match_id"] for page in pages for match in page)


@pytest.mark.parametrize(
    ("scope", "wanted"),
    [
        (Scope(["1.01"]), lambda m: m["patch"] == "1.01"),
        (
            Scope(leagues=[2], teams=[1, 2]),
            lambda m: m["leagueid"] == 2 and {m["radiant_team_id"], m["dire_team_id"]} & {1, 2},
        ),
        (Scope.of([], date(2023, 11, 14), date(2023, 11, 14), [], []), lambda m: m["match_id"] <= 10),
    ],
)
def test_both_routes_fetch_what_is_in_scope_and_not_known(opendota, scope, wanted):
    expected = [match["match_id"] for match in opendota.matches if wanted(match)]
    spans = [(1_700_600_600, float("inf"))] if scope.patches else []
    opendota.matches[33]["patch"] = "1.00"  # A label that lags.
    for route in (routes.by_explorer, routes.by_matches):
        assert ids(route(Client(opendota.url), scope, {expected[1]}, spans)) == expected[:1] + expected[2:]


def test_pages_shrink_on_a_timeout_and_transient_faults_are_retried(opendota, monkeypatch):
    monkeypatch.setattr(routes, "ID_PAGE_SIZE", 21)
    opendota.timeout_over_rows = 10
    opendota.faults = [
        (500, {"error": "Internal Server Error"}),
        (429, {"error": "minute rate limit exceeded"}),
        (400, {"err": "timeout"}),
    ]
    assert ids(routes.by_explorer(Client(opendota.url), Scope(["1.00"]), set(), [(0, 1_700_600_600)])) == list(
        range(1, 31)
    )


def test_one_match_that_always_fails_does_not_hold_up_the_rest(opendota):
    answer = opendota.answer
    opendota.answer = lambda path, *rest: (500, {}) if path == "/matches/1020" else answer(path, *rest)
    assert ids(routes.by_matches(Client(opendota.url), Scope(since=1_700_600_600), set(), [])) == [*range(1001, 1020)]


def test_an_empty_scope_is_no_error(opendota):
    assert ids(routes.by_explorer(Client(opendota.url), Scope(leagues=[99]), set(), [])) == []


def test_a_server_that_stays_down_is_given_up_on(opendota):
    opendota.faults = [(500, {})] * 50
    with pytest.raises(MatchlakeError, match="failed 5 times"):
        Client(opendota.url).get("/heroes")
    assert len(opendota.requests) == 5


def test_the_daily_limit_is_not_retried(opendota):
    opendota.daily_calls = 0
    with pytest.raises(DailyLimit):
        Client(opendota.url).get("/heroes")
    assert len(opendota.requests) == 1


def test_a_call_past_the_allowance_waits_for_the_minute(opendota, monkeypatch):
    pauses = []
    monkeypatch.setattr(Client, "minute", 60)
    monkeypatch.setattr("matchlake.dota.ingest.opendota.CALLS_A_MINUTE_WITHOUT_KEY", 3)
    monkeypatch.setattr(time, "sleep", pauses.append)
    client = Client(opendota.url)
    for _ in range(4):
        client.get("/heroes")
    assert pauses == [pytest.approx(60, abs=20)]


def test_the_key_is_sent_in_a_header_and_a_bad_one_is_not_repeated(opendota, monkeypatch):
    monkeypatch.setenv("OPENDOTA_API_KEY", KEY)
    assert Client(opendota.url).get("/heroes")
    assert KEY not in repr(opendota.requests)
    monkeypatch.setenv("OPENDOTA_API_KEY", "wrong-secret")
    with pytest.raises(MatchlakeError, match="OPENDOTA_API_KEY") as refusal:
        Client(opendota.url).get("/heroes")
    assert "wrong-secret" not in str(refusal.value)


def test_a_patch_cannot_carry_sql():
    with pytest.raises(UsageError, match="not a patch"):
        Scope(["7.30' OR '1'='1"])


def test_pages_grow_back_after_a_timeout(opendota, monkeypatch):
    monkeypatch.setattr(routes, "DRAFT_PAGE_SIZE", 9)
    pages = routes.by_explorer(Client(opendota.url), Scope(since=1), set(), [])
    first = next(pages)
    opendota.faults = [(400, {"err": "timeout"})]
    pages = [first, *pages]
    assert [len(page) for page in pages] == [9, 3, 3, 6, 6, 9, 9, 5]
    assert ids(pages) == [match["match_id"] for match in opendota.matches]


@pytest.mark.parametrize("route", [routes.by_explorer, routes.by_matches])
def test_a_web_page_that_refuses_is_named_and_not_asked_again(opendota, monkeypatch, route):
    monkeypatch.setenv("OPENDOTA_API_KEY", KEY)
    answer = opendota.answer
    opendota.answer = lambda path, *rest: answer(path, *rest) if path == "/proMatches" else (403, b"<html>No</html>")
    client = Client(opendota.url)
    with pytest.raises(MatchlakeError, match=r"a proxy in front of .* \(HTTP 403\)"):
        list(route(client, Scope(since=1), set(), []))
    assert client.calls == 1 + (route == routes.by_matches)


@pytest.mark.parametrize("route", ["explorer", "matches"])
def test_a_league_that_gives_nothing_is_explained(opendota, tmp_path, route):
    download = Download.run(api.Lake(tmp_path), Fetch(leagues=[1, 4, 99], route=route, api_url=opendota.url), "d")
    excluded, unknown = download.notes
    assert "League 4 has the tier 'excluded'" in excluded
    assert "lists no league 99" in unknown
    assert download.fetched == sum(match["leagueid"] == 1 for match in opendota.matches)


@pytest.mark.parametrize("command", ["dota fetch", "run"])
def test_the_lock_is_free_while_the_service_is_asked(opendota, tmp_path, monkeypatch, command):
    monkeypatch.setenv("MATCHLAKE_LOCK_WAIT", "0")
    lake, was_free = api.Lake(tmp_path / "lake"), []

    def answer(*_):
        acquire(lake.root).release()
        was_free.append(True)
        return 403, b"<html>"

    opendota.answer = answer
    (tmp_path / "p.toml").write_text(f'[dota]\ndataset = "d"\n[dota.fetch]\npublic = true\napi_url = "{opendota.url}"')
    options = (
        {"pipeline": str(tmp_path / "p.toml")}
        if command == "run"
        else {"dataset": "d", "public": True, "api_url": opendota.url}
    )
    with pytest.raises(MatchlakeError, match="HTTP 403"):
        api.run(lake, command, **options)
    assert was_free == [True]


def test_public_matches_come_by_rank_newest_first_up_to_the_limit(opendota):
    opendota.public_matches = list(public_matches(900, seed=1))
    wanted = [match["match_id"] for match in opendota.public_matches if match["avg_rank_tier"] == 45]
    scope = PublicScope.of("Archon 5", "59", 150, None, None)
    assert ids(public_route.pages(Client(opendota.url), scope, [])) == wanted[-150:]
    assert ids(public_route.pages(Client(opendota.url), PublicScope(since=1_700_000_600 + 751), [])) == list(
        range(751, 901)
    )


def test_public_matches_so_new_that_only_the_short_ones_have_ended_are_skipped_in_few_calls(opendota):
    now = int(time.time())
    (match,) = public_matches(1, seed=1)
    # Ten a second, for three hours.
    opendota.public_matches = [
        match | {"match_id": id_, "start_time": now - 10_800 + id_ // 10} for id_ in range(108_000)
    ]
    client = Client(opendota.url)
    fetched = ids(public_route.pages(client, PublicScope(limit=100), []))
    assert len(fetched) == 100
    assert max(fetched) == pytest.approx(36_000, abs=300)
    assert client.calls < 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"public": True, "leagues": [1]}, "by rank and date"),
        ({"patches": ["7.35"], "min_rank": 70}, "are for --public"),
        ({"public": True, "min_rank": "gold"}, "no rank"),
        ({"public": True, "min_rank": "divine", "max_rank": 50}, "is above"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        Fetch(**options)


def test_a_public_fetch_goes_past_what_earlier_ones_listed(opendota, tmp_path):
    def fetch(limit):
        download = Download.run(api.Lake(tmp_path), Fetch(public=True, limit=limit, api_url=opendota.url), "d")
        return download.fetched, download.client.calls - 2

    matches = list(public_matches(2000, seed=1))
    opendota.public_matches, opendota.daily_calls = matches[:1000], 5
    assert fetch(500) == (300, 4)
    opendota.daily_calls = 3000
    assert fetch(500) == (200, 3)
    assert fetch(500) == (0, 1)
    opendota.public_matches = matches
    assert fetch(250) == (250, 3)
    assert fetch(5000) == (1250, 15)
