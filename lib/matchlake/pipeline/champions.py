"""Which model a pipeline uses, and which of its models challenge that one."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile

from matchlake.lake.models import publishing, registry
from matchlake.lake.models.registry import StoredModel
from matchlake.pipeline import notes
from matchlake.pipeline.pipeline import Pipeline

# A pipeline that has not run for so long no longer keeps its champion as the game's current model.
RETIRED_AFTER = timedelta(days=7)


def in_use(pipeline: Pipeline) -> StoredModel | None:
    """The dataset's champion, or else the game's current model."""
    lake, game = pipeline.lake, pipeline.game.name
    model_id = registry.current_id(lake, game, pipeline.dataset)
    return registry.load(lake, game, model_id) if model_id else None


def champion(pipeline: Pipeline) -> StoredModel | None:
    """The pipeline's own model. One that retrains does not take over another pipeline's: it trains its first."""
    lake, game, feed = pipeline.lake, pipeline.game.name, pipeline.feed
    model = in_use(pipeline)
    is_anothers = model and model.pipeline and model.pipeline not in feed.training_datasets
    if feed.retrain and is_anothers and feed.dataset not in registry.champions(lake, game):
        return next((model for model in registry.newest_first(lake, game) if model.pipeline == feed.dataset), None)
    return model


def trained_since(pipeline: Pipeline, model: StoredModel) -> list[StoredModel]:
    """The pipeline's models that are newer than this one, oldest first."""
    newer = takewhile(lambda other: other.id > model.id, registry.newest_first(pipeline.lake, model.game))
    return [other for other in newer if other.pipeline == pipeline.dataset][::-1]


def challengers(pipeline: Pipeline, champion: StoredModel) -> list[StoredModel]:
    """Those of them that have no verdict yet."""
    return [model for model in trained_since(pipeline, champion) if not (model.folder / registry.VERDICT).exists()]


def last_attempt(pipeline: Pipeline, champion: StoredModel) -> StoredModel:
    """New data is counted from the newest model, whether it won or lost."""
    return [champion, *trained_since(pipeline, champion)][-1]


def pin(pipeline: Pipeline, champion: StoredModel) -> None:
    """Keep the champion, and the game's current model, safe from the next model that anyone trains."""
    lake, game = pipeline.lake, champion.game
    if not registry.pinned(lake, game):
        publishing.pin(lake, game, registry.current_id(lake, game))
    if pipeline.feed.retrain:
        publishing.pin_for(lake, game, [pipeline.dataset], champion.id)
    if champion.pipeline == pipeline.dataset:
        give_verdict(champion, "promoted")


def promote(pipeline: Pipeline, model: StoredModel) -> None:
    """Make it the champion; also the game's current model, unless that is the champion of another pipeline."""
    lake = pipeline.lake
    current_id, champions = registry.pinned(lake, model.game), registry.champions(lake, model.game)
    is_anothers = any(
        champions.get(other.dataset) == current_id and datetime.now(UTC) - other.ran_at < RETIRED_AFTER
        for other in notes.load_all(lake)
        if other.ran_at and other.game == model.game and other.dataset != pipeline.dataset
    )
    if not current_id or not is_anothers:
        publishing.pin(lake, model.game, model.id)
    pin(pipeline, model)


def give_verdict(model: StoredModel, outcome: str) -> None:
    """From now on it is no challenger, also after a rollback to an older champion."""
    if not (model.folder / registry.VERDICT).exists():
        (model.folder / registry.VERDICT).write_note({"outcome": outcome})
