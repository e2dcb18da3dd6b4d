"""Rows of `ops.metrics`: ranking metrics, a probe of what embeddings know about roles, and the skill of win chances."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from matchlake.dota.heroes import Roster
from matchlake.dota.model import walk
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import PADDING, Drafts, hero_index
from matchlake.dota.model.questions import Questions, completions, next_choices
from matchlake.dota.model.skill import Skill
from matchlake.dota.model.walk import Batch
from matchlake.quality.observer import Outcomes
from matchlake.quality.sequential import ORDINARY_Z

TASKS = {"complete_team": completions, "next_choice": next_choices}
RANKING_METRICS = ["top_1", "top_5", "top_10", "mrr"]
# The member that stands for the model as it is served: with fresh rates.
MODEL = "model"
MIN_MATCHES_FOR_INTERVAL = 10
ROLE_FOLDS = 5
BUCKETS = 251
# What log loss charges for a hero that the model does not know.
MIN_PROBABILITY = 1e-7
# The tasks of win chances, and what a person calls them.
PUBLIC_WINS, LEAGUE_WINS, TEAM_WINS = "win_public", "win_league", "win_teams"
WIN_TITLES = {PUBLIC_WINS: "public matches", LEAGUE_WINS: "league, by heroes", TEAM_WINS: "league, with teams"}
type Row = dict[str, Any]


def of_rankings(by_member: Mapping[str, Iterable[Batch]]) -> list[Row]:
    """Each ranking metric of each member on each task."""
    rows = []
    for member, batches in by_member.items():
        of_batches = [ranks(batch) for batch in batches]
        for task in TASKS:
            task_ranks = np.concatenate([of_batch[task] for of_batch in of_batches])
            rows += [{"member": member, "slice_value": task} | row for row in _ranking_metrics(task_ranks)]
    return rows


def of_wins(skills: Mapping[str, Skill | None]) -> list[Row]:
    rows = []
    for task, skill in skills.items():
        if skill:
            shared = {"slice_value": task, "rows": skill.matches, "groups": skill.matches}
            margin = ORDINARY_Z * skill.error
            interval = {"low": skill.log_loss - margin, "high": skill.log_loss + margin}
            rows += [
                shared | {"member": MODEL, "metric": "log_loss", "value": skill.log_loss} | interval,
                shared | {"member": MODEL, "metric": "auc", "value": skill.auc},
                shared | {"member": "side_baseline", "metric": "log_loss", "value": skill.baseline_log_loss},
            ]
    return rows


def ranks(batch: Batch) -> dict[str, np.ndarray]:
    """By task, (drafts, questions): the rank of the hero that was chosen. Infinite for a new hero; NaN for padding."""
    asked = {task: questions_of(batch.drafts) for task, questions_of in TASKS.items()}
    return {task: _target_ranks(batch.scores(questions), questions, batch.heroes) for task, questions in asked.items()}


def sums_by_match(batches: Iterable[Batch]) -> pd.DataFrame:
    """For each match: its next choices as `rows`, and the sums of `top_5`, `log_loss` and `loss` over them.

    `loss` is one less the match's mean reciprocal rank, averaged over both tasks.
    """
    frames = []
    for batch in batches:
        questions, to_complete = next_choices(batch.drafts), completions(batch.drafts)
        logits = batch.scores(questions)
        next_ranks = _target_ranks(logits, questions, batch.heroes)
        team_ranks = _target_ranks(batch.scores(to_complete), to_complete, batch.heroes)
        is_asked = ~np.isnan(next_ranks)
        odds = np.exp(logits - logits.max(axis=2, keepdims=True))
        probability = (odds * (questions.target[..., None] == batch.heroes)).sum(axis=2) / odds.sum(axis=2)
        mrr = (np.nanmean(1 / next_ranks, axis=1) + np.nanmean(1 / team_ranks, axis=1)) / 2
        sums = {
            "rows": is_asked.sum(axis=1),
            "top_5": (next_ranks <= 5).sum(axis=1),
            "log_loss": -np.log(probability.clip(MIN_PROBABILITY)).sum(axis=1, where=is_asked),
            "loss": (1 - mrr) * is_asked.sum(axis=1),
        }
        frames.append(pd.DataFrame(sums, dtype=float))
    return pd.concat(frames, ignore_index=True)


def outcomes(model: DraftModel, drafts: Drafts, rows: np.ndarray) -> Outcomes:
    """How the model does on the drafts in these rows: with fresh rates, from earlier matches alone."""
    sums = sums_by_match(walk.fresh(model, drafts, rows))
    buckets = pd.util.hash_array(drafts.match_id[rows]) % BUCKETS
    return sums.assign(bucket=buckets.astype(np.int64), bin=0).groupby(["bucket", "bin"]).sum()


def of_roles(model: DraftModel, roster: Roster) -> list[Row]:
    """A linear probe: how well the embeddings tell carry-only from support-only heroes, cross-validated.

    There is no row if such heroes are too few.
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
        return []
    is_labelled = is_carry | is_support
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    accuracies = cross_val_score(classifier, model.embeddings[is_labelled], roles[is_labelled], cv=ROLE_FOLDS)
    row = {"member": MODEL, "slice_value": "roles", "metric": "role_accuracy"}
    return [row | {"value": accuracies.mean(), "rows": int(is_labelled.sum())}]


def as_table(rows: list[Row], stage: str, dataset: str) -> pd.DataFrame:
    return pd.DataFrame(rows).assign(slice="task", is_leaky=False, stage=stage, dataset=dataset)


def as_text(rows: list[Row]) -> str:
    """Tables for the terminal."""
    values = {(row["slice_value"], row["member"], row["metric"]): row["value"] for row in rows}
    members = dict.fromkeys(row["member"] for row in rows)
    names = {MODEL: "fresh"} if "frozen" in members else {}
    ranking = [
        [task, names.get(member, member), *(values[task, member, metric] for metric in RANKING_METRICS)]
        for task in TASKS
        for member in members
        if (task, member, "mrr") in values
    ]
    sizes = {row["slice_value"]: row["rows"] for row in rows}
    figures = [(MODEL, "auc"), (MODEL, "log_loss"), ("side_baseline", "log_loss")]
    wins = [
        [title, sizes[task], *(values[task, member, metric] for member, metric in figures)]
        for task, title in WIN_TITLES.items()
        if task in sizes
    ]
    parts = [tabulate(ranking, ["task", "member", *RANKING_METRICS], floatfmt=".3f")] if ranking else []
    parts += [f"role accuracy {row['value']:.3f}" for row in rows if row["metric"] == "role_accuracy"]
    if wins:
        parts.append(tabulate(wins, ["who wins", "matches", "auc", "log_loss", "by the side alone"], floatfmt=".3f"))
    return "\n\n".join(parts)


def as_details(rows: list[Row]) -> dict[str, float]:
    """The model's own metrics, under keys such as `next_choice_top_5` and `updated_next_choice_top_5`."""
    prefixes = {MODEL: "", "frozen": "frozen_", "updated": "updated_"}
    return {
        f"{prefixes[row['member']]}{row['slice_value']}_{row['metric']}": float(row["value"])
        for row in rows
        if row["member"] in prefixes
    }


def _target_ranks(scores: np.ndarray, questions: Questions, heroes: np.ndarray) -> np.ndarray:
    target = hero_index(heroes, questions.target)[..., None]
    target_score = np.take_along_axis(scores, target.clip(max=len(heroes) - 1), axis=2)
    # A tie goes to the lower hero id, as it does in a suggestion.
    wins_tie = (scores == target_score) & (np.arange(len(heroes)) < target)
    rank = 1.0 + ((scores > target_score) | wins_tie).sum(axis=2)
    rank[(target[..., 0] == len(heroes)) | np.isinf(target_score[..., 0])] = np.inf
    rank[questions.target == PADDING] = np.nan
    return rank


def _ranking_metrics(rank: np.ndarray) -> list[Row]:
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
            margin = ORDINARY_Z * np.linalg.norm(residuals) / question_count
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
