"""Champion and challenger: which model is current, and when a newly trained one replaces it."""

from matchlake.game import Feed
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing, registry
from matchlake.lake.models.registry import StoredModel


def champion(lake: Lake, game: str) -> StoredModel | None:
    """The current model."""
    return registry.load(lake, game) if registry.current_id(lake, game) else None


def last_scheduled(lake: Lake, game: str) -> StoredModel | None:
    """The newest model that a scheduled run trained."""
    for model_id in reversed(registry.model_ids(lake, game)):
        model = registry.load(lake, game, model_id)
        if model.manifest["settings"]["scheduled"]:
            return model
    return None


def last_attempt(lake: Lake, game: str) -> StoredModel | None:
    """The newer of those two: new data is counted from it, whether it won or lost."""
    models = [model for model in (champion(lake, game), last_scheduled(lake, game)) if model]
    return max(models, key=lambda model: model.id, default=None)


def promote(lake: Lake, model: StoredModel) -> None:
    """Pin the model, so that production is safe from the next experiment."""
    if registry.pinned(lake, model.game) != model.id:
        publishing.pin(lake, model.game, model.id)


def judge(
    lake: Lake, feed: Feed, current: StoredModel | None, challenger: StoredModel, min_games: int
) -> tuple[StoredModel | None, str]:
    """The winner, or None while there are too few games to tell; and the verdict in words."""
    if current is None or current == challenger:
        return challenger, f"model {challenger.id} is the first, so it is current"
    comparison = feed.compare(lake, [current, challenger], min_games)
    if not comparison.losses:
        return None, (
            f"model {challenger.id} waits: {comparison.games} of the {min_games} games needed are new to both models"
        )
    current_loss, challenger_loss = comparison.losses
    winner, verb = (challenger, "replaces") if challenger_loss < current_loss else (current, "lost to")
    return winner, (
        f"model {challenger.id} {verb} {current.id}: "
        f"{comparison.metric} {challenger_loss:.4f} against {current_loss:.4f} on {comparison.games:,} games"
    )
