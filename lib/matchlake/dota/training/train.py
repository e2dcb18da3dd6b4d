"""From matches to a published model: fit on the older ones, validate on the newest, then refit on all."""

import logging
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.dota.analysis import scouting, shift
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.history import History
from matchlake.dota.selection import collect_drafts, select, title
from matchlake.dota.tables import GAME, MATCHES
from matchlake.dota.training import metrics, results
from matchlake.dota.training.baseline import Baseline
from matchlake.dota.training.evaluation import TRAINED_ON
from matchlake.dota.training.recipes import RECIPES
from matchlake.lake.errors import TooLittleData
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import METRICS, NewModel
from matchlake.lake.models.registry import pack
from matchlake.lake.preloading import importing
from matchlake.lake.summary import Summary
from matchlake.quality.profile import PROFILE_FILE

log = logging.getLogger(__name__)

MIN_MATCHES = 50
MAX_HOLDOUT_MATCHES = 1000


def train(
    lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None, recipe: str, seed: int, scheduled: bool = False
) -> Summary:
    """Train a model on a selection of matches, and publish it with its tables and validation metrics."""
    matches = select(lake, datasets, patches)
    version = lake.version(MATCHES)
    with importing(lake, "matchlake.lake.models.networks"):
        drafts = collect_drafts(matches)
    if len(drafts) < MIN_MATCHES:
        raise TooLittleData(
            f"training needs at least {MIN_MATCHES} matches, and there are {len(drafts)}; ingest or fetch more"
        )
    roster = Roster.of(lake)
    holdout_size = min(MAX_HOLDOUT_MATCHES, len(drafts) // 10)
    model, validation = fit_and_validate(drafts, holdout_size, recipe, seed, roster)
    details = metrics.as_details(validation)

    files = _model_files(model, drafts, matches)
    tables = results.tables(model, drafts, roster)
    tables[METRICS] = validation.assign(stage="validation", dataset=title(datasets, patches))
    new = NewModel(lake, GAME, recipe)
    manifest = {
        "datasets": list(datasets),
        "training_rows": len(drafts),
        "labelled_rows": matches.count(),
        "validation": f"next choice top-5 {details['next_choice_top_5']:.3f}",
        "members": [{"name": RECIPES[recipe].member, "trained_by": "Keras", "rows": len(drafts)}],
        "settings": {"patches": list(patches or []), "seed": seed, "scheduled": scheduled},
        "delta_versions": {MATCHES.name: version},
        "is_leaky": False,
        "newest_match_id": int(drafts.match_id.max()),
    }
    new.publish(files, tables, manifest)

    holdout_has_ids = drafts.match_id[-holdout_size] > 0
    which = "the next" if holdout_has_ids else "the last (in file order: they have no ids)"
    heading = f"Model {new.id} ({recipe}), on {which} {holdout_size:,} matches, before it was refitted on them:"
    return Summary(f"{heading}\n{metrics.as_text(validation)}", {"model_id": new.id} | details)


def fit_and_validate(
    drafts: Drafts, holdout_size: int, recipe: str, seed: int, roster: Roster
) -> tuple[DraftModel, pd.DataFrame]:
    """The final model, and its metrics on the newest `holdout_size` drafts from before it was refitted on them."""
    heroes = drafts.hero_ids()
    history = History.of(drafts, heroes)
    train_size = len(drafts) - holdout_size
    training, holdout = drafts[:train_size], drafts[train_size:]

    log.info("Fitting on %s matches, holding out the next %s", f"{train_size:,}", f"{holdout_size:,}")
    trainer = RECIPES[recipe].new_trainer(drafts, history, seed)
    weights = trainer.fit(train_size)
    # As in serving, the history stops where the training data does.
    before_refit = DraftModel(recipe, weights, History.of(training, heroes).latest(train_size))
    validation = metrics.measure(before_refit, Baseline.of(training, heroes), holdout, roster)

    log.info("Refitting through the newest match")
    return DraftModel(recipe, trainer.refit(), history.latest(len(drafts))), validation


def _model_files(model: DraftModel, drafts: Drafts, matches: DataFrame) -> dict[str, bytes]:
    """The model's folder: its own files, and what `evaluate`, `scout` and shift checks need of its training data."""
    first_id = int(drafts.match_id[-shift.PROFILED_MATCHES :].min())
    last_id = int(drafts.match_id.max())
    recent = matches.where(F.col("match_id").between(first_id, last_id))
    return {
        **model.files(),
        **Baseline.of(drafts, model.heroes).files(),
        **scouting.TeamStats.of(drafts, model.heroes).files(),
        TRAINED_ON: pack({"match_id": drafts.match_id}),
        PROFILE_FILE: shift.training_profile(recent, model.heroes).to_parquet(),
    }
