"""`mlflow models serve` on loopback, and requests to it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import requests


@contextlib.contextmanager
def serving(model_uri, tracking_uri):
    """Gives a function from records to the server's reply."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MATCHLAKE")}
    environment |= {"MLFLOW_TRACKING_URI": tracking_uri, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        model_uri,
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    server = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while not _answers(f"http://127.0.0.1:{port}/ping"):
            assert server.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.3)
        url = f"http://127.0.0.1:{port}/invocations"
        yield lambda records: requests.post(url, json={"dataframe_records": records}, timeout=60)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(url):
    with contextlib.suppress(requests.ConnectionError):
        return requests.get(url, timeout=30).ok
    return False
