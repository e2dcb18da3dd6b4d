"""Input masking for training. People often give no draft order, no teams and only some of the bans."""

from dataclasses import replace

import numpy as np

from matchlake.dota.model.drafts import UNKNOWN_TEAM
from matchlake.dota.model.questions import EITHER_BAN, ENEMY_BAN, LATEST_ALLY, OWN_BAN, UNAVAILABLE, Questions

UNORDERED_DRAFT_RATE = 0.08
# A draft without order shows its bans at one of these rates, drawn at random.
SHOWN_BAN_RATES = (0, 0.5, 1, 1)
HIDDEN_TEAM_RATE = 0.15


def mask_at_random(questions: Questions, rng: np.random.Generator) -> Questions:
    """Hide the order and some bans of a few drafts, and a few teams. It changes `questions.relations` in place."""
    relations = questions.relations
    draft_count, _, _, step_count = relations.shape

    unordered = np.flatnonzero(rng.random(draft_count) < UNORDERED_DRAFT_RATE)
    draws = rng.random((len(unordered), 1, step_count))
    is_shown = draws < rng.choice(SHOWN_BAN_RATES, (len(unordered), 1, 1))
    is_ban = relations[unordered, :, OWN_BAN] | relations[unordered, :, ENEMY_BAN]
    relations[unordered, :, EITHER_BAN] = is_ban & is_shown
    relations[unordered, :, UNAVAILABLE] &= is_shown
    relations[unordered, :, OWN_BAN] = False
    relations[unordered, :, ENEMY_BAN] = False
    relations[unordered, :, LATEST_ALLY:] = False

    is_team_shown = rng.random((draft_count, 2)) > HIDDEN_TEAM_RATE
    return replace(questions, teams=np.where(is_team_shown, questions.teams, UNKNOWN_TEAM))
