"""What the players can do from a state: the hand's best use of mana, and the trades on the board."""

import numpy as np

from matchlake.hearthstone.features.cards import ATTACK, COST, HEALTH, Cards

# Far above the game's ten crystals; it bounds the table that a freak record could ask for.
MAX_MANA = 200


def knapsack(cards: Cards, values: np.ndarray, mana: np.ndarray) -> np.ndarray:
    """For each snapshot, the greatest total value of cards whose costs fit its mana. Exact."""
    mana = mana.clip(0, MAX_MANA)
    is_useful = (values > 0) & (cards.stats[:, COST] <= mana[cards.owner])
    cards, values = cards.where(is_useful), values[is_useful].astype(np.int32)
    budgets = np.arange(mana.max(initial=0) + 1)
    best = np.zeros((cards.snapshots, len(budgets)), np.int32)
    # One step takes the n-th card of every hand at once.
    for place in range(cards.place.max(initial=-1) + 1):
        chosen = cards.place == place
        owner = cards.owner[chosen]
        left = budgets - cards.stats[chosen, COST].clip(0)[:, None]
        with_card = best[owner[:, None], left.clip(0)] + values[chosen, None]
        best[owner] = np.maximum(best[owner], with_card * (left >= 0))
    return best[np.arange(cards.snapshots), mana]


def damage(attackers: Cards) -> np.ndarray:
    return attackers.total(attackers.stats[:, ATTACK] * (1.0 + attackers.has("windfury")))


def taunt_health(board: Cards) -> np.ndarray:
    return board.total(board.stats[:, HEALTH] * board.has("taunt"))


def trades(attackers: Cards, defenders: Cards) -> dict[str, np.ndarray]:
    """Of the defenders: how many one attacker could kill, how many without dying, and the best gain in stats."""
    targets = defenders.where(~defenders.has("stealth"))
    per_snapshot = targets.total()
    pairs = per_snapshot[attackers.owner]
    attacker = np.repeat(np.arange(len(pairs)), pairs)
    first_target = (per_snapshot.cumsum() - per_snapshot)[attackers.owner]
    target = np.arange(pairs.sum()) + np.repeat(first_target - (pairs.cumsum() - pairs), pairs)
    kills = _kills(attackers, attacker, targets, target)
    dies = _kills(targets, target, attackers, attacker)
    gain = kills * _worth(targets)[target] - dies * _worth(attackers)[attacker]
    best = np.zeros(attackers.snapshots, gain.dtype)
    np.maximum.at(best, attackers.owner[attacker], gain)
    count = len(targets.owner)
    return {
        "kills": targets.total(np.bincount(target, kills, count) > 0),
        "free_kills": targets.total(np.bincount(target, kills & ~dies, count) > 0),
        "best_trade": best,
    }


def _kills(strikers: Cards, striker: np.ndarray, victims: Cards, victim: np.ndarray) -> np.ndarray:
    attack = strikers.stats[:, ATTACK][striker]
    is_deadly = (attack >= victims.stats[:, HEALTH][victim]) | strikers.has("poisonous")[striker]
    return is_deadly & (attack > 0) & ~victims.has("shield")[victim]


def _worth(minions: Cards) -> np.ndarray:
    return minions.stats[:, ATTACK].astype(np.int32) + minions.stats[:, HEALTH]
