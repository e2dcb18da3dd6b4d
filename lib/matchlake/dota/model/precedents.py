"""Precedents: what was chosen in the latest drafts that look most like this one so far.

It is attention with fixed weights. Such drafts are often of the same teams, so it finds habits without any team id.
"""

import numpy as np

from matchlake.dota.model.drafts import DIRE, RADIANT, Drafts

LATEST_DRAFTS = 256
# What a hero can be in an earlier draft, to one of its sides: its pick, its ban, the enemy's pick, the enemy's ban.
ROLES = 4
AS_THE_OTHER_SIDE = [2, 3, 0, 1]
# How much it makes two drafts alike that a hero has a relation in this one (a row) and a role in the other (a column).
# These were learnt by gradient descent on league matches, and rounded.
LIKENESS = np.array(
    [
        [0.75, 0.20, 0.05, 0.35],  # ALLY
        [0.25, 0.20, 0.55, 0.30],  # ENEMY
        [0.35, 1.00, 0.65, 0.25],  # OWN_BAN
        [0.65, 0.25, 0.25, 0.75],  # ENEMY_BAN
        [0.35, 0.60, 0.40, 0.55],  # EITHER_BAN
        [0.35, 0.35, 0.35, 0.35],  # UNAVAILABLE
        [0.05, 0.05, 0.20, 0.00],  # LATEST_ALLY
        [0.00, 0.00, 0.00, 0.00],  # LATEST_ENEMY
        [-0.1, -0.15, 0.0, -0.05],  # LATEST_BAN
    ],
    np.float32,
)
# Oldest first.
RECENCY = (-0.6 * np.log(np.arange(LATEST_DRAFTS, 0, -1) + 4)).astype(np.float32)


def roles_in(drafts: Drafts, heroes: np.ndarray) -> np.ndarray:
    """(drafts, roles, heroes + 1), as Radiant sees them. The last hero, all zero, stands for none."""
    roles = np.zeros((len(drafts), ROLES, len(heroes) + 1), np.int8)
    for role, mask in enumerate([drafts.picks(RADIANT), drafts.bans(RADIANT), drafts.picks(DIRE), drafts.bans(DIRE)]):
        roles[:, role, :-1] = drafts.multi_hot(heroes, mask)
    return roles


def features(earlier: np.ndarray, hero: np.ndarray, relations: np.ndarray, base_rates: np.ndarray) -> np.ndarray:
    """(questions, roles, heroes) for one draft: each hero's rate in the precedents, as a log ratio to its base rate.

    `earlier` are the roles in the drafts before it, `hero` is the index at each step, and `relations` is
    (questions, relations, steps).
    """
    question_count, hero_count = len(relations), base_rates.shape[1]
    latest = earlier[-LATEST_DRAFTS:].astype(np.float32)
    if not len(latest):
        return np.zeros((question_count, ROLES, hero_count), np.float32)
    # To share a rare hero says more than to share a common one.
    rarity = -np.log(base_rates.sum(axis=0)[hero.clip(max=hero_count - 1)])
    query = relations.transpose(0, 2, 1) @ LIKENESS * rarity[:, None]
    # The side that chooses may have been either side of an earlier draft.
    queries = np.stack([query, query[:, :, AS_THE_OTHER_SIDE]]).reshape(2 * question_count, -1)
    keys = latest.T[hero].reshape(-1, len(latest))
    likeness = (queries @ keys + RECENCY[-len(latest) :]).reshape(2, question_count, -1)

    attention = np.exp(likeness - likeness.max(axis=(0, 2), keepdims=True))
    attention /= attention.sum(axis=(0, 2), keepdims=True)
    sums = attention.reshape(-1, len(latest)) @ latest.reshape(len(latest), -1)
    as_radiant, as_dire = sums.reshape(2, question_count, ROLES, -1)[..., :-1]
    return np.log(1 + (as_radiant + as_dire[:, AS_THE_OTHER_SIDE]) / np.tile(base_rates, (2, 1)))
