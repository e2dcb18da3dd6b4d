"""Writes a model as MLflow's folder for a pyfunc: its files, matchlake's code and the user's, and no pickle."""

import hashlib
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from matchlake.lake import dependencies
from matchlake.lake.models import registry
from matchlake.lake.models.server import Server
from matchlake.serving import pyfunc

# What every server imports. matchlake itself is copied: as a requirement it would bring Spark and TensorFlow.
LIBRARIES = ("deltalake", "msgspec", "numpy", "pandas", "pyarrow")


def files_of(server: Server) -> dict[str, bytes]:
    """All that is particular to this model. The folders within its own only list the games that it was trained on."""
    listing = server.stored.folder.listing()
    files = {file.name: file.read() for file, info in listing.items() if info.is_file and file.name != registry.VERDICT}
    code = {f"{plugin.name}.py": plugin.source for plugin in server.plugins()}
    code |= dependencies.of_plugins(server.plugins()).own_code
    return files | server.further_files() | {f"{pyfunc.PLUGINS_FOLDER}/{name}": text for name, text in code.items()}


def digest(files: dict[str, bytes]) -> str:
    hashes = [f"{name} {hashlib.sha256(content).hexdigest()}" for name, content in sorted(files.items())]
    return hashlib.sha256(" ".join([metadata.version("matchlake"), *hashes]).encode()).hexdigest()[:32]


def write(server: Server, files: dict[str, bytes], scratch: Path) -> Path:
    """Gives the folder, which is within `scratch`."""
    data = scratch / "matchlake"
    for name, content in files.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(content)
    of_plugins = dependencies.of_plugins(server.plugins())
    modules = [*LIBRARIES, *server.libraries()]
    packages = of_plugins.packages.union(["mlflow-skinny"], *map(dependencies.packages_of, modules))
    signature = ModelSignature(_schema(server.inputs, server.required_inputs), _schema(server.outputs, ()))
    mlflow.pyfunc.save_model(
        str(scratch / "model"),
        loader_module=pyfunc.__name__,
        data_path=str(data),
        code_paths=[str(resources.files("matchlake"))],
        signature=signature,
        input_example=pd.DataFrame([server.example()]),
        pip_requirements=[f"{name}=={metadata.version(name)}" for name in sorted(packages)],
        metadata={name: server.stored.manifest[name] for name in ("model_id", "game", "datasets", "delta_versions")},
    )
    return scratch / "model"


def _schema(types: dict[str, str], required: tuple[str, ...]) -> Schema:
    """A nested column has no stated type: MLflow would refuse the keys and spellings that ingest accepts."""

    def type_of(kind: str) -> Any:
        return AnyType() if kind == "any" else kind

    return Schema([ColSpec(type_of(kind), name, required=name in required) for name, kind in types.items()])
