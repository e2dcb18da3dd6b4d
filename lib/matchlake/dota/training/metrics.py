"""Ranking metrics for a model and its baseline, and a probe of what its embeddings know about roles."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import PADDING, Drafts, hero_index
from matchlake.dota.model.questions import Questions, completions, next_choices
from matchlake.dota.training.baseline import Baseline

TASKS = {"complete_team": completions, "next_choice": next_choices}
RANKING_METRICS = ["top_1", "top_5", "top_10", "mrr"]
BATCH_MATCHES = 250
MIN_MATCHES_FOR_INTERVAL = 10
ROLE_FOLDS = 5
# What log loss charges for a hero that the model does not know.
MIN_PROBABILITY = 1e-7
# Gives scores of shape (drafts, questions, heroes); higher is better.
Scorer = Callable[[Questions], np.ndarray]


def measure(model: DraftModel, baseline: Baseline, drafts: Drafts, roster: Roster) -> pd.DataFrame:
    """Rows for `ops.metrics`: each ranking metric of each scorer on each task, and the role accuracy."""
    scorers = _scorers(model, baseline, drafts)
    rows = []
    for task in TASKS:
        for member, scorer in scorers.items():
            for row in _ranking_metrics(ranks(scorer, model.heroes, drafts, task)):
                rows.append({"member": member, "slice_value": task} | row)
    probe = role_accuracy(model, roster)
    if probe is not None:
        accuracy, hero_count = probe
        rows.append(
            {
                "member": "model",
                "slice_value": "roles",
                "metric": "role_accuracy",
                "value": accuracy,
                "rows": hero_count,
            }
        )
    return pd.DataFrame(rows).assign(slice="task", is_leaky=False)


def ranks(scorer: Scorer, heroes: np.ndarray, drafts: Drafts, task: str) -> np.ndarray:
    """(drafts, questions): the rank of the hero that was chosen, from 1. Infinite for a new hero; NaN for padding."""
    batches = []
    for start in range(0, len(drafts), BATCH_MATCHES):
        questions = TASKS[task](drafts[start : start + BATCH_MATCHES])
        batches.append(_target_ranks(scorer(questions), questions.target, heroes))
    return np.concatenate(batches)


def sums_by_match(model: DraftModel, drafts: Drafts) -> pd.DataFrame:
    """For each match: its next choices as `rows`, and the sums of `top_5`, `log_loss` and `loss` over them.

    `loss` is one less the match's mean reciprocal rank, averaged over both tasks.
    """
    batches = []
    for start in range(0, len(drafts), BATCH_MATCHES):
        batch = drafts[start : start + BATCH_MATCHES]
        questions = next_choices(batch)
        logits = model.logits(questions)
        next_ranks = _target_ranks(logits, questions.target, model.heroes)
        team_ranks = ranks(model.logits, model.heroes, batch, "complete_team")
        is_asked = ~np.isnan(next_ranks)
        is_chosen = questions.target[..., None] == model.heroes
        probability = (special.softmax(logits, axis=2) * is_chosen).sum(axis=2)
        mrr = (np.nanmean(1 / next_ranks, axis=1) + np.nanmean(1 / team_ranks, axis=1)) / 2
        sums = {
            "rows": is_asked.sum(axis=1),
            "top_5": (next_ranks <= 5).sum(axis=1),
            "log_loss": -np.log(probability.clip(MIN_PROBABILITY)).sum(axis=1, where=is_asked),
            "loss": (1 - mrr) * is_asked.sum(axis=1),
        }
        batches.append(pd.DataFrame(sums, dtype=float))
    return pd.concat(batches, ignore_index=True)


def role_accuracy(model: DraftModel, roster: Roster) -> tuple[float, int] | None:
    """A linear probe: how well the embeddings tell carry-only from support-only heroes, cross-validated.

    Gives the accuracy and the number of such heroes, or None if they are too few.
    """
    # scikit-learn is slow to import, and only this needs it.
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    roles = np.array([roster.role(hero) for hero in model.heroes])
    is_carry = roles == "carry"
    is_support = roles == "support"
    if min(is_carry.sum(), is_support.sum()) < ROLE_FOLDS:
        return None
    is_labelled = is_carry | is_support
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    accuracies = cross_val_score(classifier, model.embeddings[is_labelled], roles[is_labelled], cv=ROLE_FOLDS)
    return accuracies.mean(), int(is_labelled.sum())


def as_text(metrics: pd.DataFrame) -> str:
    """The result of `measure` as a table for the terminal."""
    is_role_accuracy = metrics.metric == "role_accuracy"
    ranking = metrics[~is_role_accuracy].rename(columns={"slice_value": "task"})
    table = ranking.pivot(index=["task", "member"], columns="metric", values="value")[RANKING_METRICS]
    lines = table.reset_index().to_markdown(index=False, tablefmt="simple", floatfmt=".3f").splitlines()
    lines += [f"role accuracy {value:.3f}" for value in metrics.value[is_role_accuracy]]
    return "\n".join(lines)


def as_details(metrics: pd.DataFrame) -> dict[str, float]:
    """The model's own metrics, under keys such as `next_choice_top_5`."""
    of_model = metrics[metrics.member == "model"]
    return dict(zip(of_model.slice_value + "_" + of_model.metric, of_model.value, strict=True))


def _scorers(model: DraftModel, baseline: Baseline, drafts: Drafts) -> dict[str, Scorer]:
    scorers: dict[str, Scorer] = {
        "model": model.logits,
        "pick_rate_baseline": lambda questions: baseline.scores(questions, model.heroes),
    }
    if model.architecture.uses_teams and np.isin(drafts.teams, model.history.teams).any():
        scorers["model_without_teams"] = lambda questions: model.logits(questions.without_teams())
    return scorers


def _target_ranks(scores: np.ndarray, target_ids: np.ndarray, heroes: np.ndarray) -> np.ndarray:
    target = hero_index(heroes, target_ids)[..., None]
    target_score = np.take_along_axis(scores, target.clip(max=len(heroes) - 1), axis=2)
    # A tie goes to the lower hero id, as it does in a suggestion.
    wins_tie = (scores == target_score) & (np.arange(len(heroes)) < target)
    rank = 1.0 + ((scores > target_score) | wins_tie).sum(axis=2)
    rank[target[..., 0] == len(heroes)] = np.inf
    rank[target_ids == PADDING] = np.nan
    return rank


def _ranking_metrics(rank: np.ndarray) -> list[dict[str, Any]]:
    """Top-k accuracies and the mean reciprocal rank, each with its 95% interval."""
    match_count = len(rank)
    questions_per_match = (~np.isnan(rank)).sum(axis=1)
    question_count = questions_per_match.sum()
    scores_by_metric = {"top_1": rank <= 1, "top_5": rank <= 5, "top_10": rank <= 10, "mrr": np.nan_to_num(1 / rank)}
    rows = []
    for metric, scores in scores_by_metric.items():
        value = scores.sum() / question_count
        margin = np.nan
        if match_count >= MIN_MATCHES_FOR_INTERVAL:
            # A match's questions are not independent, so the standard error is clustered by match.
            residuals = scores.sum(axis=1) - value * questions_per_match
            margin = 1.96 * np.linalg.norm(residuals) / question_count
        rows.append(
            {
                "metric": metric,
                "value": value,
                "low": value - margin,
                "high": value + margin,
                "rows": int(question_count),
                "groups": match_count,
            }
        )
    return rows
