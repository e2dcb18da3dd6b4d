"""A client for the OpenDota API that keeps to its limits."""

import logging
import os
import time
from collections import deque
from typing import Any

import requests

from matchlake.lake.errors import MatchlakeError, UsageError, redact

log = logging.getLogger(__name__)

PUBLIC_URL = "https://api.opendota.com/api"
KEY_VARIABLE = "OPENDOTA_API_KEY"
CALLS_A_MINUTE = {False: 60, True: 300}
ATTEMPTS = 5


class DailyLimit(Exception):
    pass


class QueryFailed(MatchlakeError):
    """Explorer gives the same reply for a timeout as for any other failure."""


class Client:
    # The length of the server's minute, in seconds. Pauses between attempts are fractions of it.
    minute = 60.0

    def __init__(self, url: str = PUBLIC_URL) -> None:
        if not url.startswith(("http://", "https://")) or "@" in url or "?" in url:
            raise UsageError(f"--api-url is a plain http(s) address; a key goes in {KEY_VARIABLE}")
        self.url, self.session = url.rstrip("/"), requests.Session()
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not key.isascii() or not key.isprintable():
            raise UsageError(f"{KEY_VARIABLE} holds characters that no key has")
        if key:  # In a header: in the query string it would end up in logs.
            self.session.headers["Authorization"] = f"Bearer {key}"
        self.has_key = bool(key)
        self.calls = 0
        self._recent: deque[float] = deque(maxlen=CALLS_A_MINUTE[self.has_key])
        self._not_before = 0.0
        self._is_day_spent = False

    def get(self, path: str, **parameters: Any) -> Any:
        """The reply's JSON, or None for what does not exist."""
        problem = ""
        for attempt in range(ATTEMPTS):
            try:
                reply = self._call(path, parameters)
                body = reply.json() if reply.status_code < 500 and reply.status_code not in (404, 429) else None
            except requests.RequestException as error:
                problem = type(error).__name__
            else:
                if reply.status_code == 429 and "daily" in reply.text:
                    raise DailyLimit
                if reply.status_code in (200, 404):
                    return body
                if reply.status_code == 429:  # There is no Retry-After.
                    self._not_before = time.monotonic() + self.minute
                elif reply.status_code < 500:
                    raise self._refusal(path, body)
                problem = f"HTTP {reply.status_code}"
            log.info("%s on %s; trying again", problem, path)
            self.back_off(attempt)
        raise MatchlakeError(f"{self.url}{path} failed {ATTEMPTS} times ({problem}); run again later to resume")

    def query(self, sql: str) -> list[dict[str, Any]]:
        body = self.get("/explorer", sql=sql)
        if body is None:
            raise MatchlakeError(f"{self.url} has no Explorer; check --api-url, or use --route matches")
        if body.get("err"):
            raise QueryFailed(f"Explorer failed: {redact(str(body['err']))[:200]}")
        return body["rows"]

    def back_off(self, attempt: int) -> None:
        self._not_before = max(self._not_before, time.monotonic() + self.minute / 60 * 2**attempt)

    def _call(self, path: str, parameters: dict[str, Any]) -> requests.Response:
        if self._is_day_spent:
            raise DailyLimit
        window_ends = self._recent[0] + self.minute if len(self._recent) == self._recent.maxlen else 0
        if (pause := max(self._not_before, window_ends) - time.monotonic()) > 0:
            if pause > 5:
                log.info("Waiting %.0f s for the rate limit", pause)
            time.sleep(pause)
        self.calls += 1
        try:
            reply = self.session.get(self.url + path, params=parameters, timeout=(10, 60))
        finally:
            self._recent.append(time.monotonic())
        # Other programs may share the allowance, and refused calls count too.
        if int(reply.headers.get("X-Rate-Limit-Remaining-Minute", 1)) <= 0:
            self._not_before = time.monotonic() + self.minute
        self._is_day_spent = int(reply.headers.get("X-Rate-Limit-Remaining-Day", 1)) <= 0
        return reply

    def _refusal(self, path: str, body: Any) -> MatchlakeError:
        if isinstance(body, dict) and body.get("err"):
            return QueryFailed(f"Explorer failed: {redact(str(body['err']))[:200]}")
        if self.has_key:  # A bad key is a 400, and the reply may quote it.
            return MatchlakeError(
                f"OpenDota refused {path}, most likely for the key; check {KEY_VARIABLE}, or unset it"
            )
        return MatchlakeError(f"OpenDota refused {path}: {str(body)[:200]}")
