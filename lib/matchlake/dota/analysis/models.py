"""Which stored model answers a question."""

import logging
from collections.abc import Callable, Sequence

from matchlake.dota.tables import GAME
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel

log = logging.getLogger(__name__)


def use(
    lake: LakeFolder,
    model_id: str | None,
    datasets: Sequence[str] | None,
    can_answer: Callable[[StoredModel], bool],
    needs: str,
) -> StoredModel:
    """The named model, or the current one. If that lacks what the question `needs`, the newest that has it."""
    model = registry.use(lake, GAME, model_id, datasets or ())
    if can_answer(model):
        return model
    other = None if model_id else next(filter(can_answer, registry.newest_first(lake, GAME)), None)
    if not other:
        raise UsageError(f"model {model.id} has no {needs}; run `matchlake dota train` on such matches")
    log.info("It has no %s, so model %s answers", needs, other.id)
    return other
