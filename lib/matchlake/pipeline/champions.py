"""Which model a pipeline uses, and which of its models challenge that one."""

from itertools import takewhile

from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing, registry
from matchlake.lake.models.registry import StoredModel
from matchlake.pipeline import notes
from matchlake.pipeline.pipeline import Pipeline


def in_use(pipeline: Pipeline) -> StoredModel | None:
    """The `current` model. If that is not of the game's main records, the newest that is."""
    model, can_watch = current(pipeline), pipeline.feed.can_watch
    if model and not can_watch(model):
        return next(filter(can_watch, registry.newest_first(pipeline.lake, model.game)), None)
    return model


def current(pipeline: Pipeline) -> StoredModel | None:
    """The dataset's champion, or else the game's current model."""
    lake, game = pipeline.lake, pipeline.game.name
    model_id = registry.current_id(lake, game, pipeline.dataset)
    return registry.load(lake, game, model_id) if model_id else None


def champion(pipeline: Pipeline) -> StoredModel | None:
    """The pipeline's own model. One that retrains does not take over another pipeline's: it trains its first."""
    lake, game, feed = pipeline.lake, pipeline.game.name, pipeline.feed
    model = in_use(pipeline)
    if model and is_off_limits(pipeline, model) and feed.dataset not in registry.champions(lake, game):
        return next((model for model in registry.newest_first(lake, game) if model.pipeline == feed.dataset), None)
    return model


def is_off_limits(pipeline: Pipeline, model: StoredModel) -> bool:
    """Whether the pipeline retrains, and another one trained this model."""
    return bool(pipeline.feed.retrain and model.pipeline and model.pipeline not in pipeline.feed.training_datasets)


def trained_since(pipeline: Pipeline, model: StoredModel) -> list[StoredModel]:
    """The dataset's models that are newer than this one's last full training, oldest first."""
    newer = takewhile(lambda other: other.id > model.origin, registry.newest_first(pipeline.lake, model.game))
    return [other for other in newer if other.manifest["datasets"][0] == pipeline.dataset][::-1]


def challengers(pipeline: Pipeline, champion: StoredModel) -> list[StoredModel]:
    """Those of them that may contend, and have no verdict yet."""
    admits_all = pipeline.feed.retrain and pipeline.feed.retrain.hand_trained_challengers
    admitted = [model for model in trained_since(pipeline, champion) if model.pipeline or admits_all]
    admitted = [model for model in admitted if not model.is_update and pipeline.feed.can_watch(model)]
    return [model for model in admitted if not (model.folder / registry.VERDICT).exists()]


def last_attempt(pipeline: Pipeline, champion: StoredModel) -> StoredModel:
    """New data is counted from the pipeline's newest model, whether it won or lost. An update is no attempt."""
    lake, game = pipeline.lake, champion.game
    if champion.is_update and champion.origin in registry.model_ids(lake, game):
        champion = registry.load(lake, game, champion.origin)
    return [
        champion,
        *(model for model in trained_since(pipeline, champion) if model.pipeline and not model.is_update),
    ][-1]


def pin(pipeline: Pipeline, champion: StoredModel) -> None:
    """Keep the champion, and the game's current model, safe from the next model that anyone trains."""
    lake, game = pipeline.lake, champion.game
    pin_current(lake, game)
    if pipeline.feed.retrain:
        publishing.pin_for(lake, game, [pipeline.dataset], champion.id)
    if champion.pipeline == pipeline.dataset:
        give_verdict(champion, "promoted")


def pin_current(lake: Lake, game: str) -> None:
    if not registry.pinned(lake, game):
        publishing.pin(lake, game, registry.current_id(lake, game))


def promote(pipeline: Pipeline, model: StoredModel) -> None:
    """Make it the champion; also the game's current model, unless that is the champion of another pipeline."""
    lake = pipeline.lake
    others = [
        other.dataset
        for other in notes.load_all(lake)
        if other.game == model.game and other.dataset != pipeline.dataset and not other.has_stopped
    ]
    is_anothers = any(_owns_current_model(lake, model.game, dataset) for dataset in others)
    if not is_anothers and _can_replace_current_model(pipeline, model):
        publishing.pin(lake, model.game, model.id)
    if registry.current_id(lake, model.game, pipeline.dataset) != model.id:
        publishing.pin_for(lake, model.game, [pipeline.dataset], model.id)
    pin(pipeline, model)


def give_verdict(model: StoredModel, outcome: str) -> None:
    """From now on it is no challenger, also after a rollback to an older champion."""
    if not (model.folder / registry.VERDICT).exists():
        (model.folder / registry.VERDICT).write_note({"outcome": outcome})


def _can_replace_current_model(pipeline: Pipeline, model: StoredModel) -> bool:
    """A model of other records alone cannot stand in for one of the game's main records."""
    pinned = registry.pinned(pipeline.lake, model.game)
    if not pinned or pipeline.feed.can_watch(model):
        return True
    return not pipeline.feed.can_watch(registry.load(pipeline.lake, model.game, pinned))


def _owns_current_model(lake: Lake, game: str, dataset: str) -> bool:
    """A pipeline that does not retrain has no pin. A model is its own if a person trained it on its rows."""
    current_id = registry.pinned(lake, game)
    if not current_id:
        return False
    if champion_id := registry.champions(lake, game).get(dataset):
        return champion_id == current_id
    current = registry.load(lake, game, current_id)
    return dataset in current.manifest["datasets"] and current.pipeline in (None, dataset)
