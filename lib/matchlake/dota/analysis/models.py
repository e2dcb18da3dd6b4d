"""Which stored model answers a question."""

import logging
from collections.abc import Callable, Mapping, Sequence

from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.win_model import WinModel
from matchlake.dota.tables import GAME, MATCHES
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel

log = logging.getLogger(__name__)


NETWORK = {"network for drafts": DraftModel.is_in}
PUBLIC_PART = {"win chances for public matches": lambda stored: WinModel.load(stored).public is not None}
NOTHING_MORE = {"": lambda _: True}


def use(
    lake: LakeFolder,
    model_id: str | None,
    datasets: Sequence[str] | None,
    needs: Mapping[str, Callable[[StoredModel], bool]],
) -> StoredModel:
    """The named model, or the current one. If that lacks what the question needs, the newest that has it.

    `needs` are tests by their descriptions. A later one is tried only if no model passes those before it.
    """
    model = registry.use(lake, GAME, model_id, datasets or ())
    for need, has_it in needs.items():
        if has_it(model):
            return model
        if not model_id and (other := next(filter(has_it, registry.newest_first(lake, GAME)), None)):
            log.info("It has no %s, so model %s is used", need, other.id)
            return other
    raise UsageError(f"model {model.id} has no {next(iter(needs))}; run `matchlake dota train` on such matches")


def for_datasets(lake: LakeFolder, model_id: str | None, datasets: Sequence[str]) -> StoredModel:
    """The model to evaluate or update on these datasets: if there is one, a model of their kind of match."""
    of_kind = NETWORK if lake.count(MATCHES, dataset=list(datasets)) else PUBLIC_PART
    return use(lake, model_id, datasets, of_kind | NOTHING_MORE)
