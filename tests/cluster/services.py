"""A standalone cluster and an S3 server on loopback, started by the scripts that the image uses."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from matchlake.lake.location import Location

BIN = Path(__file__).parents[2] / "docker" / "bin"
KEY, SECRET = "matchlake-tests", "a-secret-for-tests-only"
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def free_port(neighbours=(0,)):
    for port in range(19_000 + os.getpid() % 1000, 22_000, 7):
        with contextlib.suppress(OSError), contextlib.ExitStack() as sockets:
            for offset in neighbours:
                sockets.enter_context(socket.socket()).bind(("127.0.0.1", port + offset))
            return port
    raise OSError("no free port")


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.1)
    raise TimeoutError(f"waited {seconds} s for {condition}")


def upload(folder, name):
    for file in filter(Path.is_file, folder.rglob("*")):
        Location.of(f"s3a://matchlake/{name}/{file.relative_to(folder)}").write(file.read_bytes())
    return f"s3a://matchlake/{name}"


class Process:
    """A command in a process group of its own, with its output in a file. A variable given as None is unset."""

    def __init__(self, log, *command, **environment):
        self.log, self.command, self.environment = log, [str(part) for part in command], environment
        self.start()

    def start(self):
        environment = {name: value for name, value in (os.environ | self.environment).items() if value is not None}
        with self.log.open("a") as log:
            options = {"stdout": log, "stderr": log, "env": environment, "cwd": self.log.parent}
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, start_new_session=True, **options)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def signal(self, number=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def wait(self, seconds=600):
        try:
            return self.process.wait(seconds)
        finally:
            self.signal()

    def succeeds(self):
        assert self.wait() == 0, "\n".join(line for line in self.output.splitlines() if "\tat " not in line)[-4000:]
        return self.output
