"""One game's decisions, with the swings and their causes. It needs no Spark, and writes nothing."""

from dataclasses import asdict
from typing import Any, Literal

from matchlake.hearthstone.analysis import swings
from matchlake.hearthstone.analysis.aspects import Snapshot
from matchlake.hearthstone.analysis.swings import Event
from matchlake.hearthstone.classes import class_name
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.tables import GAME, GAME_LOGS, SNAPSHOTS
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.summary import CONTROL_CHARACTER, Summary

Player = Literal["first", "second"]
KIND_TITLES = {"move": "you", "opponent": "them", "draw": "draw"}
TOTAL_TITLES = {"move": "your moves", "opponent": "their turns", "draw": "your draws"}
RESULTS = {1: "You won.", 0: "You lost.", None: "The game has no result."}
# A longer series is not one game's.
MAX_DECISIONS = 4096


def review(lake: Lake, game_id: str, dataset: str | None, player: Player | None, model_id: str | None) -> Summary:
    states = _snapshots(lake, game_id, dataset, player)
    first = states[0]
    stored = registry.use(lake, GAME, model_id, [first["dataset"]])
    events = swings.events(states, WinModel.load(stored, lake.plugins).predict_records)
    decision = next((state["decision"] for state in states if state["decision"] is not None), None)
    details = {
        "game_id": game_id,
        "dataset": first["dataset"],
        "model_id": stored.id,
        "player_class": class_name(first["player"]["hero"]["hero_card_id"]),
        "opponent_class": class_name(first["opponent"]["hero"]["hero_card_id"]),
        "won": None if decision is None else bool(decision),
        "totals": {kind: sum(_change(event) for event in events if event.kind == kind) for kind in TOTAL_TITLES},
        "events": [asdict(event) for event in events],
    }
    lines = [*_heading(details), *(line for event in events for line in _lines(event)), RESULTS[decision]]
    totals = ", ".join(f"{TOTAL_TITLES[kind]} {100 * total:+.0f}" for kind, total in details["totals"].items())
    lines.append(f"In all, in points: {totals}.")
    if first["dataset"] in stored.manifest["datasets"]:
        lines.append(f"The model was trained on {first['dataset']}, so it may have learnt from this game.")
    return Summary("\n".join(CONTROL_CHARACTER.sub(" ", line) for line in lines), details)


def _snapshots(lake: Lake, game_id: str, dataset: str | None, player: Player | None) -> list[Snapshot]:
    """One player's snapshots of the game, in order."""
    wanted: dict[str, Any] = {"game_id": game_id} | ({"dataset": dataset} if dataset else {})
    rows = lake.read_arrow(SNAPSHOTS, **wanted)
    if len(rows) > 2 * MAX_DECISIONS:
        raise UsageError(f"game {game_id!r} has {len(rows):,} snapshots, which is past the limit of a review")
    states = [row for row in rows.to_pylist() if not player or row["went_first"] == (player == "first")]
    if not states:
        if not len(rows) and lake.count(GAME_LOGS, **wanted, decisions=0):
            raise UsageError(f"game {game_id!r} has no decision of the player's in its log; there is nothing to review")
        whose = f" by the player who went {player}" if len(rows) else f" in {dataset!r}" if dataset else ""
        raise UsageError(f"there is no game {game_id!r}{whose}; game ids are in hearthstone.games")
    if len(datasets := sorted({state["dataset"] for state in states})) > 1:
        raise UsageError(f"game {game_id!r} is in the datasets {', '.join(datasets)}; choose one with --dataset")
    if {True, False} <= {state["went_first"] for state in states}:
        raise UsageError(f"both players recorded game {game_id!r}; choose one with --player first or second")
    steps = {state["game_step"] for state in states}
    if None in steps or len(steps) < len(states):
        raise UsageError(f"the snapshots of game {game_id!r} have no order; give each a game_step of its own")
    return sorted(states, key=lambda state: state["game_step"])


def _heading(details: dict[str, Any]) -> list[str]:
    title = "Game {game_id}: {player_class} against {opponent_class}, by model {model_id}".format(**details)
    return [title, "turn  who   before  after  change"]


def _lines(event: Event) -> list[str]:
    before, after, change = round(100 * event.before), "", ""
    if event.after is not None:
        after, change = f"{round(100 * event.after)}%", f"{round(100 * event.after) - before:+d}"
    figures = f"{event.turn:4}  {KIND_TITLES[event.kind]:4}  {before:5}%  {after:>5}  {change:>6}  "
    causes = [f"{'':{len(figures)}}  {100 * cause.change:+3.0f}  {cause.text}" for cause in event.causes]
    return [figures + event.text, *causes]


def _change(event: Event) -> float:
    return 0.0 if event.after is None else event.after - event.before
