"""From matches to a published model: fit on the older ones, validate on the newest, then refit on all."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from matchlake.dota import reading
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import ARCHITECTURES, DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.history import RECENT_MATCHES
from matchlake.dota.model.skill import is_shown
from matchlake.dota.selection import split_by_kind, title
from matchlake.dota.tables import PUBLIC_MATCHES
from matchlake.dota.training import metrics, public_matches, walking
from matchlake.dota.training.baseline import Baseline
from matchlake.dota.training.new_model import Parts
from matchlake.dota.training.recipes import RECIPES
from matchlake.lake.errors import TooLittleData
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality import validations
from matchlake.quality.observer import Outcomes

log = logging.getLogger(__name__)

MIN_MATCHES = 50
MAX_HOLDOUT_MATCHES = 1000


def train(
    lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None, recipe: str, seed: int, scheduled: bool = False
) -> Summary:
    """Train a model on a selection of matches, and publish it with its tables and validation metrics."""
    with_drafts, with_public = split_by_kind(lake, datasets, patches)
    parts, public_rows = Parts.start(lake, recipe), lake.count(PUBLIC_MATCHES, dataset=with_public)
    drafts = reading.read_drafts(lake, with_drafts, patches) if with_drafts else Drafts.empty()
    has_drafts = len(drafts) >= MIN_MATCHES
    too_few = f"training needs at least {MIN_MATCHES} matches with drafts, and there are {len(drafts)}"
    # A pipeline of drafts could not use a model that has no network.
    if not has_drafts and (not with_public or (scheduled and datasets[0] in with_drafts)):
        raise TooLittleData(f"{too_few}; ingest or fetch more")

    notes = [f"It has no draft model: {too_few}."] if with_drafts and not has_drafts else []
    if with_public:
        try:
            parts.add_public(*public_matches.fit(lake, with_public, patches))
        except TooLittleData as error:
            if not has_drafts:
                raise
            notes.append(f"It has no chances for public matches: {error}.")
    measured_on = "on the newest matches"
    if has_drafts:
        holdout_size = min(MAX_HOLDOUT_MATCHES, len(drafts) // 10)
        model, validation, outcomes = fit_and_validate(drafts, holdout_size, recipe, seed, parts.roster)
        parts.validation += validation
        parts.files |= validations.files(outcomes)
        parts.add_drafts(model, drafts, trained_on=drafts.match_id)
        which = "the next" if drafts.match_id[-holdout_size] > 0 else "the last (in file order: they have no ids)"
        measured_on = f"on {which} {holdout_size:,} matches"

    if (public := parts.win_model.public) and not is_shown(public.skill):
        notes.append(
            "On public matches, luck could explain that gain, so the chance is 50% until more of them show skill."
        )

    manifest = {
        "labelled_rows": reading.count_matches(lake, datasets, patches),
        "public_rows": public_rows,
        "settings": {"patches": list(patches or []), "seed": seed, "scheduled": scheduled},
    }
    model_id = parts.publish(datasets, title(datasets, patches), manifest)
    heading = f"Model {model_id} ({recipe}), {measured_on}, before it was refitted on them:"
    text = "\n".join([heading, metrics.as_text(parts.validation), *notes])
    return Summary(text, {"model_id": model_id} | metrics.as_details(parts.validation))


def fit_and_validate(
    drafts: Drafts, holdout_size: int, recipe: str, seed: int, roster: Roster
) -> tuple[DraftModel, list[metrics.Row], Outcomes]:
    """The final model, and how it did on the newest `holdout_size` drafts from before it was refitted on them."""
    heroes = drafts.hero_ids()
    train_size = len(drafts) - holdout_size
    training = drafts[:train_size]

    log.info("Fitting on %s matches, holding out the next %s", f"{train_size:,}", f"{holdout_size:,}")
    trainer = RECIPES[recipe].new_trainer(drafts, heroes, seed)
    model = DraftModel(ARCHITECTURES[recipe], heroes, trainer.fit(train_size), training[-RECENT_MATCHES:])
    held_out = np.arange(train_size, len(drafts))
    validation = metrics.of_rankings(walking.members(model, Baseline.of(training, heroes), drafts, held_out))
    outcomes = metrics.outcomes(model, drafts, held_out)

    log.info("Refitting through the newest match")
    model = replace(model, weights=trainer.refit(holdout_size), recent=drafts[-RECENT_MATCHES:])
    return model, validation + metrics.of_roles(model, roster), outcomes
