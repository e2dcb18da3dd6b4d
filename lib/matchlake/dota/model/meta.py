"""The meta: each hero's recent pick, ban and win rates over all teams, as exponential moving averages."""

import numpy as np

from matchlake.dota.model.drafts import DIRE, RADIANT, Drafts

# In matches.
HALF_LIVES = (60, 300, 1500)
# The averages are saved at a checkpoint once in this many matches.
CHECKPOINT_MATCHES = 10
# Picks and bans are also counted in each third of their sequence: early, middle and late.
PHASES = 3
# The first two channels of the counts. The phases follow, and the last channel is wins less losses.
PICKS, BANS = 0, 1


def checkpoints(drafts: Drafts, heroes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The meta's features and base rates over time. Checkpoint 0 has seen no match, and the last has seen all.

    The features are (checkpoints, features, heroes): for each half-life, centred log rates and the margin of wins.
    The base rates are (checkpoints, 3, heroes): how often an average team picks a hero, bans it, or faces its ban.
    """
    totals, matches = _decayed_counts(drafts, heroes)
    # The constants smooth the rates of rare heroes, and of the first few matches.
    rates = (totals[:, :, :-1] + 0.3) / (matches + 5)
    log_rates = np.log(rates + 0.001)
    centred_log_rates = log_rates - log_rates.mean(axis=3, keepdims=True)
    win_margins = 5 * totals[:, :, -1:] / (totals[:, :, PICKS, None] + 30)
    features = np.concatenate([centred_log_rates, win_margins], axis=2)

    # At the middle half-life. A match has two teams, so one team's rate is half of the match's.
    base_rates = rates[:, 1, [PICKS, BANS, BANS]] / 2 + 0.004
    return features.reshape(len(features), -1, len(heroes)), base_rates


def _decayed_counts(drafts: Drafts, heroes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Decayed sums of shape (checkpoints, half-lives, channels, heroes), and the decayed number of matches in them."""
    starts = np.arange(0, len(drafts), CHECKPOINT_MATCHES)
    new_counts = _counts_by_block(drafts, heroes, starts)
    new_matches = np.diff(starts, append=len(drafts))
    decay = 0.5 ** (CHECKPOINT_MATCHES / np.array(HALF_LIVES, np.float32))[:, None, None]

    totals = np.zeros((len(starts) + 1, len(HALF_LIVES), *new_counts.shape[1:]), np.float32)
    matches = np.zeros((len(starts) + 1, len(HALF_LIVES), 1, 1), np.float32)
    for block in range(len(starts)):
        totals[block + 1] = totals[block] * decay + new_counts[block]
        matches[block + 1] = matches[block] * decay + new_matches[block]
    return totals, matches


def _counts_by_block(drafts: Drafts, heroes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(blocks, channels, heroes), for the blocks of matches that begin at `starts`."""
    masks = [drafts.is_pick, drafts.is_ban, *_by_phase(drafts.is_pick), *_by_phase(drafts.is_ban)]
    channels = [np.add.reduceat(drafts.multi_hot(heroes, mask), starts) for mask in masks]

    # Both are 1 for Radiant and -1 for Dire, so their product is 1 for a hero that won. An unknown result is 0.
    winner = np.nan_to_num(drafts.radiant_win * 2 - 1)[:, None]
    picked_by = drafts.multi_hot(heroes, drafts.picks(RADIANT)) - drafts.multi_hot(heroes, drafts.picks(DIRE))
    channels.append(np.add.reduceat(winner * picked_by, starts))
    return np.stack(channels, axis=1)


def _by_phase(mask: np.ndarray) -> list[np.ndarray]:
    """Split each draft's masked steps, in order, into equal phases."""
    position = mask.cumsum(axis=1) - 1
    phase = position * PHASES // mask.sum(axis=1, keepdims=True).clip(1)
    return [mask & (phase == number) for number in range(PHASES)]
