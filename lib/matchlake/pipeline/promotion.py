"""Holds the contests between a pipeline's champion and its challengers, and records them in `ops.contests`."""

import logging
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from matchlake.game import Retrain
from matchlake.lake.models.registry import CONTESTS, StoredModel
from matchlake.pipeline import champions, policy
from matchlake.pipeline.pipeline import Pipeline
from matchlake.pipeline.steps import Steps

log = logging.getLogger(__name__)
# A contest is looked at again once its rows may have grown by this share, so all its looks cost about ten of the last.
MIN_GROWTH = 0.1
# A row of the table.
type Contest = dict[str, Any]
VERBS = {"promoted": "replaces", "lost": "lost to", "undecided": "was not shown to match", "waiting": "waits against"}


def hold_contests(pipeline: Pipeline, retrain: Retrain, champion: StoredModel, steps: Steps) -> StoredModel:
    """Gives the champion afterwards.

    Of several challengers, the newest contends, and the oldest: otherwise none might last until it had enough games.
    """
    challengers = champions.challengers(pipeline, champion)
    for model in challengers[1:-1]:
        champions.give_verdict(model, "superseded")
    waiting = []
    for challenger in challengers[:1] + challengers[1:][-1:]:
        contest = _contest(pipeline, retrain, champion, challenger)
        if contest["outcome"] == "promoted":
            champions.promote(pipeline, challenger)
            champion = challenger
        if contest["outcome"] == "waiting":
            waiting.append(contest)
        else:
            champions.give_verdict(challenger, contest["outcome"])
            details = {"current": champion.id, "promoted": champion == challenger, "outcome": contest["outcome"]}
            steps.note("compare", "done", contest["verdict"], details)
    waiting = [contest for contest in waiting if contest["champion_id"] == champion.id]
    steps.withdraw("compare", "waiting")  # A run that trains holds the contests twice.
    for contest in waiting:
        steps.note("compare", "waiting", contest["verdict"])
    _close_all_but(pipeline, waiting)
    return champion


def _contest(pipeline: Pipeline, retrain: Retrain, champion: StoredModel, challenger: StoredModel) -> Contest:
    """The contest as it stands, after another look if one is due."""
    lake = pipeline.lake
    labelled = pipeline.feed.count_labelled(lake)
    for stored in lake.read_arrow(CONTESTS, model_id=challenger.id, champion_id=champion.id).to_pylist():
        has_grown = abs(labelled - stored["labelled_rows"]) > MIN_GROWTH * stored["rows"]
        is_due = has_grown or policy.is_out_of_time(retrain, challenger, stored["games"])
        if stored["outcome"] != "superseded" and not (stored["outcome"] == "waiting" and is_due):
            return stored
    contest = _look(pipeline, retrain, champion, challenger) | {
        "model_id": challenger.id,
        "champion_id": champion.id,
        "game": champion.game,
        "dataset": pipeline.dataset,
        "labelled_rows": labelled,
        "judged_at": datetime.now(UTC),
        "run_id": lake.run.id,
    }
    lake.writer(CONTESTS).upsert(pd.DataFrame([contest]))
    return contest


def _look(pipeline: Pipeline, retrain: Retrain, champion: StoredModel, challenger: StoredModel) -> Contest:
    from matchlake.quality import contest

    log.info("Comparing model %s with %s", challenger.id, champion.id)
    observer = pipeline.feed.observer(pipeline.lake)
    trial = contest.Trial.of(observer, pipeline.feed.training_datasets, champion, challenger)
    size = trial.size
    is_last_look = policy.is_out_of_time(retrain, challenger, size.games)
    if size.games >= retrain.min_test_games:
        comparison = trial.compare(is_last_look)
        evidence = f"{observer.loss_title} {comparison} on {size.games:,.0f} games"
    else:
        comparison = None
        evidence = f"{int(size.games)} of the {retrain.min_test_games} games needed are new to both models"
    outcome = contest.decide(comparison, is_last_look)
    return (asdict(comparison) if comparison else {}) | {
        "outcome": outcome,
        "verdict": f"model {challenger.id} {VERBS[outcome]} {champion.id}: {evidence}",
        "metric": observer.loss_title,
        "games": int(size.games),
        "rows": size.rows,
    }


def _close_all_but(pipeline: Pipeline, waiting: list[Contest]) -> None:
    """End the contests whose champion was replaced, or whose challenger gave way to a newer one."""
    pairs = [(contest["model_id"], contest["champion_id"]) for contest in waiting]
    stored = pipeline.lake.read_arrow(CONTESTS, game=pipeline.game.name, dataset=pipeline.dataset, outcome="waiting")
    ended = []
    for contest in stored.to_pylist():
        if (contest["model_id"], contest["champion_id"]) not in pairs:
            verdict = f"the contest of model {contest['model_id']} with {contest['champion_id']} gave way to another"
            ended.append(contest | {"outcome": "superseded", "verdict": verdict})
    if ended:
        pipeline.lake.writer(CONTESTS).upsert(ended)
