"""What the players can do from a state: the hand's best use of mana, and the trades on the board."""

import numpy as np

from matchlake.hearthstone.features.arrays import concatenated_ranges
from matchlake.hearthstone.features.cards import ATTACK, COST, HEALTH, Cards

# Far above the game's ten crystals; it bounds the table that a freak record could ask for.
MAX_MANA = 200


def knapsack(cards: Cards, values: np.ndarray, mana: np.ndarray) -> np.ndarray:
    """For each snapshot, the greatest total value of cards whose costs fit its mana. Exact, by dynamic programming."""
    mana = mana.clip(0, MAX_MANA)
    is_useful = (values > 0) & (cards.stats[:, COST] <= mana[cards.snapshot_index])
    cards = cards.where(is_useful)
    values = values[is_useful].astype(np.int32)
    budgets = np.arange(mana.max(initial=0) + 1)
    # By snapshot and budget, the best value from the cards considered so far.
    best = np.zeros((cards.snapshot_count, len(budgets)), np.int32)
    # One step considers the n-th card of every hand at once.
    for position in range(cards.position.max(initial=-1) + 1):
        is_current = cards.position == position
        rows = cards.snapshot_index[is_current]
        mana_left = budgets - cards.stats[is_current, COST].clip(0)[:, None]
        with_card = best[rows[:, None], mana_left.clip(0)] + values[is_current, None]
        with_card[mana_left < 0] = 0
        best[rows] = np.maximum(best[rows], with_card)
    return best[np.arange(cards.snapshot_count), mana]


def damage(attackers: Cards) -> np.ndarray:
    """For each snapshot, the damage that these minions deal in one turn."""
    strikes = np.where(attackers.has("windfury"), 2.0, 1.0)
    return attackers.sum_per_snapshot(attackers.stats[:, ATTACK] * strikes)


def taunt_health(board: Cards) -> np.ndarray:
    """For each snapshot, the health that must be cleared before the hero can be attacked."""
    return board.sum_per_snapshot(np.where(board.has("taunt"), board.stats[:, HEALTH], 0))


def attack_plus_health(cards: Cards) -> np.ndarray:
    """The usual rough measure of what each card is worth on the board."""
    return cards.stats[:, ATTACK].astype(np.int32) + cards.stats[:, HEALTH]


def trades(attackers: Cards, defenders: Cards) -> dict[str, np.ndarray]:
    """For each snapshot: how many defenders one attacker could kill, how many without dying, and the best gain."""
    targets = defenders.where(~defenders.has("stealth"))
    attacker, target = _all_pairs(attackers, targets)
    kills = _would_kill(attackers, attacker, targets, target)
    dies = _would_kill(targets, target, attackers, attacker)

    stats_destroyed = np.where(kills, attack_plus_health(targets)[target], 0)
    stats_lost = np.where(dies, attack_plus_health(attackers)[attacker], 0)
    gain = stats_destroyed - stats_lost
    best_gain = np.zeros(attackers.snapshot_count, gain.dtype)
    np.maximum.at(best_gain, attackers.snapshot_index[attacker], gain)

    target_count = len(targets.snapshot_index)
    can_be_killed = np.bincount(target, weights=kills, minlength=target_count) > 0
    can_be_killed_for_free = np.bincount(target, weights=kills & ~dies, minlength=target_count) > 0
    return {
        "kills": targets.sum_per_snapshot(can_be_killed),
        "free_kills": targets.sum_per_snapshot(can_be_killed_for_free),
        "best_trade": best_gain,
    }


def _all_pairs(attackers: Cards, targets: Cards) -> tuple[np.ndarray, np.ndarray]:
    """Each attacker with each target of its snapshot, as an index into `attackers` and one into `targets`."""
    target_counts = targets.count_per_snapshot()
    first_target = target_counts.cumsum() - target_counts
    pair_counts = target_counts[attackers.snapshot_index]
    attacker = np.repeat(np.arange(len(pair_counts)), pair_counts)
    target = concatenated_ranges(first_target[attackers.snapshot_index], pair_counts)
    return attacker, target


def _would_kill(strikers: Cards, striker: np.ndarray, victims: Cards, victim: np.ndarray) -> np.ndarray:
    """For each pair of indices, whether one blow of the striker kills the victim."""
    attack = strikers.stats[:, ATTACK][striker]
    is_deadly = (attack >= victims.stats[:, HEALTH][victim]) | strikers.has("poisonous")[striker]
    return is_deadly & (attack > 0) & ~victims.has("shield")[victim]
