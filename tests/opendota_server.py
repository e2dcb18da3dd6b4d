"""A loopback server that behaves as OpenDota's source does, and runs Explorer's SQL on DuckDB."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

import duckdb
import pyarrow as pa

from matchlake.demo import drafts

KEY = "0123-valid-key-4567"


class OpenDota(HTTPServer):
    def __init__(self, matches):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api"
        self.matches = list(matches)
        self.public_matches = []
        self.requests = []
        # Replies to give before any real one: (status, body).
        self.faults = []
        self.daily_calls = 3000
        self.timeout_over_rows = 10**6
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def patches(self):
        starts = {}
        for match in sorted(self.matches, key=lambda match: match["start_time"]):
            starts.setdefault(match["patch"], datetime.fromtimestamp(match["start_time"], UTC).isoformat())
        return [{"id": 50 + number, "name": name, "date": date} for number, (name, date) in enumerate(starts.items())]

    def explorer(self, sql):
        database = duckdb.connect(config={"enable_external_access": False})
        rows = pa.Table.from_pylist([{"duration": 2000} | match for match in self.matches])
        database.register("matches", rows.drop_columns("patch"))
        database.register("match_patch", rows.select(["match_id", "patch"]))
        database.register("teams", pa.Table.from_pylist(drafts.teams()))
        leagues = {"leagueid": [1, 2, 3, 4], "tier": ["premium", "professional", "professional", "excluded"]}
        database.register("leagues", pa.table(leagues))
        try:
            found = database.sql(sql).to_arrow_table().to_pylist()
        except duckdb.Error as error:
            return 400, {"err": str(error)}
        if found and "picks_bans" in found[0] and len(found) > self.timeout_over_rows:
            return 400, {"err": "error: canceling statement due to statement timeout"}
        return 200, {"command": "SELECT", "rowCount": len(found), "rows": found, "err": None}

    def answer(self, path, query, key):
        self.requests.append((path, query))
        if key and key != f"Bearer {KEY}":
            return 400, {"error": f"API key invalid: {key}"}
        if len(self.requests) > self.daily_calls:
            return 429, {"error": "daily api limit exceeded"}
        if self.faults:
            return self.faults.pop(0)
        if path == "/explorer":
            return self.explorer(query["sql"][0])
        before = int(query.get("less_than_match_id", [2**62])[0])
        if path == "/publicMatches":
            ranks = range(int(query.get("min_rank", [0])[0]), int(query.get("max_rank", [99])[0]) + 1)
            listed = [m for m in self.public_matches if m["match_id"] < before and m["avg_rank_tier"] in ranks]
            return 200, listed[::-1][:100]
        if path == "/proMatches":
            newest = sorted((m for m in self.matches if m["match_id"] < before), key=lambda match: -match["match_id"])
            return 200, [{k: v for k, v in m.items() if k not in ("picks_bans", "patch")} for m in newest[:100]]
        ids = {patch["name"]: patch["id"] for patch in self.patches()}
        known = {f"/matches/{m['match_id']}": m | {"patch": ids[m["patch"]]} for m in self.matches}
        known |= {"/heroes": drafts.heroes(), "/constants/patch": self.patches()}
        return (200, known[path]) if path in known else (404, {"error": "Not Found"})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlparse(self.path)
        status, body = self.server.answer(
            url.path.removeprefix("/api"), parse_qs(url.query), self.headers["Authorization"]
        )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
