"""Training a stored model further, on the matches that have come since."""

import logging
from collections.abc import Sequence

import numpy as np

from matchlake.dota import reading
from matchlake.dota.model import walk
from matchlake.dota.model.draft_model import FIRST_FORMAT, DraftModel
from matchlake.dota.model.win_model import WinModel
from matchlake.dota.selection import holding, split_by_kind, title
from matchlake.dota.tables import COUNTERS, MATCHES, PUBLIC_MATCHES, RATES, SYNERGIES
from matchlake.dota.training import metrics, public_matches, walking
from matchlake.dota.training.new_model import Parts
from matchlake.dota.training.seen import new_public_matches, trained_ids, unseen_draft_ids
from matchlake.dota.training.train import MIN_MATCHES, train
from matchlake.lake.errors import TooLittleData, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import METRICS, StoredModel
from matchlake.lake.summary import Summary

log = logging.getLogger(__name__)

MAX_MEASURED_MATCHES = 500
# Fewer new matches than these say too little of how the model does, so it keeps its earlier figures.
MIN_MEASURED_MATCHES = 50


def update(lake: Lake, stored: StoredModel, datasets: Sequence[str], seed: int, scheduled: bool = False) -> Summary:
    """Publish a new model that has learnt from the datasets' matches that the stored one has not seen."""
    with_drafts, with_public = split_by_kind(lake, datasets)
    if stored.manifest["recipe"] != "default":
        raise UsageError(f"model {stored.id} is of the blog recipe, which has no updates; run `matchlake dota train`")
    parts, win_model = Parts.start(lake, "default"), WinModel.load(stored)
    model = DraftModel.load(stored) if DraftModel.is_in(stored) else None
    new_ids, older_ids = unseen_draft_ids(lake, stored, with_drafts)
    new_public = new_public_matches(lake, stored, with_public)
    notes = []
    if len(older_ids):
        notes.append(f"Left out {len(older_ids):,} matches that are older than all of the model's, or have no id.")
    if len(new_ids) < (1 if model else MIN_MATCHES) and not new_public:
        text = f"Model {stored.id} stays as it is: {title(datasets)} has nothing new that it can learn from."
        return Summary("\n".join([text, *notes]), {"model_id": stored.id, "new_matches": 0})

    earlier = stored.manifest["datasets"]
    earlier = holding(lake, MATCHES, earlier) + holding(lake, PUBLIC_MATCHES, earlier)
    all_datasets = list(dict.fromkeys([*datasets, *earlier]))
    if (model and model.architecture == FIRST_FORMAT) or (not model and len(new_ids) >= MIN_MATCHES):
        log.info("Model %s has no network that can be trained further, so a new one is trained", stored.id)
        return train(lake, all_datasets, None, "default", seed, scheduled)

    notes += _add_public(parts, stored, win_model, all_datasets, is_due=bool(new_public))
    if model:
        notes += _add_drafts(parts, stored, model, all_datasets, new_ids, seed)
    manifest = {
        "labelled_rows": reading.count_matches(lake, all_datasets),
        "public_rows": stored.manifest["public_rows"] + new_public,
        "settings": {
            "patches": [],
            "seed": seed,
            "scheduled": scheduled,
            "updates": stored.id,
            "origin": stored.origin,
        },
    }
    model_id = parts.publish(all_datasets, title(all_datasets), manifest)
    details = {"model_id": model_id, "updates": stored.id, "new_matches": len(new_ids) + new_public}
    heading = f"Model {model_id} is {stored.id}, updated with {details['new_matches']:,} new matches."
    return Summary("\n".join([heading, *notes]), details | metrics.as_details(parts.validation))


def _add_drafts(
    parts: Parts, stored: StoredModel, model: DraftModel, datasets: list[str], new_ids: np.ndarray, seed: int
) -> list[str]:
    """Gives lines for the summary."""
    lake, notes, seen_ids = parts.lake, [], trained_ids(stored)
    assert seen_ids is not None
    # The model's other datasets give history, but what has come to them since was not asked for.
    trained_on = np.union1d(seen_ids, new_ids)
    drafts = model.recent.union(reading.read_drafts(lake, datasets))
    drafts = drafts[np.isin(drafts.match_id, trained_on)][-reading.MAX_MATCHES :]

    new_rows = np.flatnonzero(np.isin(drafts.match_id, new_ids))[-MAX_MEASURED_MATCHES:]
    if len(new_rows) >= MIN_MEASURED_MATCHES:
        parts.validation += metrics.of_rankings({metrics.MODEL: walk.fresh(model, drafts, new_rows)})
        top_5 = metrics.as_details(parts.validation)["next_choice_top_5"]
        notes.append(
            f"Before that, its top-5 for the next choice was {top_5:.3f} on the last {len(new_rows):,} of them."
        )
    else:
        earlier = lake.read_arrow(METRICS, model_id=stored.id, stage="validation", slice_value=list(metrics.TASKS))
        parts.validation += earlier.to_pylist()
    new_model = walking.updated(model, drafts, len(new_ids), seed + len(trained_on)) if len(new_ids) else model
    if new_heroes := [parts.roster.names[hero] for hero in np.setdiff1d(new_model.heroes, model.heroes)]:
        notes.append(f"New heroes: {', '.join(new_heroes)}.")
    parts.validation += metrics.of_roles(new_model, parts.roster)
    parts.add_drafts(new_model, drafts, trained_on)
    return notes


def _add_public(parts: Parts, stored: StoredModel, win_model: WinModel, datasets: list[str], is_due: bool) -> list[str]:
    """Fit win chances on the public matches afresh, or else keep those that the stored model has."""
    lake, notes = parts.lake, []
    if is_due:
        try:
            parts.add_public(*public_matches.fit(lake, holding(lake, PUBLIC_MATCHES, datasets), None))
            return ["Its chances for public matches were fitted afresh."]
        except TooLittleData as error:
            if not DraftModel.is_in(stored):
                raise
            notes.append(f"Its chances for public matches were not fitted: {error}.")
    if win_model.public and win_model.public_effects:
        tables = {
            table: lake.read_arrow(table, model_id=stored.id).to_pandas() for table in (RATES, SYNERGIES, COUNTERS)
        }
        of_public = {table: rows.dropna(subset="rank") for table, rows in tables.items()}
        parts.add_public(win_model.public, win_model.public_effects, of_public)
    return notes
