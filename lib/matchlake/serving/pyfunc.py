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
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow knows it by this name."""
    folder = Location.of(path)
    manifest = json.loads((folder / MANIFEST).read())
    stored = StoredModel(manifest["model_id"], manifest["game"], folder, manifest)
    plugins = Plugins(sorted(Path(path, PLUGINS_FOLDER).glob("*.py")))
    return Pyfunc(server_of(stored.game).load_exported(stored, plugins))
