"""A loopback server that takes Apprise's JSON messages."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = "s3cr3t-t0ken-0123"


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/hooks/{TOKEN}"
        self.messages = []
        self.authorization = None
        self.is_down = False
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.authorization = self.headers["Authorization"]
        if not self.server.is_down:
            self.server.messages.append(message)
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()
        self.wfile.write(self.path.encode())  # As servers do, in their error pages.

    def log_message(self, *_):
        pass
