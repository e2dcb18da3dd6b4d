"""From a dataset to a published model, whatever the recipe."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import msgspec
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.from_snapshots import fit_features
from matchlake.hearthstone.features.profiling import fit_encoder, profile_of
from matchlake.hearthstone.model import own_features
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.tables import CURVES, FEATURES, GAME, IMPORTANCES, SNAPSHOTS, TRIALS
from matchlake.hearthstone.training import budget, focus, recipes, stack
from matchlake.hearthstone.training.recipe_files import Blend
from matchlake.hearthstone.training.recipes import Recipe
from matchlake.hearthstone.training.results import TrainingResult, importances, summarise
from matchlake.hearthstone.training.sample import Sample
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation import leakage, splits
from matchlake.hearthstone.validation.survey import survey, with_newest_marked
from matchlake.lake.errors import TooLittleData, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import NewModel
from matchlake.lake.models.registry import METRICS
from matchlake.lake.preloading import importing
from matchlake.lake.summary import Summary
from matchlake.lake.tables.schema import Table
from matchlake.lake.tables.writer import SmallRows
from matchlake.quality import validations
from matchlake.quality.profile import PROFILE_FILE

log = logging.getLogger(__name__)


def train(lake: Lake, datasets: Sequence[str], settings: Settings) -> Summary:
    """Split the labelled rows, fit an encoder, run the recipe on a sample, and publish the model."""
    if settings.focus and settings.focus not in datasets:
        raise UsageError(f"--focus names {settings.focus!r}, which is not among the datasets; add it with --dataset")
    recipe = recipes.load(settings.recipe, lake.plugins)
    if settings.focus and (not recipe.is_blend or settings.is_leaky):
        raise UsageError("--focus goes with a blend, such as the recipes default and fast, and the split by games")
    labelled = splits.labelled_rows(lake, datasets)
    with importing(lake, "lightgbm"):
        return _train(lake, labelled, datasets, recipe, settings)


def _train(lake: Lake, labelled: DataFrame, datasets: Sequence[str], recipe: Recipe, settings: Settings) -> Summary:
    versions = {table.name: lake.version(table) for table in (SNAPSHOTS, FEATURES)}
    stored = lake.scan(FEATURES, dataset=list(datasets))
    available = labelled.where(~splits.is_comparison_holdout()) if settings.scheduled else labelled
    log.info("Splitting the labelled snapshots")
    found = survey(available)
    if settings.focus:
        if settings.focus not in found.rows:
            raise TooLittleData(f"{settings.focus} has no labelled snapshots to train on; ingest their labels")
        available = focus.keep_what_helps(lake, available, settings.focus, found, settings.seed)
    rows, population = splits.split(available, recipe.split_shares, settings.split, settings.seed, found.by_matchup)

    max_rows = population if settings.max_rows == "all" else settings.max_rows
    slots = budget.BASE_SLOTS if max_rows else budget.count_slots(lake.spark, recipe, population)
    recipe = replace(recipe, file=budget.sized(recipe, max_rows, slots))
    if settings.focus and isinstance(recipe.file, Blend):  # Only that dataset's rows of the holdout count.
        holdout_rows = recipe.file.holdout_rows * population // found.rows[settings.focus]
        recipe = replace(recipe, file=msgspec.structs.replace(recipe.file, holdout_rows=holdout_rows))
    training_rows = min(max_rows or population, population)
    training = rows.where(F.col("sample_key") < training_rows / population)
    own, examples = fit_features(lake, training, recipe.features)
    log.info("Profiling %s labelled snapshots", f"{training_rows:,}")
    profile = profile_of(lake, training, training_rows, own_features=own)
    encoder = fit_encoder(profile, own)

    marked = (with_newest_marked(rows, settings.focus) if found.has_times and recipe.is_blend else None) or rows
    sample_rows, shares = recipe.file.sample_rows, recipe.split_shares
    log.info("Encoding %s of them", f"{min(sample_rows, population):,}")
    with Sample.draw(lake, encoder, marked, population, sample_rows, shares, found.has_order) as sample:
        result = _fit(lake, sample, recipe, settings)
    model = WinModel(encoder, {member.name: member for member in result.members}, result.validation.routes)

    new = NewModel(lake, GAME, recipe.name)
    leakage.save_training_keys(new.folder, rows)
    leakage.save_stored_rows(new.folder, stored)
    summary = summarise(new.id, model, result.validation, recipe, settings, found, population)
    manifest = {
        "datasets": list(datasets),
        "training_rows": training_rows,
        "labelled_rows": labelled.count() if settings.scheduled else sum(found.rows.values()),
        "grouping": found.grouping(),
        "members": [_describe_member(member) for member in result.members],
        "settings": asdict(settings) | {"recipe": recipe.name, "recipe_file": msgspec.to_builtins(recipe.file)},
        "needs": [part.record for part in model.parts],
        "delta_versions": versions,
        "is_leaky": settings.is_leaky,
        "validation": _describe_auc(summary.details["auc"], settings),
    }
    tables = _result_tables(model, result, datasets, settings)
    files = model.files() | own_features.files(own, examples) | {PROFILE_FILE: profile.to_parquet()}
    if recipe.is_blend:  # Two layers hold out only some of the games.
        files |= validations.files(result.validation.outcomes)
    new.publish(files, tables, manifest)
    return summary


def _fit(lake: Lake, sample: Sample, recipe: Recipe, settings: Settings) -> TrainingResult:
    if isinstance(recipe.file, Blend):
        return stack.train(lake, sample, settings, recipe.file, recipe.learners)
    from matchlake.hearthstone.training import paper  # Optuna and scikit-learn are slow to import.

    return paper.train(lake, sample, settings, recipe.file, recipe.learners)


def _result_tables(
    model: WinModel, result: TrainingResult, datasets: Sequence[str], settings: Settings
) -> dict[Table, SmallRows]:
    """The model's rows in the `ops` tables."""
    context = {"stage": "validation", "dataset": settings.focus or ", ".join(datasets), "is_leaky": settings.is_leaky}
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
