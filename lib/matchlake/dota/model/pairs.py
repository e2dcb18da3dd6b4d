"""Recent pairs: how much more often than by chance one hero is picked or banned with, against and after another."""

from itertools import pairwise

import numpy as np

from matchlake.dota.model.drafts import Drafts, hero_index
from matchlake.dota.model.meta import decay

# In matches.
HALF_LIVES = (300, 2000)
# Added to a pair's observed count and to its expected count.
PRIOR_COUNT = 4
PICKED, BANNED = 0, 1
SAME_SIDE, OTHER_SIDE = 0, 1
# For a hero that is taken, the channels count each candidate:
#   0    as a pick of a team that did not pick the hero. It alone does not tell whether the hero was picked or banned
#   1    as a pick of the side that chose the hero, at any step
#   2-5  at a later step: picked by that side, banned by it, picked by the other side, and banned by that
CHANNELS = 6
FEATURES = len(HALF_LIVES) * CHANNELS
IS_BLIND_FEATURE = np.arange(FEATURES) % CHANNELS == 0


def checkpoints(drafts: Drafts, heroes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(times, picked or banned, taken hero, features, candidate). A last taken hero, all zero, stands for none."""
    hero_count = len(heroes)
    features = np.zeros((len(times), 2, hero_count + 1, FEATURES, hero_count), np.float16)
    # (half-lives, the earlier step's kind, the later one's side, its kind, the earlier hero, the later hero)
    counts = np.zeros((len(HALF_LIVES), 2, 2, 2, hero_count, hero_count), np.float32)
    for checkpoint, (start, end) in enumerate(pairwise([0, *times])):
        counts *= decay(HALF_LIVES, end - start).reshape(-1, 1, 1, 1, 1, 1)
        counts += _count(drafts[start:end], heroes).reshape(counts.shape)
        log_ratios = _log_ratios(_channels(counts))
        features[checkpoint, :, :-1] = log_ratios.transpose(1, 3, 0, 2, 4).reshape(2, hero_count, FEATURES, hero_count)
    return features


def _count(drafts: Drafts, heroes: np.ndarray) -> np.ndarray:
    """For each half-life, the decayed count of each pair of steps in these drafts, by its cell in the counts."""
    hero_count = len(heroes)
    hero, kind = hero_index(heroes, drafts.hero), drafts.is_ban
    earlier, later = np.triu_indices(hero.shape[1], 1)
    # A cell's index is the sum of a part for each step, and one for their sides.
    as_earlier = (4 * kind * hero_count + hero) * hero_count
    as_later = kind * hero_count**2 + hero
    is_other_side = drafts.side[:, earlier] != drafts.side[:, later]
    cells = as_earlier[:, earlier] + as_later[:, later] + is_other_side * (2 * hero_count**2)
    is_pair = drafts.is_step[:, later]
    cells, pairs_per_draft = cells[is_pair], is_pair.sum(axis=1)
    weights = decay(HALF_LIVES, np.arange(len(drafts))[::-1]).astype(float)
    return np.array([np.bincount(cells, weight.repeat(pairs_per_draft), 8 * hero_count**2) for weight in weights])


def _channels(counts: np.ndarray) -> np.ndarray:
    """(half-lives, picked or banned, channels, taken hero, candidate)"""
    in_any_order = counts + counts.transpose(0, 3, 2, 1, 5, 4)
    as_a_pick = in_any_order[:, :, :, PICKED]
    not_as_an_ally = as_a_pick[:, PICKED, OTHER_SIDE] + as_a_pick[:, BANNED].sum(axis=1)
    for_both_kinds = np.stack([not_as_an_ally, not_as_an_ally], axis=1)
    at_a_later_step = counts.reshape(len(HALF_LIVES), 2, 4, *counts.shape[-2:])
    return np.concatenate([for_both_kinds[:, :, None], as_a_pick[:, :, SAME_SIDE, None], at_a_later_step], axis=2)


def _log_ratios(observed: np.ndarray) -> np.ndarray:
    """A pair is expected in proportion to how often each of its heroes is counted at all."""
    of_taken, of_candidate = observed.sum(axis=-1, keepdims=True), observed.sum(axis=-2, keepdims=True)
    expected = of_taken * of_candidate / (of_taken.sum(axis=-2, keepdims=True) + 1e-6)
    return np.log((observed + PRIOR_COUNT) / (expected + PRIOR_COUNT))
