"""A client for the OpenDota API that keeps to its rate limits, and retries what may pass."""

import logging
import os
import time
from collections import deque
from http import HTTPStatus
from typing import Any

import requests

from matchlake.lake.errors import MatchlakeError, UsageError, redact

log = logging.getLogger(__name__)

KEY_VARIABLE = "OPENDOTA_API_KEY"
CALLS_A_MINUTE_WITHOUT_KEY = 60
CALLS_A_MINUTE_WITH_KEY = 300
MAX_ATTEMPTS = 5
# To connect, and to read.
TIMEOUT_SECONDS = (10, 60)


class DailyLimit(Exception):
    """The day's allowance of calls is spent."""


class QueryFailed(MatchlakeError):
    """Explorer could not run a query. It gives the same reply for a timeout as for any other failure."""


class Blocked(MatchlakeError):
    """The refusal is a web page, so it does not come from OpenDota itself. To ask again would not help."""


class _TransientFailure(Exception):
    """A call failed in a way that another attempt may not. The message says how, and never holds the key."""


class Client:
    # The length of the server's minute, in seconds. Pauses between attempts are fractions of it.
    minute = 60.0

    def __init__(self, url: str) -> None:
        if not url.startswith(("http://", "https://")) or "@" in url or "?" in url:
            raise UsageError(f"--api-url is a plain http(s) address; a key goes in {KEY_VARIABLE}")
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not key.isascii() or not key.isprintable():
            raise UsageError(f"{KEY_VARIABLE} holds characters that no key has")
        self.url = url.rstrip("/")
        self.session = requests.Session()
        self.has_key = bool(key)
        if self.has_key:  # In a header: in the query string it would end up in logs.
            self.session.headers["Authorization"] = f"Bearer {key}"
        self.calls = 0
        # A sliding window: the times of the latest calls, as many as one minute allows.
        calls_a_minute = CALLS_A_MINUTE_WITH_KEY if self.has_key else CALLS_A_MINUTE_WITHOUT_KEY
        self._call_times: deque[float] = deque(maxlen=calls_a_minute)
        self._not_before = 0.0
        self._is_day_spent = False

    def get(self, path: str, **parameters: Any) -> Any:
        """The reply's JSON, or None for what does not exist."""
        problem = ""
        for attempt in range(MAX_ATTEMPTS):
            try:
                return self._get_once(path, parameters)
            except requests.RequestException as error:
                problem = type(error).__name__
            except _TransientFailure as error:
                problem = str(error)
            log.info("%s on %s; trying again", problem, path)
            self.back_off(attempt)
        raise MatchlakeError(f"{self.url}{path} failed {MAX_ATTEMPTS} times ({problem}); run again later to resume")

    def query(self, sql: str) -> list[dict[str, Any]]:
        """Run SQL on Explorer, OpenDota's public database."""
        body = self.get("/explorer", sql=sql)
        if body is None:
            raise MatchlakeError(f"{self.url} has no Explorer; check --api-url, or use --route matches")
        if body.get("err"):
            raise _query_failure(body)
        return body["rows"]

    def back_off(self, attempt: int) -> None:
        """Delay the next call exponentially: by a second after attempt 0, by two after attempt 1, and so on."""
        second = self.minute / 60
        self._not_before = max(self._not_before, time.monotonic() + second * 2**attempt)

    def _get_once(self, path: str, parameters: dict[str, Any]) -> Any:
        reply = self._call(path, parameters)
        status = reply.status_code
        if status == HTTPStatus.OK:
            return reply.json()
        if status == HTTPStatus.NOT_FOUND:
            return None
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            if "daily" in reply.text:
                raise DailyLimit
            self._not_before = time.monotonic() + self.minute  # There is no Retry-After.
        elif status < HTTPStatus.INTERNAL_SERVER_ERROR:
            raise self._refusal(path, reply)
        raise _TransientFailure(f"HTTP {status}")

    def _call(self, path: str, parameters: dict[str, Any]) -> requests.Response:
        """One request, within the rate limits."""
        if self._is_day_spent:
            raise DailyLimit
        self._wait_for_turn()
        self.calls += 1
        try:
            reply = self.session.get(self.url + path, params=parameters, timeout=TIMEOUT_SECONDS)
        finally:
            self._call_times.append(time.monotonic())
        # Other programs may share the allowance, and refused calls count too.
        if int(reply.headers.get("X-Rate-Limit-Remaining-Minute", 1)) <= 0:
            self._not_before = time.monotonic() + self.minute
        self._is_day_spent = int(reply.headers.get("X-Rate-Limit-Remaining-Day", 1)) <= 0
        return reply

    def _wait_for_turn(self) -> None:
        earliest = self._not_before
        is_window_full = len(self._call_times) == self._call_times.maxlen
        if is_window_full:
            earliest = max(earliest, self._call_times[0] + self.minute)
        pause = earliest - time.monotonic()
        if pause > 5:
            log.info("Waiting %.0f s for the rate limit", pause)
        if pause > 0:
            time.sleep(pause)

    def _refusal(self, path: str, reply: requests.Response) -> MatchlakeError:
        try:
            body = reply.json()
        except requests.JSONDecodeError:
            return Blocked(
                f"a proxy in front of {self.url} refused {path} (HTTP {reply.status_code}), as it does for an address "
                "that it has blocked; try again later or from another network, and what came so far is kept"
            )
        if isinstance(body, dict) and body.get("err"):
            return _query_failure(body)
        if self.has_key:  # A bad key is a 400, and the reply may quote it.
            return MatchlakeError(
                f"OpenDota refused {path}, most likely for the key; check {KEY_VARIABLE}, or unset it"
            )
        return MatchlakeError(f"OpenDota refused {path}: {str(body)[:200]}")


def _query_failure(body: dict[str, Any]) -> QueryFailed:
    return QueryFailed(f"Explorer failed: {redact(str(body['err']))[:200]}")
