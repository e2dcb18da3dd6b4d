"""Which stored model answers a question."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.win_model import WinModel
from matchlake.dota.tables import GAME, MATCHES
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel

log = logging.getLogger(__name__)


class Need(NamedTuple):
    """Something that a model must have to answer."""

    title: str
    is_met_by: Callable[[StoredModel], bool]


NETWORK = Need("network for drafts", DraftModel.is_in)
PUBLIC_PART = Need("win chances for public matches", lambda stored: WinModel.load(stored).public is not None)
LEAGUE_PART = Need("win chances for league matches", lambda stored: WinModel.load(stored).league is not None)
EITHER_PART = Need("win chances", lambda stored: LEAGUE_PART.is_met_by(stored) or PUBLIC_PART.is_met_by(stored))


def use(lake: LakeFolder, model_id: str | None, datasets: Sequence[str] | None, *needs: Need) -> StoredModel:
    """The named model, or the current one. If that lacks what the question needs, the newest that has it.

    A later need is tried only if no model meets those before it.
    """
    model = registry.use(lake, GAME, model_id, datasets or ())
    for need in needs:
        if found := _meeting(need, lake, model, may_be_another=not model_id):
            return found
    raise UsageError(f"model {model.id} has no {needs[0].title}; run `matchlake dota train` on such matches")


def for_datasets(lake: LakeFolder, model_id: str | None, datasets: Sequence[str]) -> StoredModel:
    """The model to evaluate or update on these datasets: if there is one, a model of their kind of match."""
    model = registry.use(lake, GAME, model_id, datasets)
    need = NETWORK if lake.count(MATCHES, dataset=list(datasets)) else PUBLIC_PART
    return _meeting(need, lake, model, may_be_another=not model_id) or model


def _meeting(need: Need, lake: LakeFolder, model: StoredModel, may_be_another: bool) -> StoredModel | None:
    if need.is_met_by(model):
        return model
    other = next(filter(need.is_met_by, registry.newest_first(lake, GAME)), None) if may_be_another else None
    if other:
        log.info("It has no %s, so model %s is used", need.title, other.id)
    return other
