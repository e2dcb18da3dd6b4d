"""Fits the win model's part for league matches: a logistic regression on edges as they stood before each match."""

from itertools import pairwise

import numpy as np

from matchlake.dota.model import hero_form, skill
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.ratings import Ratings, has_teams
from matchlake.dota.model.skill import Skill
from matchlake.dota.model.win_model import LeaguePart, chance
from matchlake.dota.training.newton import derivatives, newton_step

# The columns of `edges_of`.
BIAS, FORM, STRENGTH, EXPERIENCE = range(4)
TEAM_COLUMNS = [STRENGTH, EXPERIENCE]
PENALTY = 3.0
NEWTON_STEPS = 6
# Skill is measured on the newer matches, in so many stretches. Each is predicted by a fit on all before it.
MEASURED_SHARE = 2 / 3
STRETCHES = 8


def edges_of(drafts: Drafts, earlier_results: Drafts | None = None) -> np.ndarray:
    """(matches, 4). `earlier_results` may have more matches than the drafts, for the ratings' sake."""
    results = earlier_results.union(drafts) if earlier_results else drafts
    of_teams = Ratings().play(results)[np.isin(results.match_id, drafts.match_id)]
    return np.column_stack([np.ones(len(drafts)), hero_form.edges(drafts, drafts.hero_ids()), of_teams])


def fit(drafts: Drafts, edges: np.ndarray) -> LeaguePart:
    """A term is kept only if it has shown skill on later matches."""
    is_decided = ~np.isnan(drafts.radiant_win)
    edges, won, with_teams = edges[is_decided], drafts.radiant_win[is_decided], has_teams(drafts)[is_decided]

    skill_of_heroes = _walk_forward(edges[:, [BIAS, FORM]], won)
    columns = [BIAS, FORM] if skill.is_shown(skill_of_heroes) else [BIAS]
    skill_with_teams = _walk_forward(edges[with_teams][:, columns + TEAM_COLUMNS], won[with_teams])
    if skill.is_shown(skill_with_teams):
        columns += TEAM_COLUMNS
    weights = np.zeros(edges.shape[1])
    weights[columns] = _regression(edges[:, columns], won)
    bias, form, strength, experience = weights.tolist()
    return LeaguePart(bias, form, strength, experience, skill_of_heroes, skill_with_teams)


def measure(part: LeaguePart, drafts: Drafts, edges: np.ndarray) -> tuple[Skill | None, Skill | None]:
    """The skill of the chances that `dota odds` would have given: from heroes alone, and with the teams."""
    with_teams = has_teams(drafts)
    of_form = part.form * edges[:, FORM]
    of_heroes = part.base_logit() + of_form
    of_both = part.base_logit(edges[:, TEAM_COLUMNS]) + of_form
    return (
        Skill.of(skill.histogram(chance(of_heroes), drafts.radiant_win)),
        Skill.of(skill.histogram(chance(of_both[with_teams]), drafts.radiant_win[with_teams])),
    )


def _walk_forward(edges: np.ndarray, won: np.ndarray) -> Skill | None:
    bounds = np.linspace((1 - MEASURED_SHARE) * len(won), len(won), STRETCHES + 1).astype(int)
    logits = [edges[start:end] @ _regression(edges[:start], won[:start]) for start, end in pairwise(bounds)]
    return Skill.of(skill.histogram(chance(np.concatenate(logits)), won[bounds[0] :]))


def _regression(edges: np.ndarray, won: np.ndarray) -> np.ndarray:
    weights = np.zeros(edges.shape[1])
    for _ in range(NEWTON_STEPS):
        weights = newton_step(weights, derivatives(edges, won, chance(edges @ weights)), np.full(len(weights), PENALTY))
    return weights
