"""From a dataset to a published model, whatever the recipe."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.features.cards import ZONES
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.extraction import FEATURE_CACHE, NUMERIC
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.tables import CURVES, FEATURES, GAME, IMPORTANCES, SNAPSHOTS, TRIALS
from matchlake.hearthstone.training.plans import Settings, Trained
from matchlake.hearthstone.training.sample import Sample
from matchlake.hearthstone.validation import leakage, splits
from matchlake.hearthstone.validation import metrics as measures
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import METRICS, NewModel
from matchlake.lake.summary import Summary
from matchlake.quality.profile import PROFILE_FILE, Profile, of_kind

log = logging.getLogger(__name__)

# The commonest (zone, card) pairs get a column each; the rest count through the aggregates and the card network.
MOST_CARD_COLUMNS = 400
MOST_HEROES = 32


def labelled_rows(lake: Lake, datasets: Sequence[str]) -> DataFrame:
    lake.require(FEATURES, datasets)
    return lake.locate(FEATURES, dataset=list(datasets)).where("decision IS NOT NULL")


def space_of(profile: Profile) -> FeatureEncoder:
    """The vocabulary and the columns that a training profile calls for."""
    copies = profile[profile.kind == "copies"].sort_values(["count", "variant"])
    # A card in hand shows its printed stats; one on a board may be buffed.
    usual = pd.concat([copies[copies.zone != "hand"], copies[copies.zone == "hand"]]).groupby("item").variant.last()
    index = {name: number for number, name in enumerate(usual.index)}
    commonest = of_kind(profile, "copies", "zone", "item").nlargest(MOST_CARD_COLUMNS).index
    columns = sorted([ZONES.index(zone), index[name]] for zone, name in commonest)
    heroes = sorted(of_kind(profile, "hero", "variant").nlargest(MOST_HEROES).index.tolist())
    return FeatureEncoder(NUMERIC, heroes, list(index), [shift.form_of(variant) for variant in usual], columns)


def train(lake: Lake, datasets: Sequence[str], settings: Settings) -> Summary:
    FEATURE_CACHE.refresh(lake)
    versions = {table.name: lake.version(table) for table in (SNAPSHOTS, FEATURES)}
    is_paper = settings.recipe == "paper"
    shares = splits.A_B_C if is_paper else splits.FOLDS
    labelled = labelled_rows(lake, datasets)
    available = labelled.where(~splits.is_withheld()) if settings.scheduled else labelled
    rows, population = splits.split(available, shares, settings.split, settings.seed)
    usable = min(settings.max_rows or population, population)
    log.info("Profiling %s labelled snapshots", f"{usable:,}")
    profile = shift.profile_of(rows.where(F.col("rank") < usable / population), usable)
    space = space_of(profile)
    recipe = import_module(f"matchlake.hearthstone.training.{'paper' if is_paper else 'stack'}")
    sample = Sample.draw(space, rows, population, min(recipe.sample_rows(settings), usable), shares)
    try:
        trained = recipe.train(lake, sample, settings)
    finally:
        sample.blocks.unpersist()

    model = WinModel(space, {member.name: member for member in trained.members}, trained.validation.routes)
    new = NewModel(lake, GAME, settings.recipe)
    leakage.remember(new.folder, rows)
    is_leaky = settings.split == "rows"
    context = {"stage": "validation", "dataset": ", ".join(datasets), "is_leaky": is_leaky}
    tables = {
        METRICS: trained.validation.metrics.assign(**context),
        CURVES: trained.validation.curves.assign(**context),
        IMPORTANCES: _importances(model),
    } | ({TRIALS: trained.trials.assign(is_leaky=is_leaky)} if len(trained.trials) else {})
    members = [
        {name: getattr(member, name) for name in ("name", "engine", "trained_by", "rows")} for member in trained.members
    ]
    manifest = {
        "datasets": list(datasets),
        "training_rows": usable,
        "labelled_rows": labelled.count() if settings.scheduled else population,
        "members": members,
    }
    manifest |= {"settings": asdict(settings), "delta_versions": versions, "is_leaky": is_leaky}
    summary = _summary(new.id, trained, settings)
    manifest["validation"] = f"AUC {summary.details['auc']:.4f}" + " (leaky)" * is_leaky
    new.publish(model.files() | {PROFILE_FILE: profile.to_parquet()}, tables, manifest)
    return summary


def _importances(model: WinModel) -> pd.DataFrame:
    rows = []
    for member in model.members.values():
        names = model.routes["known"].members if member.name == "second_layer" else model.space.columns
        names = names if member.view.columns is None else [names[column] for column in member.view.columns]
        rows += [(member.name, name, share) for name, share in zip(names, member.importance, strict=False) if share]
    return pd.DataFrame(rows, columns=["member", "feature", "importance"])


def _summary(model_id: str, trained: Trained, settings: Settings) -> Summary:
    figures = trained.validation.metrics
    held = "held-out games" if settings.split == "games" else "held-out rows (LEAKY: these overstate the model)"
    own = figures[figures.member == "stack"]
    lines = [f"Model {model_id} ({settings.recipe}), on {held}:", f"  {'stack':20}{measures.headline(own)}"]
    others = [member for member in figures.member.unique() if member != "stack"]
    lines += [
        f"  {name:20}{measures.headline(figures[figures.member == name], sizes=False)}"
        for name in others
        if len(others) > 1
    ]
    treatment = trained.validation.routes["unseen"].treatment
    hidden = measures.headline(own, "route", "unseen", sizes=False)
    lines.append(f"  {'with cards hidden':20}{hidden} (unseen cards: {treatment})")
    details = {"model_id": model_id, "is_leaky": settings.split == "rows"} | measures.overall(own)
    return Summary("\n".join(lines), details)
