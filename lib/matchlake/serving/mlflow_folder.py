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
# The two folders of `files_of`.
DATA, OWN_CODE = "matchlake", "own_code"


def files_of(server: Server) -> dict[str, bytes]:
    """All that is particular to this model. The folders within its own only list the games that it was trained on."""
    listing = server.stored.folder.listing()
    files = {file.name: file.read() for file, info in listing.items() if info.is_file and file.name != registry.VERDICT}
    plugins = {f"{pyfunc.PLUGINS_FOLDER}/{plugin.name}.py": plugin.source for plugin in server.plugins()}
    files = {f"{DATA}/{name}": content for name, content in (files | server.further_files() | plugins).items()}
    own_code = dependencies.of_plugins(server.plugins()).own_code
    return files | {f"{OWN_CODE}/{name}": content for name, content in own_code.items()}


def digest(files: dict[str, bytes]) -> str:
    hashes = [f"{name} {hashlib.sha256(content).hexdigest()}" for name, content in sorted(files.items())]
    return hashlib.sha256(" ".join([metadata.version("matchlake"), *hashes]).encode()).hexdigest()[:32]


def write(server: Server, files: dict[str, bytes], scratch: Path) -> Path:
    """Gives the folder, which is within `scratch`."""
    for name, content in files.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_bytes(content)
    of_plugins = dependencies.of_plugins(server.plugins())
    modules = [*LIBRARIES, *server.libraries()]
    packages = of_plugins.packages.union(["mlflow-skinny"], *map(dependencies.packages_of, modules))
    signature = ModelSignature(_schema(server.inputs, server.required_inputs), _schema(server.outputs, ()))
    mlflow.pyfunc.save_model(
        str(scratch / "model"),
        loader_module=pyfunc.__name__,
        data_path=str(scratch / DATA),
        code_paths=[str(resources.files("matchlake")), *map(str, (scratch / OWN_CODE).glob("*"))],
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
