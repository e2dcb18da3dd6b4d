"""What MLflow calls to load an exported model."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from matchlake.lake.errors import DataRefused
from matchlake.lake.location import Location
from matchlake.lake.models.registry import MANIFEST, StoredModel
from matchlake.lake.models.server import Server
from matchlake.lake.plugins import Plugins
from matchlake.serving.servers import server_of

PLUGINS_FOLDER = "plugins"


class Pyfunc:
    def __init__(self, server: Server) -> None:
        self.server = server

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return pd.DataFrame(self.server.answers(model_input))
        except DataRefused as error:
            # MLflow reads a lone record as a table, with a row for each key of its nested values.
            is_misread = isinstance(model_input, pd.DataFrame) and pd.api.types.is_string_dtype(model_input.index)
            hint = "; if this was a single record, put it in a list" if is_misread else ""
            raise MlflowException.invalid_parameter_value(f"{error}{hint}") from error


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow knows it by this name."""
    folder = Location.of(path)
    manifest = json.loads((folder / MANIFEST).read())
    stored = StoredModel(manifest["model_id"], manifest["game"], folder, manifest)
    plugins = Plugins([Path(path, PLUGINS_FOLDER, f"{need['plugin']}.py") for need in stored.needs])
    return Pyfunc(server_of(stored.game).load_exported(stored, plugins))
