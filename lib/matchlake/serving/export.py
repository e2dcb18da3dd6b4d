"""Exports a model to MLflow, which is an extra: nothing else imports it before it is needed."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from importlib.util import find_spec
from urllib.parse import unquote

from matchlake.lake.errors import MatchlakeError, UsageError, describe, keep_secret
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.quality.suites import Suite
from matchlake.serving.servers import server_of

log = logging.getLogger(__name__)

# Unless the user has set them. MLflow would report its use to its makers, retry a dead server for minutes, and print.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def export(
    lake: LakeFolder, stored: StoredModel, uri: str, name: str | None, alias: str | None, suite: Suite | None
) -> Summary:
    """Log and register a model, which judges records by this validity suite. Call it without the lock."""
    require_mlflow()
    if not re.match(r"\w[\w+-]*://|databricks", uri):
        raise UsageError("give MLflow's tracking URI, such as http://host:5000 or sqlite:///mlflow.db")
    name = name or f"matchlake-{stored.game}"
    server = server_of(stored.game).load(lake, stored, suite)
    log.info("Exporting model %s to MLflow", stored.id)
    try:
        with _quiet_mlflow():
            from matchlake.serving import mlflow_registry

            version, is_new = mlflow_registry.register(lake, server, uri, name, alias)
    except Exception as error:  # A database, a server and a store each have errors of their own.
        cause = _without_password(describe(error), uri)
        raise MatchlakeError(f"MLflow did not take model {stored.id}: {cause}") from error
    model_uri = f"models:/{name}/{version}"
    text = f"Model {stored.id}, of {', '.join(stored.manifest['datasets'])}, {'is now' if is_new else 'is'} {model_uri}"
    text += "" if is_new else ", from an earlier export"
    details = {"model_id": stored.id, "name": name, "version": version, "model_uri": model_uri, "is_new": is_new}
    return Summary(f"{text}; the alias {alias} now points to it" if alias else text, details)


def require_mlflow() -> None:
    if not find_spec("mlflow"):
        remedy = 'run `uv sync --extra mlflow` or `pip install ".[mlflow]"` in the checkout'
        raise UsageError(f"exporting needs the `mlflow` extra: {remedy}")


@contextlib.contextmanager
def _quiet_mlflow() -> Iterator[None]:
    """A notebook has its own settings back afterwards."""
    unset = {name: value for name, value in MLFLOW_DEFAULTS.items() if name not in os.environ}
    os.environ.update(unset)
    import mlflow

    logger = logging.getLogger(mlflow.__name__)
    level = logger.level
    logger.setLevel(level if log.isEnabledFor(logging.DEBUG) else logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
        for name in unset:
            del os.environ[name]


def _without_password(text: str, uri: str) -> str:
    """It is also kept out of any stack trace, and of `ops.runs`."""
    for password in re.findall(r"://[^/:@]*:(.+)@", uri):
        keep_secret({"password": password, "decoded password": unquote(password)})
        text = text.replace(f":{password}@", ":***@").replace(f":{unquote(password)}@", ":***@")
    return text
