"""How well a model ranks the heroes that were then chosen, beside plain counting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import COMPLETE, NO_ENTRY, Drafts, Questions, completions, index_in, next_choices

BASELINE_MATCHES = 2000
TASKS = {"complete_team": completions, "next_choice": next_choices}
Scorer = Callable[[Questions], np.ndarray]


@dataclass(frozen=True)
class Baseline:
    """Counts over the last matches trained on: each hero's picks, and its choices at each step."""

    picks: np.ndarray
    at_step: np.ndarray

    @classmethod
    def of(cls, drafts: Drafts, heroes: np.ndarray) -> "Baseline":
        recent = drafts[-BASELINE_MATCHES:]
        at_step = (recent.hero[:, :, None] == heroes).sum(axis=0)
        return cls(recent.marks(heroes, recent.is_pick).sum(axis=0), at_step)

    def scorer(self, heroes: np.ndarray) -> Scorer:
        def scores(questions: Questions) -> np.ndarray:
            steps = np.arange(questions.task.shape[1]).clip(max=len(self.at_step) - 1)
            # Picks break ties, also at a step that the training drafts lacked.
            counts = (
                self.picks
                if questions.task[0, 0] == COMPLETE
                else self.at_step[steps] + self.picks / (self.picks.max() + 1)
            )
            return np.where(questions.taken(heroes), -np.inf, counts)

        return scores


def ranks(scorer: Scorer, heroes: np.ndarray, drafts: Drafts, task: str) -> np.ndarray:
    """(drafts, questions): the answer's rank from 1. Infinite for a new hero; NaN past a draft's end."""
    found = []
    for start in range(0, len(drafts), 250):
        questions = TASKS[task](drafts[start : start + 250])
        scores, answer = scorer(questions), index_in(heroes, questions.answer)[..., None]
        own = np.take_along_axis(scores, answer.clip(max=len(heroes) - 1), axis=2)
        rank = 1.0 + ((scores > own) | ((scores == own) & (np.arange(len(heroes)) < answer))).sum(axis=2)
        found.append(np.select([questions.answer == NO_ENTRY, answer[..., 0] == len(heroes)], [np.nan, np.inf], rank))
    return np.concatenate(found)


def metrics(model: DraftModel, baseline: Baseline, drafts: Drafts, roster: Roster) -> pd.DataFrame:
    scorers = {"model": model.logits, "pick_rate_baseline": baseline.scorer(model.heroes)}
    if model.recipe != "blog" and np.isin(drafts.teams, model.history.teams).any():
        scorers["model_without_teams"] = lambda questions: model.logits(replace(questions, teams=0 * questions.teams))
    rows: list[dict[str, Any]] = []
    for task in TASKS:
        for member, scorer in scorers.items():
            rank = ranks(scorer, model.heroes, drafts, task)
            asked = ~np.isnan(rank)
            for metric, scores in {
                "top_1": rank <= 1,
                "top_5": rank <= 5,
                "top_10": rank <= 10,
                "mrr": np.nan_to_num(1 / rank),
            }.items():
                value = scores.sum() / asked.sum()
                # A match's questions are not independent, so the error is taken over matches.
                error = (
                    1.96 * np.linalg.norm(scores.sum(axis=1) - value * asked.sum(axis=1)) / asked.sum()
                    if len(drafts) >= 10
                    else np.nan
                )
                row = {
                    "member": member,
                    "slice_value": task,
                    "metric": metric,
                    "value": value,
                    "low": value - error,
                    "high": value + error,
                }
                rows.append(row | {"rows": int(asked.sum()), "groups": len(drafts)})
    if found := role_accuracy(model, roster):
        rows.append(
            {"member": "model", "slice_value": "roles", "metric": "role_accuracy", "value": found[0], "rows": found[1]}
        )
    return pd.DataFrame(rows).assign(slice="task", is_leaky=False)


def role_accuracy(model: DraftModel, roster: Roster) -> tuple[float, int] | None:
    """Five-fold logistic regression on the vectors, carry-only against support-only heroes; and their count."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    roles = np.array([roster.role(hero) for hero in model.heroes])
    if min((roles == "carry").sum(), (roles == "support").sum()) < 5:
        return None
    is_plain = np.isin(roles, ["carry", "support"])
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return cross_val_score(classifier, model.embedding[is_plain], roles[is_plain], cv=5).mean(), int(is_plain.sum())


def as_text(figures: pd.DataFrame) -> str:
    ranking = figures[figures.metric != "role_accuracy"].rename(columns={"slice_value": "task"})
    table = ranking.pivot(index=["task", "member"], columns="metric", values="value")[
        ["top_1", "top_5", "top_10", "mrr"]
    ]
    lines = table.reset_index().to_markdown(index=False, tablefmt="simple", floatfmt=".3f").splitlines()
    return "\n".join(
        lines + [f"role accuracy {value:.3f}" for value in figures.value[figures.metric == "role_accuracy"]]
    )


def as_details(figures: pd.DataFrame) -> dict[str, float]:
    own = figures[figures.member == "model"]
    return dict(zip(own.slice_value + "_" + own.metric, own.value, strict=True))
