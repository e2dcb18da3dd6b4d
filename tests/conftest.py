import os

import pytest
from opendota_server import OpenDota
from webhook_server import Webhook

from matchlake.demo import drafts
from matchlake.dota.ingest.opendota import Client

os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "AWS_EC2_METADATA_DISABLED": "true", "GX_ANALYTICS_ENABLED": "false"}
# Tests run many tiny Spark jobs, on which the JVM's optimising compiler and its checking of classes only cost time.
os.environ.setdefault(
    "JAVA_TOOL_OPTIONS",
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in ("MATCHLAKE_LAKE", "MATCHLAKE_PLUGINS", "MLFLOW_TRACKING_URI", "OPENDOTA_API_KEY"):
    os.environ.pop(name, None)


@pytest.fixture
def opendota(monkeypatch):
    monkeypatch.setattr(Client, "minute", 0.05)
    server = OpenDota([*drafts.matches(30, seed=1), *drafts.matches(20, seed=2, patch=1, first_id=1001)])
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def webhook(monkeypatch):
    """A pipeline file reaches it with `notify = ["${HOOK}"]`."""
    server = Webhook()
    monkeypatch.setenv("HOOK", server.url)
    yield server
    server.shutdown()
    server.server_close()
