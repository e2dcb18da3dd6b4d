"""Exports a model to MLflow, which is an extra: nothing else imports it before it is needed."""

import logging
import os
import re
from importlib.util import find_spec
from urllib.parse import unquote

from matchlake.lake.errors import MatchlakeError, UsageError, describe, keep_secret
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.serving.servers import server_of

log = logging.getLogger(__name__)

# Unless the user has set them. MLflow would report its use to its makers, and retry a dead server for minutes.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}


def export(lake: LakeFolder, stored: StoredModel, uri: str, name: str | None, alias: str | None = None) -> Summary:
    """Log and register a model. Call it without the lock."""
    require_mlflow()
    if not re.match(r"\w[\w+-]*://|databricks", uri):
        raise UsageError("give MLflow's tracking URI, such as http://host:5000 or sqlite:///mlflow.db")
    name = name or f"matchlake-{stored.game}"
    server = server_of(stored.game).load(lake, stored)
    server.answers(server.example())
    for variable, value in MLFLOW_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    from matchlake.serving import mlflow_registry

    log.info("Exporting model %s to MLflow", stored.id)
    try:
        version, is_new = mlflow_registry.register(lake, server, uri, name, alias)
    except Exception as error:  # A database, a server and a store each have errors of their own.
        raise MatchlakeError(
            f"MLflow did not take model {stored.id}: {_without_password(describe(error), uri)}"
        ) from error
    model_uri = f"models:/{name}/{version}"
    text = f"Model {stored.id} {'is now' if is_new else 'was already'} {model_uri}"
    details = {"model_id": stored.id, "name": name, "version": version, "model_uri": model_uri, "is_new": is_new}
    return Summary(f"{text}, with the alias {alias}" if alias else text, details)


def require_mlflow() -> None:
    if not find_spec("mlflow"):
        remedy = 'run `uv sync --extra mlflow` or `pip install ".[mlflow]"` in the checkout'
        raise UsageError(f"exporting needs the `mlflow` extra: {remedy}")


def _without_password(text: str, uri: str) -> str:
    """It is also kept out of any stack trace, and of `ops.runs`."""
    for password in re.findall(r"://[^/:@]*:(.+)@", uri):
        keep_secret({"password": password, "decoded password": unquote(password)})
        text = text.replace(f":{password}@", ":***@").replace(f":{unquote(password)}@", ":***@")
    return text
