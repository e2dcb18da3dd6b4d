"""Evaluating a stored model on matches that were played after its training data, walking forward through them."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import functions as F

from matchlake.dota import reading
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.history import RECENT_MATCHES
from matchlake.dota.model.win_model import LeaguePart, WinModel
from matchlake.dota.reading import MAX_MATCHES
from matchlake.dota.selection import select_public, split_by_kind, title
from matchlake.dota.training import league_fit, metrics, public_matches, walking
from matchlake.dota.training.baseline import Baseline
from matchlake.dota.training.seen import last_id_before_later, last_trained_id
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import METRICS, StoredModel
from matchlake.lake.summary import Summary


def evaluate(
    lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None, stored: StoredModel, update_every: int
) -> Summary:
    """Measure a model on the later matches of a selection, and store the result in `ops.metrics`."""
    name, win_model = title(datasets, patches), WinModel.load(stored)
    with_drafts, with_public = split_by_kind(lake, datasets, patches)
    can_do_drafts, can_do_public = with_drafts and DraftModel.is_in(stored), with_public and win_model.public
    if not can_do_drafts and not can_do_public:
        kind = "drafts" if with_drafts else "public matches"
        raise UsageError(
            f"{name} has {kind}, and model {stored.id} was trained on none; train on some, or give --model"
        )

    rows: list[metrics.Row] = []
    notes: list[str] = []
    count = 0
    if can_do_drafts:
        selected = reading.read_drafts(lake, with_drafts, patches)
        later = selected[selected.match_id > last_trained_id(stored)]
        if len(later):
            rows, notes = _on_drafts(lake, stored, win_model.league, with_drafts, later, update_every)
        count += len(later)
        if left_out := reading.count_matches(lake, with_drafts, patches) - len(later):
            limit = f"not among the newest {MAX_MATCHES:,}"
            notes.append(f"Left out {left_out:,} matches that are not later than training, or {limit}.")
    if with_public and win_model.public and win_model.public_effects:
        last_id = last_id_before_later(win_model.public.match_id)
        matches = select_public(lake, with_public, patches).where(F.col("match_id") > last_id)
        skill = public_matches.measure(matches, win_model.public_effects)
        rows += metrics.of_wins({metrics.PUBLIC_WINS: skill})
        count += skill.matches if skill else 0
    if not rows:
        raise MatchlakeError(
            f"{name} has no match later than model {stored.id} was trained on; "
            "both sides need match ids. Evaluate on later matches, or see the validation figures in ops.metrics"
        )

    table = metrics.as_table(rows, "test", name).assign(run_id=lake.run.id, model_id=stored.id)
    lake.writer(METRICS).replace(table, model_id=stored.id, stage="test", dataset=name)
    details = {"model_id": stored.id, "matches": count} | metrics.as_details(rows)
    lake.run.details.update(details)
    heading = f"Model {stored.id} on {count:,} later matches of {name}, each predicted from earlier ones alone:"
    return Summary("\n".join([heading, metrics.as_text(rows), *notes]), details)


def _on_drafts(
    lake: Lake, stored: StoredModel, league: LeaguePart | None, datasets: list[str], later: Drafts, update_every: int
) -> tuple[list[metrics.Row], list[str]]:
    """The metrics, and lines for the summary. The history is that of these datasets and the model's."""
    model, roster = DraftModel.load(stored), Roster.of(lake)
    sources = [*datasets, *stored.manifest["datasets"]]
    results = reading.read_results(lake, sources)
    first = max(int(np.searchsorted(results.match_id.clip(0), later.match_id[0])) - RECENT_MATCHES, 0)
    history = reading.read_between(lake, sources, None, int(results.match_id[first]), int(later.match_id[-1]))
    drafts = model.recent.union(history)
    asked = np.flatnonzero(np.isin(drafts.match_id, later.match_id))

    notes, updated = [], None
    if model.reads_history:
        notes.append("frozen: the rates of its last training match. fresh: the rates before each match.")
    if model.reads_history and 0 < update_every < len(later):
        updated = walking.with_updates(model, drafts, asked, update_every, stored.manifest["settings"]["seed"])
        notes.append(f"updated: fresh, and trained further every {update_every:,} matches. Those models are not kept.")
    members = walking.members(model, Baseline.load(stored), drafts, asked, updated)
    rows = metrics.of_rankings(members) + metrics.of_roles(model, roster)
    if league:
        of_heroes, with_teams = league_fit.measure(league, later, league_fit.edges_of(drafts, results)[asked])
        rows += metrics.of_wins({metrics.LEAGUE_WINS: of_heroes, metrics.TEAM_WINS: with_teams})
    if new_heroes := [roster.names[hero] for hero in np.setdiff1d(later.hero_ids(), model.heroes)]:
        notes.append(f"New since training, and counted as misses until they are known: {', '.join(new_heroes)}")
    return rows, notes
