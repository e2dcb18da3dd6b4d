"""Keeps MLflow's registry in step with a pipeline's champion."""

import os
import re

from matchlake.game import Export
from matchlake.lake.errors import MatchlakeError, UsageError, describe
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.pipeline import alerts, champions
from matchlake.pipeline.alerts import FAILED_EXPORT, Condition
from matchlake.pipeline.notes import fingerprint
from matchlake.pipeline.pipeline import Pipeline
from matchlake.pipeline.steps import Steps
from matchlake.pipeline.variables import expand_variables
from matchlake.serving.export import export

FILE = "export.json"


def due(pipeline: Pipeline) -> StoredModel | None:
    """The champion, unless it was the last to be exported, and to the same place."""
    if not pipeline.feed.export:
        return None
    model = champions.champion(pipeline) or champions.current(pipeline)
    if not model or champions.is_off_limits(pipeline, model):
        return None
    is_exported = (pipeline.folder / FILE).read_note() == _note(pipeline, pipeline.feed.export, model)
    return None if is_exported else model


def export_if_due(pipeline: Pipeline, steps: Steps) -> None:
    """Call it without the lock, which is taken only to record the outcome."""
    settings, model = pipeline.feed.export, due(pipeline)
    if not settings or not model:
        return
    outcome: Summary | MatchlakeError
    try:
        uri, name = _uri(pipeline, settings), _name(pipeline, settings)
        outcome = export(pipeline.lake, model, uri, name, settings.alias, pipeline.validity_suite)
    except MatchlakeError as error:
        outcome = error

    def record() -> Summary:
        if isinstance(outcome, MatchlakeError):
            remedy = "MLflow still serves an earlier model. Each run tries again."
            pipeline.update_alerts([Condition(FAILED_EXPORT, describe(outcome), remedy, alerts.CRITICAL)], endings={})
            raise outcome
        pipeline.update_alerts([], {FAILED_EXPORT: f"Model {model.id} was exported."})
        pipeline.lake.run.details.update(outcome.details)
        (pipeline.folder / FILE).write_note(_note(pipeline, settings, model))
        return outcome

    steps.take("export", record)


def _note(pipeline: Pipeline, settings: Export, model: StoredModel) -> dict[str, str]:
    try:
        uri = _uri(pipeline, settings)
    except UsageError:  # The export will say why.
        uri = ""
    return {"model_id": model.id, "settings": fingerprint(settings, uri, pipeline.validity_suite)}


def _name(pipeline: Pipeline, settings: Export) -> str:
    """Each pipeline has a champion of its own, and MLflow allows only some characters."""
    return settings.name or re.sub(r"[^\w-]", "_", f"matchlake-{pipeline.game.name}-{pipeline.dataset}")


def _uri(pipeline: Pipeline, settings: Export) -> str:
    """`${NAME}` is an environment variable, and a database's relative path is from the pipeline file's folder."""
    uri = expand_variables(settings.mlflow, "export.mlflow")
    database = uri.removeprefix("sqlite:///")
    if database == uri or os.path.isabs(database) or not pipeline.file.is_local:
        return uri
    return f"sqlite:///{pipeline.file.parent / database}"
