"""Which matches a stored model has seen, and which are new to it. Nothing here needs a JVM."""

from collections.abc import Sequence

import numpy as np

from matchlake.dota.model.win_model import WinModel
from matchlake.dota.reading import MAX_ID
from matchlake.dota.tables import MATCHES, PUBLIC_MATCHES
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel, unpack

TRAINED_ON = "trained_on.npz"
UPDATE_MATCHES = 250
MIN_PUBLIC_MATCHES = 500
# A schedule fits chances for public matches afresh once those have grown by this share, or by so many.
PUBLIC_GROWTH = 0.1
MAX_NEW_PUBLIC_MATCHES = 20_000


def trained_ids(model: StoredModel) -> np.ndarray | None:
    """The drafts that the model was trained on. A model from lake format 1 does not say."""
    file = model.folder / TRAINED_ON
    return unpack(file.read())["match_id"] if file.exists() else None


def last_trained_id(model: StoredModel) -> int:
    """A match with a higher id was played after the model's training data."""
    return last_id_before_later(model.manifest["newest_match_id"])


def last_id_before_later(newest_id: int) -> int:
    """Nothing can be shown to be later than matches that had no ids."""
    return newest_id if newest_id > 0 else MAX_ID


def unseen_draft_ids(lake: LakeFolder, model: StoredModel, datasets: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The matches that are new to it, late arrivals included; and those from before its oldest, which are no news."""
    ids = np.unique(lake.read_arrow(MATCHES, ["match_id"], dataset=list(datasets))["match_id"].to_numpy())
    seen = trained_ids(model)
    if seen is None:
        return ids[ids > model.manifest["newest_match_id"]], ids[:0]
    unseen = np.setdiff1d(ids, seen)
    is_new = unseen.clip(0) >= max(seen.min(), 0)
    return unseen[is_new], unseen[~is_new]


def new_public_matches(lake: LakeFolder, model: StoredModel, datasets: Sequence[str]) -> int:
    """By how many these datasets, together with the model's, have grown."""
    if not lake.count(PUBLIC_MATCHES, dataset=list(datasets)):
        return 0
    together = {*datasets, *model.manifest["datasets"]}
    return max(lake.count(PUBLIC_MATCHES, dataset=list(together)) - model.manifest.get("public_rows", 0), 0)


def public_datasets(model: StoredModel) -> list[str]:
    part = WinModel.load(model).public
    return part.datasets if part else []


def enough_new_drafts(lake: LakeFolder, model: StoredModel, datasets: Sequence[str], enough: int) -> str | None:
    """The reason for an update, if there is one."""
    new_ids, _ = unseen_draft_ids(lake, model, datasets)
    return f"there are {len(new_ids):,} new matches" if len(new_ids) >= enough else None


def enough_new_public_matches(lake: LakeFolder, model: StoredModel, datasets: Sequence[str]) -> str | None:
    new_public = new_public_matches(lake, model, datasets)
    enough = min(PUBLIC_GROWTH * lake.count(PUBLIC_MATCHES, dataset=list(datasets)), MAX_NEW_PUBLIC_MATCHES)
    return f"there are {new_public:,} new public matches" if new_public >= max(enough, MIN_PUBLIC_MATCHES) else None
