"""Snapshots to features, on whole Arrow batches. `schemas/hearthstone.features.toml` says what each one means."""

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features import moves
from matchlake.hearthstone.features.cards import (
    ATTACK,
    COST,
    HAND,
    HEALTH,
    MAX_HEALTH,
    TRAITS,
    TYPE,
    TYPES,
    ZONE,
    Cards,
    column,
    numbers,
)
from matchlake.hearthstone.tables import FEATURES, SNAPSHOTS
from matchlake.lake.derived import Derivation

SIDES = ("player", "opponent")
HERO = ("hero_card_id", "hp", "armor", "attack", "special_skill_used", "weapon_durability")
STATS = (
    "crystals_all",
    "crystals_current",
    "deck_count",
    "fatigue_damage",
    "hand_count",
    "played_minions_count",
    "spell_dmg_bonus",
)
COPIED = ("gamestate_id", "game_id", "decision")
NUMERIC = FEATURES.columns[FEATURES.columns.index("turn") :]
Columns = dict[str, np.ndarray]


def compute(snapshots: pa.Table) -> pa.Table:
    """The rows of `hearthstone.features`, without `dataset`."""
    cards = Cards.of_snapshots(snapshots)
    hand, board, enemy_board = (cards.in_zone(zone) for zone in range(3))
    found = {"turn": numbers(column(snapshots, "turn"))}
    for side, minions in zip(SIDES, (board, enemy_board), strict=True):
        found |= {f"{side}_{name}": numbers(column(snapshots, side, "hero", name)) for name in HERO}
        found |= {f"{side}_{name}": numbers(column(snapshots, side, "stats", name)) for name in STATS}
        found |= {f"{side}_{name}": values for name, values in _board(minions).items()}
    found |= _hand(hand, found)
    found |= _moves(hand, board, enemy_board, found)
    found |= _differences(found)
    columns = {name: column(snapshots, name) for name in COPIED} | cards.pack()
    columns["turn_signature"] = _turn_signature(cards, found)
    for name in NUMERIC:
        is_whole = FEATURES.arrow.field(name).type == pa.int32()
        columns[name] = found[name].clip(-(2**30), 2**30).astype(np.int32 if is_whole else np.float32)
    return pa.table({name: columns[name] for name in FEATURES.columns[1:]})


FEATURE_CACHE = Derivation(SNAPSHOTS, FEATURES, compute, copied=("game_id", "decision"), version=1)


def _board(minions: Cards) -> Columns:
    found = {f"{trait}_count": minions.total(minions.has(trait)) for trait in TRAITS}
    found["minion_cost_sum"] = minions.total(minions.stats[:, COST])
    found["minion_max_health_sum"] = minions.total(minions.stats[:, MAX_HEALTH])
    found["taunt_health"] = moves.taunt_health(minions)
    rows, count = np.arange(minions.snapshots), minions.total()
    for name, stat in (("health", HEALTH), ("attack", ATTACK)):
        ranked = np.sort(minions.padded(minions.stats[:, stat].astype(float), np.nan), axis=1)
        total = minions.total(minions.stats[:, stat])
        aggregates = {
            "max": ranked[rows, count - 1],
            "min": ranked[:, 0],
            "sum": total,
            "product": np.nanprod(ranked, axis=1),
            "mean": total / count.clip(1),
            "median": (ranked[rows, (count - 1) // 2] + ranked[rows, count // 2]) / 2,
        }
        found |= {f"minion_{name}_{kind}": np.where(count > 0, values, 0) for kind, values in aggregates.items()}
    return found


def _hand(hand: Cards, found: Columns) -> Columns:
    kinds = {f"hand_{kind.lower()}s": hand.total(hand.stats[:, TYPE] == TYPES.index(kind)) for kind in TYPES[:3]}
    is_minion = hand.stats[:, TYPE] == TYPES.index("MINION")
    return kinds | {
        "hand_attack_sum": hand.total(hand.stats[:, ATTACK]),
        "hand_health_sum": hand.total(hand.stats[:, HEALTH] * is_minion),
        "hand_cost_sum": hand.total(hand.stats[:, COST]),
        "hand_taunts": hand.total(hand.has("taunt")),
        "hand_playable": hand.total(hand.stats[:, COST] <= found["player_crystals_current"][hand.owner]),
    }


def _moves(hand: Cards, board: Cards, enemy_board: Cards, found: Columns) -> Columns:
    mana, next_mana = found["player_crystals_current"], (found["player_crystals_all"] + 1).clip(max=10)
    ready, enemy_ready = board.where(board.has("can_attack")), enemy_board.where(~enemy_board.has("frozen"))
    charge = hand.stats[:, ATTACK] * hand.has("charge")
    bodies = hand.stats[:, ATTACK].astype(np.int32) + hand.stats[:, HEALTH]
    now = moves.damage(ready) + found["player_attack"] + moves.knapsack(hand, charge, mana)
    next_turn = moves.damage(board) + _weapon(found, "player") + moves.knapsack(hand, charge, next_mana)
    threat = moves.damage(enemy_ready) + _weapon(found, "opponent")
    options = {
        "max_damage": (now - found["opponent_taunt_health"]).clip(0),
        "next_turn_damage": (next_turn - found["opponent_taunt_health"]).clip(0),
        "threat": (threat - found["player_taunt_health"]).clip(0),
        "playable_stats": moves.knapsack(hand, bodies, mana),
        "playable_stats_next_turn": moves.knapsack(hand, bodies, next_mana),
        "spendable_mana": moves.knapsack(hand, hand.stats[:, COST], mana),
    }
    for side, trades in zip(SIDES, (moves.trades(ready, enemy_board), moves.trades(enemy_ready, board)), strict=True):
        options |= {f"{side}_{name}": values for name, values in trades.items()}
    return options


def _weapon(found: Columns, side: str) -> np.ndarray:
    """Without a weapon, a hero's attack ends with the turn."""
    return found[f"{side}_attack"] * (found[f"{side}_weapon_durability"] > 0)


def _differences(found: Columns) -> Columns:
    own, enemy = (found[f"{side}_hp"] + found[f"{side}_armor"] for side in SIDES)
    compared = (
        "hand_count",
        "deck_count",
        "played_minions_count",
        "minion_attack_sum",
        "minion_health_sum",
        "minion_cost_sum",
    )
    leads = {f"{name}_lead": found[f"player_{name}"] - found[f"opponent_{name}"] for name in compared}
    turns_to_win = (enemy - found["max_damage"]).clip(0) / (found["next_turn_damage"] + 1)
    turns_to_lose = own.clip(0) / (found["threat"] + 1)
    return leads | {
        "health_lead": own - enemy,
        "lethal_margin": found["max_damage"] - enemy,
        "lethal_next_turn_margin": found["max_damage"] + found["next_turn_damage"] - enemy,
        "threat_margin": found["threat"] - own,
        "board_lead": leads["minion_attack_sum_lead"] + leads["minion_health_sum_lead"] + found["playable_stats"],
        "cards_lead": leads["hand_count_lead"] + leads["played_minions_count_lead"],
        "race_lead": np.log1p(turns_to_lose) - np.log1p(turns_to_win),
    }


def _turn_signature(cards: Cards, found: Columns) -> pa.Array:
    """A hash of what an attack leaves unchanged, for states so far into a game that no other is likely to match."""
    hand = cards.where(cards.stats[:, ZONE] == HAND)
    signature = hand.padded(hand.name_hashes()).sum(axis=1, dtype=np.uint64)
    minions = cards.where(cards.stats[:, ZONE] != HAND)
    signature += minions.padded(minions.name_hashes() * (minions.stats[:, ZONE].astype(np.uint64) + 1)).sum(axis=1)
    steady = (
        "turn",
        "player_hp",
        *(f"{side}_{name}" for side in SIDES for name in ("hero_card_id", "deck_count", "hand_count")),
    )
    for name in steady:
        signature = signature * np.uint64(0x9E3779B97F4A7C15) + found[name].astype(np.uint64)
    return pa.array(signature.view(np.int64), mask=(found["turn"] < 5) | (cards.total() < 6))
