"""The ways to rank heroes for later matches that are measured side by side: frozen, fresh, updated, and a baseline."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from matchlake.dota.model import walk
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.history import RECENT_MATCHES
from matchlake.dota.model.walk import IN_PLAY, Batch
from matchlake.dota.training.baseline import Baseline
from matchlake.dota.training.metrics import MODEL

log = logging.getLogger(__name__)


def members(
    model: DraftModel, baseline: Baseline, drafts: Drafts, rows: np.ndarray, updated: Iterator[Batch] | None = None
) -> dict[str, Iterable[Batch]]:
    """In the order that they are shown in. `rows` are the matches to predict, and the other drafts are history."""
    asked = drafts[rows]
    members = {"frozen": walk.frozen(model, asked)} if model.reads_history else {}
    members[MODEL] = walk.fresh(model, drafts, rows)
    if updated:
        members["updated"] = updated
    if model.reads_history and asked.teams.any():
        members["model_without_teams"] = walk.fresh(model, replace(drafts, teams=np.zeros_like(drafts.teams)), rows)
    scores = partial(baseline.scores, heroes=model.heroes)
    return {**members, "pick_rate_baseline": walk.in_batches(asked, model.heroes, scores)}


def with_updates(model: DraftModel, drafts: Drafts, rows: np.ndarray, every: int, seed: int) -> Iterator[Batch]:
    """As `walk.fresh`, but the model is updated before each so many matches, on those that have ended by then."""
    for number, part in enumerate(walk.in_parts(rows, every)):
        if number:
            log.info("Updating after %s of %s matches", f"{number * every:,}", f"{len(rows):,}")
            model = updated(model, drafts[: max(part[0] - IN_PLAY, 1)], every, seed + number)
        yield from walk.fresh(model, drafts, part)


def updated(model: DraftModel, drafts: Drafts, new_matches: int, seed: int) -> DraftModel:
    """The model, trained further on the newest of these drafts, and with any new hero that they have."""
    from matchlake.dota.training.draft_network_keras import DraftNetworkTrainer

    recent = drafts[-RECENT_MATCHES:]
    model = model.with_heroes(model.heroes_with(recent))
    weights = DraftNetworkTrainer(recent, model.heroes, seed, model.weights).refit(new_matches)
    return replace(model, weights=weights, recent=recent)
