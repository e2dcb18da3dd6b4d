"""Snapshots to features, on whole Arrow batches. `schemas/hearthstone.features.toml` says what each one means."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features import extras, moves, standing
from matchlake.hearthstone.features.arrays import Columns, nested_column, to_integers
from matchlake.hearthstone.features.batch import STATE_COLUMNS, Feature, Snapshots
from matchlake.hearthstone.features.cards import (
    ATTACK,
    COST,
    HEALTH,
    MAX_HEALTH,
    MINION,
    SPELL,
    TRAITS,
    TYPE,
    WEAPON,
    ZONE,
    Cards,
)
from matchlake.hearthstone.tables import FEATURES

SIDES = ("player", "opponent")
# The fields of each side's `hero` and `stats`, which are features as they stand.
HERO_FIELDS = ("hero_card_id", "hp", "armor", "attack", "special_skill_used", "weapon_durability")
STATS_FIELDS = (
    "crystals_all",
    "crystals_current",
    "deck_count",
    "fatigue_damage",
    "hand_count",
    "played_minions_count",
    "spell_dmg_bonus",
)
COPIED_COLUMNS = ("gamestate_id", "game_id", "game_step", "played_at", "decision")
NUMERIC = FEATURES.columns[FEATURES.columns.index("turn") :]
INTEGERS = {name for name in NUMERIC if FEATURES.arrow.field(name).type == pa.int32()}
MAX_VALUE = 2**30
# Each of these has a `_lead`: the player's value less the opponent's.
LEAD_FEATURES = (
    "hand_count",
    "deck_count",
    "played_minions_count",
    "minion_attack_sum",
    "minion_health_sum",
    "minion_cost_sum",
)
# What an attack leaves unchanged. The order is part of the stored signatures.
SIGNATURE_FEATURES = (
    "turn",
    "player_hp",
    "player_hero_card_id",
    "player_deck_count",
    "player_hand_count",
    "opponent_hero_card_id",
    "opponent_deck_count",
    "opponent_hand_count",
)
SIGNATURE_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Earlier or emptier states are too often alike in different games to get a signature.
MIN_SIGNATURE_TURN = 5
MIN_SIGNATURE_CARDS = 6


def compute(rows: pa.Table) -> pa.Table:
    """The rows of `hearthstone.features`, without `dataset`."""
    snapshots = with_built_in_features(rows)
    columns = {name: nested_column(rows, name) for name in COPIED_COLUMNS}
    for name, values in zip(NUMERIC, as_stored(snapshots, NUMERIC), strict=True):
        columns[name] = values.astype(np.int32 if name in INTEGERS else np.float32)
    columns |= snapshots.cards.to_feature_columns()
    columns["extra_names"] = extras.names(rows)
    columns["turn_signature"] = _turn_signature(snapshots.cards, snapshots.columns)
    return pa.table({name: columns[name] for name in FEATURES.columns if name != "dataset"})


def with_built_in_features(rows: pa.Table) -> Snapshots:
    """From rows of `hearthstone.snapshots`."""
    snapshots = Snapshots(rows.select(STATE_COLUMNS))
    for feature in BUILT_IN:
        snapshots.columns |= feature(snapshots)
    return snapshots


def as_stored(snapshots: Snapshots, names: Sequence[str]) -> np.ndarray:
    """A row for each of these features, with the values that the table would give back."""
    values = np.array([snapshots[name] for name in names], float).clip(-MAX_VALUE, MAX_VALUE)
    is_integer = np.array([name in INTEGERS for name in names])
    return np.trunc(values, out=values, where=is_integer[:, None])


def _prefixed(prefix: str, columns: Columns) -> Columns:
    return {f"{prefix}_{name}": values for name, values in columns.items()}


def _game_statistics(snapshots: Snapshots) -> Columns:
    features = {"turn": to_integers(nested_column(snapshots.table, "turn"))}
    for side in SIDES:
        for name in HERO_FIELDS:
            features[f"{side}_{name}"] = to_integers(nested_column(snapshots.table, side, "hero", name))
        for name in STATS_FIELDS:
            features[f"{side}_{name}"] = to_integers(nested_column(snapshots.table, side, "stats", name))
    return features


def _boards(snapshots: Snapshots) -> Columns:
    own, enemy = _board_features(snapshots.board), _board_features(snapshots.enemy_board)
    return _prefixed("player", own) | _prefixed("opponent", enemy)


def _board_features(minions: Cards) -> Columns:
    features = {f"{trait}_count": minions.sum_per_snapshot(minions.has(trait)) for trait in TRAITS}
    features["minion_cost_sum"] = minions.sum_per_snapshot(minions.stats[:, COST])
    features["minion_max_health_sum"] = minions.sum_per_snapshot(minions.stats[:, MAX_HEALTH])
    features["taunt_health"] = moves.taunt_health(minions)
    features |= _prefixed("minion_health", _aggregates(minions, HEALTH))
    features |= _prefixed("minion_attack", _aggregates(minions, ATTACK))
    return features


def _aggregates(minions: Cards, stat: int) -> Columns:
    """Summaries of one stat over each board. All are zero for an empty board."""
    values = minions.stats[:, stat]
    rows = np.arange(minions.snapshot_count)
    count = minions.count_per_snapshot()
    total = minions.sum_per_snapshot(values)
    ascending = np.sort(minions.padded(values.astype(float), np.nan), axis=1)  # The padding sorts last.
    aggregates = {
        "max": ascending[rows, count - 1],
        "min": ascending[:, 0],
        "sum": total,
        "product": np.nanprod(ascending, axis=1),
        "mean": total / count.clip(1),
        "median": (ascending[rows, (count - 1) // 2] + ascending[rows, count // 2]) / 2,
    }
    return {name: np.where(count > 0, aggregate, 0) for name, aggregate in aggregates.items()}


def _hand(snapshots: Snapshots) -> Columns:
    hand, mana = snapshots.hand, snapshots["player_crystals_current"]
    is_minion = hand.stats[:, TYPE] == MINION
    return {
        "hand_minions": hand.sum_per_snapshot(is_minion),
        "hand_spells": hand.sum_per_snapshot(hand.stats[:, TYPE] == SPELL),
        "hand_weapons": hand.sum_per_snapshot(hand.stats[:, TYPE] == WEAPON),
        "hand_attack_sum": hand.sum_per_snapshot(hand.stats[:, ATTACK]),
        "hand_health_sum": hand.sum_per_snapshot(np.where(is_minion, hand.stats[:, HEALTH], 0)),
        "hand_cost_sum": hand.sum_per_snapshot(hand.stats[:, COST]),
        "hand_taunts": hand.sum_per_snapshot(hand.has("taunt")),
        "hand_playable": hand.sum_per_snapshot(hand.stats[:, COST] <= mana[hand.snapshot_index]),
    }


def _moves(snapshots: Snapshots) -> Columns:
    hand, board, enemy_board, features = snapshots.hand, snapshots.board, snapshots.enemy_board, snapshots.columns
    mana = features["player_crystals_current"]
    next_mana = (features["player_crystals_all"] + 1).clip(max=10)
    attackers = board.where(board.has("can_attack"))
    enemy_attackers = enemy_board.where(~enemy_board.has("frozen"))
    charge_attack = np.where(hand.has("charge"), hand.stats[:, ATTACK], 0)
    hand_stats = moves.attack_plus_health(hand)

    damage_now = moves.damage(attackers) + features["player_attack"] + moves.knapsack(hand, charge_attack, mana)
    damage_next_turn = (
        moves.damage(board) + _weapon_attack(features, "player") + moves.knapsack(hand, charge_attack, next_mana)
    )
    enemy_damage = moves.damage(enemy_attackers) + _weapon_attack(features, "opponent")
    return {
        "max_damage": (damage_now - features["opponent_taunt_health"]).clip(0),
        "next_turn_damage": (damage_next_turn - features["opponent_taunt_health"]).clip(0),
        "threat": (enemy_damage - features["player_taunt_health"]).clip(0),
        "playable_stats": moves.knapsack(hand, hand_stats, mana),
        "playable_stats_next_turn": moves.knapsack(hand, hand_stats, next_mana),
        "spendable_mana": moves.knapsack(hand, hand.stats[:, COST], mana),
        **_prefixed("player", moves.trades(attackers, enemy_board)),
        **_prefixed("opponent", moves.trades(enemy_attackers, board)),
    }


def _weapon_attack(features: Columns, side: str) -> np.ndarray:
    """The attack that a hero will still have next turn. Without a weapon, it ends with this one."""
    return np.where(features[f"{side}_weapon_durability"] > 0, features[f"{side}_attack"], 0)


def _differences(snapshots: Snapshots) -> Columns:
    features = snapshots.columns
    health = features["player_hp"] + features["player_armor"]
    enemy_health = features["opponent_hp"] + features["opponent_armor"]
    leads = {f"{name}_lead": features[f"player_{name}"] - features[f"opponent_{name}"] for name in LEAD_FEATURES}
    turns_to_win = (enemy_health - features["max_damage"]).clip(0) / (features["next_turn_damage"] + 1)
    turns_to_lose = health.clip(0) / (features["threat"] + 1)
    return leads | {
        "player_health": health,
        "opponent_health": enemy_health,
        "health_lead": health - enemy_health,
        "lethal_margin": features["max_damage"] - enemy_health,
        "lethal_next_turn_margin": features["max_damage"] + features["next_turn_damage"] - enemy_health,
        "threat_margin": features["threat"] - health,
        "board_lead": leads["minion_attack_sum_lead"] + leads["minion_health_sum_lead"] + features["playable_stats"],
        "cards_lead": leads["hand_count_lead"] + leads["played_minions_count_lead"],
        "race_lead": np.log1p(turns_to_lose) - np.log1p(turns_to_win),
    }


def _extras(snapshots: Snapshots) -> Columns:
    own, enemy = (_prefixed(side, extras.features(snapshots.table, side)) for side in SIDES)
    return own | enemy


# Each may use those before it.
BUILT_IN: tuple[Feature, ...] = (_game_statistics, _boards, _hand, _moves, _differences, _extras, standing.features)


def _turn_signature(cards: Cards, features: Columns) -> pa.Array:
    """A hash by which the leakage check knows a turn of a game again, when the game has no id."""
    # A sum of hashes does not depend on the cards' order. The factor tells the zones apart.
    zone_factor = cards.stats[:, ZONE].astype(np.uint64) + 1
    signature = cards.padded(cards.name_hashes() * zone_factor).sum(axis=1)
    for name in SIGNATURE_FEATURES:
        signature = signature * SIGNATURE_MULTIPLIER + features[name].astype(np.uint64)
    is_too_common = (features["turn"] < MIN_SIGNATURE_TURN) | (cards.count_per_snapshot() < MIN_SIGNATURE_CARDS)
    return pa.array(signature.view(np.int64), mask=is_too_common)
