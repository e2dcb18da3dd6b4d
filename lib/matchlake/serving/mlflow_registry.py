"""Logs a model as a run of MLflow's, and registers it. It leaves alone any run that the user has open."""

import contextlib
import json
import math
import os
import re
import tempfile
import time
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import METRICS, StoredModel
from matchlake.lake.models.server import Server
from matchlake.serving import mlflow_folder

DIGEST_TAG = "matchlake_digest"
GAME_TAG = "matchlake_game"
# The rows of `ops.metrics` that are of a whole dataset or task.
OVERALL_SLICES = ["all", "task"]
MAX_PARAMETER_LENGTH = 6000


def register(lake: LakeFolder, server: Server, uri: str, name: str, alias: str | None) -> tuple[str, bool]:
    """Gives the model's version under this name, and whether it is new. The same files are not exported twice."""
    client = MlflowClient(uri)
    files = mlflow_folder.files_of(server)
    digest = mlflow_folder.digest(files)
    earlier = [found for found in client.search_model_versions(f"tags.{DIGEST_TAG} = '{digest}'") if found.name == name]
    if earlier:
        version = earlier[0]
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = mlflow_folder.write(server, files, Path(scratch))
            version = _log(client, lake, server.stored, folder, name, digest)
    if alias:
        client.set_registered_model_alias(name, alias, version.version)
    return str(version.version), not earlier


def _log(
    client: MlflowClient, lake: LakeFolder, model: StoredModel, folder: Path, name: str, digest: str
) -> ModelVersion:
    with contextlib.suppress(MlflowException):  # If that is not because it exists, the next call fails too.
        client.create_registered_model(name, {GAME_TAG: model.game})
    if (game := client.get_registered_model(name).tags.get(GAME_TAG, model.game)) != model.game:
        raise UsageError(f"{name!r} is a registered model of {game}; give another name")
    tags = {"matchlake_model_id": model.id, GAME_TAG: model.game, "matchlake_lake": str(lake.root)}
    run = client.create_run(_experiment_id(client, name), run_name=model.id, tags=tags).info
    status = "FAILED"
    try:
        client.log_batch(run.run_id, _metrics(lake, model), _parameters(model))
        client.log_artifacts(run.run_id, str(folder), "model")
        version = client.create_model_version(
            name, f"{run.artifact_uri}/model", run.run_id, tags | {DIGEST_TAG: digest}
        )
        status = "FINISHED"
    finally:
        client.set_terminated(run.run_id, status)
    return version


def _experiment_id(client: MlflowClient, default_name: str) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or default_name
    if experiment := client.get_experiment_by_name(name):
        return experiment.experiment_id
    # Without a server, MLflow would keep the files wherever the job happened to start.
    database = re.fullmatch(r"sqlite:///([^?]+).*", str(client.tracking_uri))
    return client.create_experiment(
        name, str(Path(database[1]).resolve().with_name("mlartifacts")) if database else None
    )


def _parameters(model: StoredModel) -> list[Param]:
    manifest = model.manifest
    values = {name: manifest[name] for name in ("recipe", "datasets", "training_rows", "members")} | manifest[
        "settings"
    ]
    values |= {f"delta_version.{table}": number for table, number in manifest["delta_versions"].items()}
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
    return [Param(name, text[:MAX_PARAMETER_LENGTH]) for name, text in texts.items()]


def _metrics(lake: LakeFolder, model: StoredModel) -> list[Metric]:
    """Named as in `validation/stack/auc`, or `test/DATASET/model/next_choice/top_5`."""
    metrics, now = [], int(time.time() * 1000)
    for row in lake.read_arrow(METRICS, model_id=model.id, slice=OVERALL_SLICES).to_pylist():
        words = [row["stage"], row["dataset"] if row["stage"] == "test" else None, row["member"]]
        words += [row["slice_value"] if row["slice"] != "all" else None, row["metric"]]
        key = "/".join(re.sub(r"[^\w-]", "_", word[:100], flags=re.ASCII) for word in words if word)
        for column, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
            if row[column] is not None and math.isfinite(row[column]):
                metrics.append(Metric(key + suffix, row[column], now, step=0))
    return metrics
