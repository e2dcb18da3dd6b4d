"""From drafts to a published model."""

import logging
from collections.abc import Sequence
from importlib import import_module

import numpy as np
from pyspark.sql import functions as F

from matchlake.dota.analysis import scouting, shift
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import NO_ENTRY
from matchlake.dota.model.history import History
from matchlake.dota.selection import collect_drafts, select, title
from matchlake.dota.tables import GAME, MATCHES
from matchlake.dota.training import metrics as measures
from matchlake.dota.training import results
from matchlake.dota.training.metrics import Baseline
from matchlake.lake.errors import TooLittleData
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.models.publishing import METRICS, NewModel
from matchlake.lake.summary import Summary
from matchlake.quality.profile import PROFILE_FILE

log = logging.getLogger(__name__)

LEAST_MATCHES = 50
MOST_HELD_OUT = 1000
# The matches that a model takes for the present, when a later dataset is checked against it.
PROFILED_MATCHES = 2000
TRAINERS = {"default": "draft_network_keras", "blog": "cbow_keras"}


def train(
    lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None, recipe: str, seed: int, scheduled: bool = False
) -> Summary:
    matches = select(lake, datasets, patches)
    drafts = collect_drafts(matches)
    if len(drafts) < LEAST_MATCHES:
        raise TooLittleData(
            f"training needs at least {LEAST_MATCHES} matches, and there are {len(drafts)}; ingest or fetch more"
        )
    heroes, roster = np.setdiff1d(drafts.hero, [NO_ENTRY]), Roster.of(lake)
    history = History.of(drafts, heroes)
    earlier = len(drafts) - min(MOST_HELD_OUT, len(drafts) // 10)
    log.info("Fitting on %s matches, holding out the next %s", f"{earlier:,}", f"{len(drafts) - earlier:,}")
    trainer = import_module(f"matchlake.dota.training.{TRAINERS[recipe]}").Trainer(drafts, history, seed)
    trial = DraftModel(recipe, trainer.fit(earlier), History.of(drafts[:earlier], heroes).latest(earlier))
    figures = measures.metrics(trial, Baseline.of(drafts[:earlier], heroes), drafts[earlier:], roster)
    log.info("Refitting through the newest match")
    model = DraftModel(recipe, trainer.refit(), history.latest(len(drafts)))

    recent = matches.where(
        F.col("match_id").between(int(drafts.match_id[-PROFILED_MATCHES:].min()), int(drafts.match_id.max()))
    )
    files = model.files() | {
        "baseline.npz": registry.pack(vars(Baseline.of(drafts, heroes))),
        scouting.SCOUTING_FILE: registry.pack(scouting.reports(drafts, heroes)),
        PROFILE_FILE: shift.training_profile(recent, heroes).to_parquet(),
    }
    tables = results.tables(model, drafts, roster) | {
        METRICS: figures.assign(stage="validation", dataset=title(datasets, patches))
    }
    new = NewModel(lake, GAME, recipe)
    manifest = {
        "datasets": list(datasets),
        "training_rows": len(drafts),
        "labelled_rows": matches.count(),
        "validation": f"next choice top-5 {measures.as_details(figures)['next_choice_top_5']:.3f}",
        "members": [
            {"name": "cbow" if recipe == "blog" else "draft_network", "trained_by": "Keras", "rows": len(drafts)}
        ],
        "settings": {"patches": list(patches or []), "seed": seed, "scheduled": scheduled},
        "delta_versions": {MATCHES.name: lake.version(MATCHES)},
        "is_leaky": False,
        "newest_match_id": int(drafts.match_id.max()),
    }
    new.publish(files, tables, manifest)  # type: ignore[arg-type]
    order = "the next" if drafts.match_id[earlier] > 0 else "the last (in file order: they have no ids)"
    heading = (
        f"Model {new.id} ({recipe}), on {order} {len(drafts) - earlier:,} matches, before it was refitted on them:"
    )
    return Summary(f"{heading}\n{measures.as_text(figures)}", {"model_id": new.id} | measures.as_details(figures))
