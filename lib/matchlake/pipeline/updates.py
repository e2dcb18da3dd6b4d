"""Between retrainings, a pipeline's model is trained further on the new rows, and takes its own place."""

import logging

from matchlake.lake.errors import WriteForbidden
from matchlake.lake.models import publishing, registry
from matchlake.lake.models.registry import CONTESTS, StoredModel
from matchlake.pipeline import champions
from matchlake.pipeline.pipeline import Pipeline
from matchlake.pipeline.steps import Steps
from matchlake.quality.drift import DRIFT
from matchlake.quality.performance import PERFORMANCE
from matchlake.quality.profile import reference_name

log = logging.getLogger(__name__)
# The one in use, and two to roll back to.
KEPT_UPDATES = 3


def obstacle(pipeline: Pipeline, model: StoredModel) -> str | None:
    """Why an update that is due must wait."""
    lake, feed = pipeline.lake, pipeline.feed
    # An update would use up the games that are new to both models. But contests that never cease must not starve it.
    if feed.retrain and champions.challengers(pipeline, model):
        is_overdue = feed.reason_to_update(lake, model, delay=feed.retrain.max_test_games)
        if not is_overdue:
            return "until the contest has ended"
    for later in champions.trained_since(pipeline, model):
        if later.id > model.id and later.origin == model.origin and (later.folder / registry.VERDICT).exists():
            return f"since model {later.id} was rolled back; to go on, run `{model.game} update` or pin another"
    return None


def update_if_due(pipeline: Pipeline, model: StoredModel, steps: Steps) -> StoredModel | None:
    """Gives the new model, if there is one. It needs no contest: it is the old one, with more to go by."""
    lake, feed = pipeline.lake, pipeline.feed
    reason = feed.reason_to_update(lake, model)
    if reason and (cause := obstacle(pipeline, model)):
        steps.note("update", "waiting", f"{reason}, but it waits {cause}")
    elif reason:
        log.info("Updating, since %s", reason)
        if summary := steps.take("update", lambda: feed.update(lake, model)):
            updated = registry.load(lake, model.game, summary.details["model_id"])
            champions.promote(pipeline, updated)
            _retire_old_updates(pipeline)
            return updated
    return None


def _retire_old_updates(pipeline: Pipeline) -> None:
    """Only those that this pipeline made. The record of how they did stays."""
    lake, game = pipeline.lake, pipeline.game.name
    in_use = {registry.pinned(lake, game), *registry.champions(lake, game).values()}
    own = [
        model for model in registry.newest_first(lake, game) if model.is_update and model.pipeline == pipeline.dataset
    ]
    for model in own[KEPT_UPDATES:]:
        if model.id not in in_use:
            try:
                publishing.drop(lake, model, kept=(PERFORMANCE, CONTESTS))
                lake.writer(DRIFT).delete(game=game, reference=reference_name(model.id))
            except WriteForbidden as error:
                log.warning("Model %s is not wholly removed, since %s", model.id, error)
