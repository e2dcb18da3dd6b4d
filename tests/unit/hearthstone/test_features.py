import itertools
import math
import random
import statistics
from datetime import UTC, datetime

import pytest
from records import feature_table, features_of, held, minion, snapshot, spell

from matchlake.demo import card_games
from matchlake.hearthstone.features.cards import BOARD, ENEMY_BOARD, HAND, MINION, SPELL
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.extraction import NUMERIC


def test_taunt_health_is_subtracted_from_max_damage():
    state = snapshot(
        board=[minion(attack=5, can_attack=True)], enemy_board=[minion(hp_current=2, taunt=True), minion()]
    )
    assert features_of(state)["max_damage"] == 3


def test_max_damage_counts_windfury_twice_and_the_hero_but_no_sleeping_minion():
    board = [minion(attack=3, can_attack=True, windfury=True), minion(attack=9)]
    assert features_of(snapshot(board=board, hero={"attack": 2}))["max_damage"] == 8


def test_max_damage_is_never_negative():
    assert features_of(snapshot(enemy_board=[minion(taunt=True)]))["max_damage"] == 0


def test_two_cheap_chargers_beat_the_one_that_greed_would_take():
    hand = [held(charge=True, crystals_cost=cost, attack=attack) for cost, attack in ((4, 5), (3, 3), (3, 3))]
    assert features_of(snapshot(hand=[*hand, held(crystals_cost=1, attack=9)], mana=6))["max_damage"] == 6


def random_hand(dice):
    return [
        held(crystals_cost=dice.randint(0, 8), attack=dice.randint(0, 9), charge=dice.random() < 0.7)
        for _ in range(dice.randint(0, 9))
    ]


def cost_of(cards):
    return sum(card["crystals_cost"] for card in cards)


def charge_damage_of(cards):
    return sum(card["attack"] for card in cards if card["charge"])


def affordable_plays(hand, mana):
    plays = [play for size in range(len(hand) + 1) for play in itertools.combinations(hand, size)]
    return [play for play in plays if cost_of(play) <= mana]


def test_knapsack_matches_brute_force():
    dice = random.Random(1)
    cases = [(random_hand(dice), dice.randint(0, 12)) for _ in range(400)]
    rows = feature_table([snapshot(hand=hand, mana=mana) for hand, mana in cases]).to_pylist()
    for (hand, mana), row in zip(cases, rows, strict=True):
        plays = affordable_plays(hand, mana)
        assert row["max_damage"] == max(charge_damage_of(play) for play in plays)
        assert row["spendable_mana"] == max(cost_of(play) for play in plays)


def test_board_aggregates_match_the_standard_library():
    dice = random.Random(2)
    boards = [[dice.randint(1, 9) for _ in range(dice.randint(0, 7))] for _ in range(200)]
    states = [snapshot(enemy_board=[minion(hp_current=hp) for hp in board]) for board in boards]
    aggregates = {
        "max": max,
        "min": min,
        "sum": sum,
        "product": math.prod,
        "mean": statistics.mean,
        "median": statistics.median,
    }
    for board, row in zip(boards, feature_table(states).to_pylist(), strict=True):
        for name, aggregate in aggregates.items():
            assert row[f"opponent_minion_health_{name}"] == pytest.approx(aggregate(board) if board else 0)


def test_differences_and_moves_of_a_worked_board():
    board = [minion(attack=3, hp_current=4, can_attack=True), minion(attack=1, hp_current=1, taunt=True)]
    enemy = [
        minion(attack=2, hp_current=3),
        minion(attack=6, hp_current=2),
        minion(attack=5, hp_current=1, shield=True, frozen=True),
    ]
    state = snapshot(
        hand=[held(), spell(cost=6)],
        board=board,
        enemy_board=enemy,
        hero={"hp": 9, "armor": 2},
        enemy_hero={"hp": 4, "attack": 3, "weapon_durability": 1},
    )
    expected = {
        "health_lead": 7,
        "lethal_margin": -1,
        "next_turn_damage": 4,
        "lethal_next_turn_margin": 3,
        "threat": 10,
        "threat_margin": -1,
        "player_kills": 2,
        "player_free_kills": 1,
        "player_best_trade": 5,
        "opponent_kills": 2,
        "opponent_frozen_count": 1,
        "player_taunt_count": 1,
        "hand_playable": 1,
        "playable_stats": 9,
        "minion_attack_sum_lead": -9,
    }
    assert {name: features_of(state)[name] for name in expected} == expected


def test_a_snapshot_has_the_same_features_in_any_batch():
    states = list(card_games.snapshots(3, seed=5))
    assert feature_table(states).to_pylist() == [features_of(state) for state in states]


ENCODER = FeatureEncoder(
    features=NUMERIC,
    heroes=[25],
    vocabulary=["Bolt", "Wisp", "Yeti"],
    attributes=[[SPELL, 1, 0, 0], [MINION, 0, 1, 1], [MINION, 4, 4, 5]],
    card_columns=[[HAND, 0], [HAND, 2], [BOARD, 2], [ENEMY_BOARD, 1], [ENEMY_BOARD, 2]],
)


def encode(state):
    return ENCODER.encode(feature_table([state]).to_batches()[0])


def nonzero_card_columns(state, imputation):
    (row,) = ENCODER.matrix(ENCODER.impute_unseen(encode(state), imputation))
    return {name: value for name, value in zip(ENCODER.matrix_columns, row, strict=True) if ":" in name and value}


def test_card_columns_count_the_hand_and_sum_health_on_each_board():
    state = snapshot(
        hand=[held(), held(), spell()], board=[minion(hp_current=2), minion()], enemy_board=[minion(hp_current=1)]
    )
    expected = {"hand:Bolt": 1, "hand:Yeti": 2, "player_board:Yeti": 7, "opponent_board:Yeti": 1}
    assert encode(state).has_unseen_cards.tolist() == [False]
    assert nonzero_card_columns(state, "leave_out") == expected


def test_an_unseen_card_is_left_out_or_taken_for_the_nearest():
    state = snapshot(
        hand=[held("Ogre", crystals_cost=5), spell("Zap", 2)], enemy_board=[minion("Egg", attack=0, hp_current=1)]
    )
    assert encode(state).has_unseen_cards.tolist() == [True]
    assert nonzero_card_columns(state, "leave_out") == {}
    assert nonzero_card_columns(state, "nearest") == {"hand:Bolt": 1, "hand:Yeti": 1, "opponent_board:Wisp": 1}


def test_a_secret_is_worth_the_card_and_the_mana_that_it_cost():
    in_hand = features_of(snapshot(hand=[spell("Ice Block", 3)], mana=3))
    in_play = features_of(snapshot(mana=0, player_extras={"secret_count": 1, "secrets": ["Ice Block"]}))
    gains = [in_play[name] - in_hand[name] for name in ("resource_lead", "tempo_lead", "strength_lead", "danger")]
    assert gains == [0, 0, 7, -8]


def test_extras_are_counted_and_named_but_for_the_opponents_secrets():
    own = {"quests": [{"name": "Quest", "progress": 2, "goal": 8}], "hero_power": "Fireblast", "overload_owed": 2}
    enemy = {"secret_count": 2, "secrets": ["A", "B"], "dormant": [{"name": "Sleeper", "attack": 3, "hp": 5}]}
    enemy |= {"weapon": "Axe", "weapon_attack": 3}
    states = [snapshot(), snapshot(player_extras=own, opponent_extras=enemy, enemy_hero={"weapon_durability": 2})]
    plain, found = feature_table(states).to_pylist()
    assert plain["extra_names"] == []
    assert sorted(found["extra_names"]) == ["opponent:Axe", "opponent:Sleeper", "player:Fireblast", "player:Quest"]
    assert (found["player_quest_progress"], found["opponent_dormant_stats"]) == (0.25, 8)
    gains = [found[name] - plain[name] for name in ("resource_lead", "tempo_lead", "strength_lead")]
    assert gains == [1 - 2 - 1 - 1, -6 - 3 - 2, -14 - 8]

    encoder = FeatureEncoder(NUMERIC, [25], [], [], [], extras=["opponent:Axe", "player:Ice Block"])
    matrix = encoder.matrix(encoder.encode(feature_table(states).to_batches()[0]))
    assert (encoder.matrix_columns[-2:], matrix[:, -2:].tolist()) == (encoder.extras, [[0, 0], [1, 0]])


@pytest.mark.parametrize(
    "given",
    [
        "2022-01-05T12:00:00Z",
        "2022-01-05 12:00:00",
        "2022-01-05T07:00:00.000-05:00",
        1641384000,
        "1641384000",
        1641384000000.0,
    ],
)
def test_a_games_time_may_be_given_in_any_usual_way(given):
    assert features_of(snapshot(played_at=given))["played_at"] == datetime(2022, 1, 5, 12, tzinfo=UTC)
