import numpy as np
import pytest
from records import as_stored, held, minion, snapshot

from matchlake.demo import card_games
from matchlake.hearthstone.analysis.swings import events

WISP, YETI, OGRE = held("Wisp", attack=1), held("Yeti", attack=4), held("Ogre", attack=7)


def value(states):
    """A point for each health, mana and attack in hand; two for each attack on a board."""

    def points(state):
        own, enemy = state["player"], state["opponent"]
        on_boards = [sum(card["attack"] for card in side["played_cards"]) for side in (own, enemy)]
        in_hand = sum(card["attack"] or 0 for card in own["hand"])
        health_lead = own["hero"]["hp"] - enemy["hero"]["hp"]
        return health_lead + own["stats"]["crystals_current"] + in_hand + 2 * (on_boards[0] - on_boards[1])

    return 0.3 + np.array([points(state) for state in states]) / 100


def stored(*states):
    return as_stored([state | {"game_step": step} for step, state in enumerate(states)]).to_pylist()


def in_points(event):
    return event.kind, event.text, round(100 * event.before), event.after and round(100 * event.after)


def test_the_own_move_the_opponents_turn_and_the_draw_are_told_apart():
    later = {"turn": 6, "mana": 6, "board": [minion()], "enemy_board": [minion("Bear", attack=3)], "hero": {"hp": 25}}
    since_last = {"drawn": ["Ogre"], "opponent_played": ["Bear", "a secret"]}
    attack = {"action": "attack", "card": "Yeti", "target": "Bear", "target_type": "enemy minion"}
    found = events(
        stored(
            snapshot(hand=[WISP, YETI], mana=5, action_taken={"action": "play", "card": "Yeti"}),
            snapshot(hand=[WISP], board=[minion()], mana=2, action_taken={"action": "end_turn"}),
            snapshot(hand=[WISP, OGRE], **later, since_last=since_last, action_taken=attack),
        ),
        value,
    )
    # She might have drawn any of the three cards, whose mean attack is 4.
    assert list(map(in_points, found)) == [
        ("move", "Play Yeti", 40, 41),
        ("move", "End turn", 41, 39),
        ("opponent", "They play Bear, a secret", 39, 38),
        ("draw", "Draw Ogre", 38, 41),
        ("move", "Attack their Bear with Yeti", 41, None),
    ]
    causes = [{cause.text: round(100 * cause.change) for cause in event.causes} for event in found]
    assert causes[0] == {
        "your board gained Yeti": 8,
        "your hand lost Yeti": -4,
        "your mana went from 5 to 2 crystals": -3,
    }
    assert causes[1] == {"2 mana left unused": -2}
    assert causes[2] == {
        "your mana was refilled to 6": 6,
        "their board gained Bear": -6,
        "your health went from 30 to 25": -5,
    }


def test_a_card_drawn_by_her_own_move_is_luck_too():
    draw = {"drawn": ["Ogre"], "opponent_played": []}
    states = stored(snapshot(hand=[WISP, YETI]), snapshot(hand=[WISP, YETI, OGRE], since_last=draw))
    move, drawn, _ = events(states, value)
    assert [in_points(move), in_points(drawn)] == [("move", "A move", 40, 44), ("draw", "Draw Ogre", 44, 47)]
    assert [(cause.text, round(100 * cause.change)) for cause in move.causes] == [("your hand gained a card", 4)]


def test_a_turn_that_is_played_again_and_a_card_without_a_name_are_reviewed():
    again = snapshot(hero={"hp": 20}, player_extras={"dormant": [{"attack": 1}]}, board=[minion()])
    found = events(stored(snapshot(action_taken={"action": "end_turn"}), again), value)
    assert [event.kind for event in found] == ["move", "opponent", "move"]
    assert "your board gained Yeti, a card" in [cause.text for cause in found[1].causes]


@pytest.mark.parametrize("seed", range(5))
def test_the_events_of_any_game_join_up_and_pass_through_each_snapshot(seed):
    states = as_stored(list(card_games.snapshots(1, seed, game_ids=True))).to_pylist()
    found = events(states, value)
    assert [event.after for event in found[:-1]] == pytest.approx([event.before for event in found[1:]])
    assert [event.before for event in found if event.kind == "move"] == pytest.approx(value(states))
    assert sum(event.kind == "opponent" for event in found) == states[-1]["turn"] - 1
