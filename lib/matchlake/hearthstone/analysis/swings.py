"""A game as a series of events, each with the win probability before and after it, and the causes of the change.

Between two snapshots lies the player's own move; after the end of her turn also the opponent's turn; and perhaps a
draw. They are told apart by scoring states that did not occur: hers with the turn used up, and the next one with
other cards drawn.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np

from matchlake.hearthstone.analysis.aspects import (
    A_CARD,
    ASPECTS,
    OWN_HAND,
    Snapshot,
    listed,
    missing_from,
    names_of,
    value_at,
    with_value,
)

Predict = Callable[[list[Snapshot]], np.ndarray]
Kind = Literal["move", "opponent", "draw"]
MAX_CAUSES = 3
MIN_CAUSE = 0.01
# With fewer kinds of card to compare it with, a draw is not told apart.
MIN_DRAW_POOL = 3


@dataclass(frozen=True)
class Cause:
    text: str
    change: float


@dataclass(frozen=True)
class Event:
    # Of the decision that it is, or follows.
    game_step: int
    turn: int
    kind: Kind
    text: str
    before: float
    # None for the last decision, after which nothing was recorded.
    after: float | None
    causes: list[Cause] = field(default_factory=list)


def events(states: list[Snapshot], predict: Predict) -> list[Event]:
    """`states` are one player's snapshots of one game, in order."""
    pool = _draw_pool(states)
    found = [event for state, following in pairwise(states) for event in _between(state, following, pool, predict)]
    last = states[-1]
    return [*found, Event(last["game_step"], last["turn"], "move", _action(last), float(predict([last])[0]), None)]


def _between(state: Snapshot, following: Snapshot, pool: list[Snapshot], predict: Predict) -> list[Event]:
    step, turn = state["game_step"], state["turn"]
    ends_turn = following["turn"] != turn or value_at(state, ("action_taken", "action")) == "end_turn"
    start = _with_turn_used_up(state) if ends_turn else state
    drawn = _drawn(state, following)
    other_draws = _with_other_draws(following, drawn, pool)
    before, at_start, after, *with_other_draws = predict([state, start, following, *other_draws]).tolist()
    before_draw = float(np.mean(with_other_draws or [after]))
    causes = _causes(start, following, drawn if other_draws else [], after - before_draw, predict)

    if ends_turn:
        found = [
            Event(step, turn, "move", _action(state, "End turn"), before, at_start, _unused(state, at_start - before)),
            Event(step, turn, "opponent", _opponents_turn(following), at_start, before_draw, causes),
        ]
    else:
        found = [Event(step, turn, "move", _action(state), before, before_draw, causes)]
    if other_draws:
        found.append(Event(step, following["turn"], "draw", f"Draw {listed(drawn)}", before_draw, after))
    return found


def _causes(before: Snapshot, after: Snapshot, drawn: list[str], luck_of_draw: float, predict: Predict) -> list[Cause]:
    """An aspect's share is the mean of what it changes when it comes first, and when it comes last.

    That she draws belongs here. Which cards she draws is an event of its own.
    """
    with_unnamed_draw = _with_drawn_replaced(after, drawn, [{"name": A_CARD}] * len(drawn))
    changed = [aspect for aspect in ASPECTS if aspect.differs(before, after)]
    first = [aspect.taken_from(after, into=before) for aspect in changed]
    last = [aspect.taken_from(before, into=after) for aspect in changed]
    start, end, *mixed = predict([before, after, *first, *last]).tolist()
    causes = []
    for aspect, with_it_alone, with_all_others in zip(changed, mixed, mixed[len(changed) :], strict=False):
        change = (with_it_alone - start + end - with_all_others) / 2 - (luck_of_draw if aspect.name == OWN_HAND else 0)
        if abs(change) >= MIN_CAUSE:
            causes.append(Cause(f"{aspect.name} {aspect.describe(before, with_unnamed_draw)}", change))
    return sorted(causes, key=lambda cause: -abs(cause.change))[:MAX_CAUSES]


def _with_turn_used_up(state: Snapshot) -> Snapshot:
    minions = [minion | {"can_attack": False} for minion in state["player"]["played_cards"]]
    state = with_value(state, ("player", "played_cards"), minions)
    return with_value(state, ("player", "stats", "crystals_current"), 0)


def _unused(state: Snapshot, change: float) -> list[Cause]:
    attacks = sum(minion["can_attack"] for minion in state["player"]["played_cards"])
    left = {"mana": state["player"]["stats"]["crystals_current"], "attack" if attacks == 1 else "attacks": attacks}
    text = " and ".join(f"{count} {name}" for name, count in left.items() if count)
    return [Cause(f"{text} left unused", change)] if abs(change) >= MIN_CAUSE else []


def _drawn(state: Snapshot, following: Snapshot) -> list[str]:
    """The cards drawn between two snapshots that are still in hand. Unless a log tells, those new in a new turn."""
    in_hand = names_of(following["player"]["hand"])
    drawn = value_at(following, ("since_last", "drawn"))
    if drawn is None:
        return missing_from(in_hand, names_of(state["player"]["hand"])) if following["turn"] != state["turn"] else []
    return missing_from(drawn, missing_from(drawn, in_hand))


def _draw_pool(states: list[Snapshot]) -> list[Snapshot]:
    """What she might have drawn instead: one of each card that she began with or drew in this game."""
    pool = {card["name"]: card for card in states[0]["player"]["hand"] if card["name"] != "The Coin"}
    for state, following in pairwise(states):
        drawn = _drawn(state, following)
        pool = {card["name"]: card for card in following["player"]["hand"] if card["name"] in drawn} | pool
    return [pool[name] for name in sorted(pool)]


def _with_other_draws(state: Snapshot, drawn: list[str], pool: list[Snapshot]) -> list[Snapshot]:
    """The state once for each card of the pool, which takes the place of the drawn one; its successors, of more."""
    if not drawn or len(pool) < MIN_DRAW_POOL:
        return []
    draws = ([pool[(first + offset) % len(pool)] for offset in range(len(drawn))] for first in range(len(pool)))
    return [_with_drawn_replaced(state, drawn, cards) for cards in draws]


def _with_drawn_replaced(state: Snapshot, drawn: list[str], cards: list[Snapshot]) -> Snapshot:
    newest_first = list(reversed(state["player"]["hand"]))
    for name in drawn:
        del newest_first[names_of(newest_first).index(name)]
    return with_value(state, ("player", "hand"), [*reversed(newest_first), *cards])


def _action(state: Snapshot, if_unrecorded: str = "A move") -> str:
    taken = state["action_taken"] or {}
    action, card, target, target_type = (taken.get(name) for name in ("action", "card", "target", "target_type"))
    if not action:
        return if_unrecorded
    if target and target_type:
        side, _, kind = target_type.partition(" ")
        target = f"{'your' if side == 'own' else 'their'} {'hero' if kind == 'hero' else target}"
    if action == "attack":
        card = "your hero" if card == "Hero" else card
        return f"Attack {target} with {card}" if target else f"Attack with {card}"
    verb = {"hero_power": "Use", "activate": "Use"}.get(action, action.replace("_", " ").capitalize())
    return " ".join(filter(None, [verb, card, target and f"on {target}"]))


def _opponents_turn(following: Snapshot) -> str:
    played = value_at(following, ("since_last", "opponent_played"))
    return f"They play {listed(played)}" if played else "Their turn"
