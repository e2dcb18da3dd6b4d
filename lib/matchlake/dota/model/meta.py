"""The meta: each hero's recent pick, ban and win rates over all teams, as exponential moving averages."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from matchlake.dota.model.drafts import Drafts

# In matches.
HALF_LIVES = (3, 12, 60, 300, 1500)
BASE_HALF_LIFE = HALF_LIVES.index(300)
# Picks and bans are also counted in each third of their sequence: early, middle and late.
PHASES = 3
# The first two channels of the counts. Then come both together, the phases, and last wins less losses.
PICKS, BANS = 0, 1
CHANNELS = 3 + 2 * PHASES + 1
FEATURES = len(HALF_LIVES) * CHANNELS
BLOCK_MATCHES = 2000


def checkpoints(drafts: Drafts, heroes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The meta's features and base rates at each of these times. At time n, the first n matches have been played.

    The features are (times, features, heroes): for each half-life, log rates and the margin of wins.
    The base rates are (times, 2, heroes): how often an average team picks a hero, and bans it.
    """
    features = np.zeros((len(times), FEATURES, len(heroes)), np.float16)
    base_rates = np.zeros((len(times), 2, len(heroes)), np.float32)
    for checkpoint, (totals, matches) in enumerate(_decayed_counts(drafts, heroes, times)):
        # The constants smooth the rates of rare heroes, and of the first few matches.
        rates = (totals[:, :-1] + 0.3) / (matches + 5)
        log_rates = np.log(rates + 0.001) + 3  # Near zero for a typical hero.
        win_margins = 5 * totals[:, -1:] / (totals[:, PICKS, None] + 30)
        features[checkpoint] = np.concatenate([log_rates, win_margins], axis=1).reshape(FEATURES, -1)
        # A match has two teams, so one team's rate is half of the match's.
        base_rates[checkpoint] = rates[BASE_HALF_LIFE, [PICKS, BANS]] / 2 + 0.004
    return features, base_rates


def feature_index(half_life: int, channel: int) -> int:
    return HALF_LIVES.index(half_life) * CHANNELS + channel


def decay(half_lives: Sequence[int], ages: np.ndarray | int) -> np.ndarray:
    """(half-lives, ages): what is left of a match's weight after so many later matches."""
    return (0.5 ** (np.atleast_1d(ages) / np.array(half_lives)[:, None])).astype(np.float32)


def _decayed_counts(drafts: Drafts, heroes: np.ndarray, times: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """At each time: sums of shape (half-lives, channels, heroes), and the decayed number of matches in them."""
    totals = np.zeros((len(HALF_LIVES), CHANNELS * len(heroes)), np.float32)
    matches = np.zeros((len(HALF_LIVES), 1), np.float32)
    for previous, time in pairwise([0, *times]):
        for start in range(previous, time, BLOCK_MATCHES):
            block = drafts[start : min(start + BLOCK_MATCHES, time)]
            weights, kept = decay(HALF_LIVES, np.arange(len(block))[::-1]), decay(HALF_LIVES, len(block))
            # Numbers too small to matter would make the product many times slower.
            weights[weights < 1e-9] = 0
            totals = totals * kept + weights @ _counts(block, heroes)
            matches = matches * kept + weights.sum(axis=1, keepdims=True)
        yield totals.reshape(len(HALF_LIVES), CHANNELS, -1), matches[..., None]


def _counts(drafts: Drafts, heroes: np.ndarray) -> np.ndarray:
    """(matches, channels x heroes)"""
    masks = [drafts.is_pick, drafts.is_ban, drafts.is_step, *_by_phase(drafts.is_pick), *_by_phase(drafts.is_ban)]
    radiant, dire = drafts.lineups(heroes)
    # Both are 1 for Radiant and -1 for Dire, so their product is 1 for a hero that won. An unknown result is 0.
    wins_less_losses = np.nan_to_num(drafts.radiant_win * 2 - 1)[:, None] * (radiant - dire)
    return np.hstack([*(drafts.multi_hot(heroes, mask) for mask in masks), wins_less_losses], dtype=np.float32)


def _by_phase(mask: np.ndarray) -> list[np.ndarray]:
    """Split each draft's masked steps, in order, into equal phases."""
    position = mask.cumsum(axis=1) - 1
    phase = position * PHASES // mask.sum(axis=1, keepdims=True).clip(1)
    return [mask & (phase == number) for number in range(PHASES)]
