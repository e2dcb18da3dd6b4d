import time
from datetime import date

import pytest
from opendota_server import KEY

from matchlake.dota.ingest import routes
from matchlake.dota.ingest.opendota import Client, DailyLimit
from matchlake.dota.ingest.routes import Scope
from matchlake.lake.errors import MatchlakeError, UsageError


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
