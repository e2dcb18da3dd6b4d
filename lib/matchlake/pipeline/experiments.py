"""Comparisons for a person who trains by hand: of any two models, and of a new one with the one before it."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict

from matchlake.game import Game
from matchlake.lake.errors import TooLittleData, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.pipeline.alerts import command
from matchlake.quality import contest, validations

log = logging.getLogger(__name__)


def compare(lake: Lake, game: Game, first: StoredModel, second: StoredModel, datasets: Sequence[str]) -> Summary:
    """The first model's loss less the second's, game by game, on the rows that a contest between them would take."""
    feed = game.feed(dataset=datasets[0])
    for model in (first, second):
        if not feed.can_watch(model):
            raise UsageError(f"model {model.id} has nothing to compare by; `{game.name} evaluate` measures it alone")
    lake.require(game.records.table, datasets)
    observer, name = feed.observer(lake), ", ".join(datasets)
    older, newer = sorted((first, second), key=lambda model: model.id)
    log.info("Comparing model %s with %s", first.id, second.id)
    trial = contest.Trial.of(observer, datasets, older, newer)
    if not trial.size.rows:
        raise TooLittleData(f"{name} has no labelled game that is new to both models; compare them on other games")
    comparison = trial.compare(is_last_look=True)
    if first == older:
        comparison = comparison.reversed()

    better = first.id if comparison.high < 0 else second.id if comparison.low > 0 else None
    verdict = f"Model {better} is better." if better else "Neither is shown to be better."
    games = f"{trial.size.games:,.0f} games of {name} that are new to both"
    details = {
        "models": [first.id, second.id],
        "metric": observer.loss_title,
        "losses": [comparison.challenger_loss, comparison.champion_loss],
        "difference": comparison.difference,
        "low": _or_none(comparison.low),
        "high": _or_none(comparison.high),
        "games": round(trial.size.games),
        "rows": trial.size.rows,
        "better": better,
    }
    lake.run.details.update(details)
    heading = f"Model {first.id} against {second.id}, on {games}:"
    return Summary(f"{heading}\n  {observer.loss_title} {comparison}\n{verdict}", details)


def train_and_tell(lake: Lake, game: Game, dataset: str, train: Callable[[], Summary]) -> Summary:
    """Train, and add whether the new model is now in use, and how it compares with the one that was."""
    before_id = registry.current_id(lake, game.name, dataset)
    summary = train()
    new = registry.load(lake, game.name, summary.details["model_id"])
    is_current = registry.current_id(lake, game.name, dataset) == new.id
    details = summary.details | {"is_current": is_current, "previous_model_id": before_id}
    if not before_id or before_id not in registry.model_ids(lake, game.name):
        return Summary(f"{summary.text}\nIt is now the current model.", details)

    before = registry.load(lake, game.name, before_id)
    if is_current:
        lines = [f"It is now the current model, in place of {before.id} ({before.manifest['recipe']})."]
    else:
        lines = [f"It is not in use for {dataset}, since {before.id} ({before.manifest['recipe']}) is pinned."]
    observer = game.feed(dataset=dataset).observer(lake)
    differences = (
        validations.compare(lake, metric, new, before) for metric in (observer.metric, *observer.other_metrics)
    )
    difference = next(filter(None, differences), None)
    lines.append(f"  {difference or 'Their validations cannot be compared'}.")
    if not difference or not difference.is_paired:
        lines.append(
            f"  To test both on other games: {command(lake, 'models', 'compare', new.id, before.id)} --dataset D"
        )
    to_pin = before if is_current else new
    lines.append(f"  To {'go back' if is_current else 'use it'}: {command(lake, 'models', 'pin', to_pin.id)}")
    details["against_previous"] = asdict(difference) if difference else None
    return Summary("\n".join([summary.text, *lines]), details)


def _or_none(number: float) -> float | None:
    return None if math.isnan(number) else number
