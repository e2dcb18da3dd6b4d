"""From a dataset to a published model, whatever the recipe."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.profiling import fit_encoder, profile_of
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.tables import CURVES, FEATURES, GAME, IMPORTANCES, SNAPSHOTS, TRIALS
from matchlake.hearthstone.training.recipes import RECIPES
from matchlake.hearthstone.training.results import TrainingResult, importances, summarise
from matchlake.hearthstone.training.sample import Sample
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation import leakage, splits
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import METRICS, NewModel
from matchlake.lake.preloading import importing
from matchlake.lake.summary import Summary
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.writer import SmallRows
from matchlake.quality.profile import PROFILE_FILE

log = logging.getLogger(__name__)


def train(lake: Lake, datasets: Sequence[str], settings: Settings) -> Summary:
    """Split the labelled rows, fit an encoder, run the recipe on a sample, and publish the model."""
    labelled = splits.labelled_rows(lake, datasets)
    with importing(lake, *RECIPES[settings.recipe].preload):
        return _train(lake, labelled, datasets, settings)


def _train(lake: Lake, labelled: DataFrame, datasets: Sequence[str], settings: Settings) -> Summary:
    recipe = RECIPES[settings.recipe]
    versions = {table.name: lake.version(table) for table in (SNAPSHOTS, FEATURES)}
    stored = lake.scan(FEATURES, dataset=list(datasets))
    available = labelled.where(~splits.is_comparison_holdout()) if settings.scheduled else labelled
    rows, population = splits.split(available, recipe.split_shares, settings.split, settings.seed)

    training_rows = min(settings.max_rows or population, population)
    log.info("Profiling %s labelled snapshots", f"{training_rows:,}")
    profile = profile_of(rows.where(F.col("sample_key") < training_rows / population), training_rows)
    encoder = fit_encoder(profile)

    sample = Sample.draw(encoder, rows, population, recipe.sample_size(settings.max_rows), recipe.split_shares)
    try:
        result = recipe.train(lake, sample, settings)
    finally:
        sample.unpersist()
    model = WinModel(encoder, {member.name: member for member in result.members}, result.validation.routes)

    new = NewModel(lake, GAME, settings.recipe)
    leakage.save_training_keys(new.folder, rows)
    leakage.save_stored_rows(new.folder, stored)
    summary = summarise(new.id, result.validation, settings)
    manifest = {
        "datasets": list(datasets),
        "training_rows": training_rows,
        "labelled_rows": labelled.count() if settings.scheduled else population,
        "members": [_describe_member(member) for member in result.members],
        "settings": asdict(settings),
        "delta_versions": versions,
        "is_leaky": settings.is_leaky,
        "validation": _describe_auc(summary.details["auc"], settings),
    }
    tables = _result_tables(model, result, datasets, settings)
    new.publish(model.files() | {PROFILE_FILE: profile.to_parquet()}, tables, manifest)
    return summary


def _result_tables(
    model: WinModel, result: TrainingResult, datasets: Sequence[str], settings: Settings
) -> dict[Table, SmallRows]:
    """The model's rows in the `ops` tables."""
    context = {"stage": "validation", "dataset": ", ".join(datasets), "is_leaky": settings.is_leaky}
    tables: dict[Table, SmallRows] = {
        METRICS: result.validation.metrics.assign(**context),
        CURVES: result.validation.curves.assign(**context),
        IMPORTANCES: importances(model),
    }
    if len(result.trials):
        tables[TRIALS] = result.trials.assign(is_leaky=settings.is_leaky)
    return tables


def _describe_member(member: Member) -> dict[str, Any]:
    return {"name": member.name, "engine": member.engine, "trained_by": member.trained_by, "rows": member.rows}


def _describe_auc(auc: float, settings: Settings) -> str:
    if settings.is_leaky:
        return f"AUC {auc:.4f} (leaky)"
    return f"AUC {auc:.4f}"
