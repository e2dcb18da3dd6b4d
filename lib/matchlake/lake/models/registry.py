"""Stored models: which exist, and which is current. Nothing here needs a JVM."""

import io
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.lake.run_ids import is_run_id
from matchlake.lake.tables.schema import Table

log = logging.getLogger(__name__)

# Written last: a folder without it is no model.
MANIFEST = "model.json"
# A model that a scheduled run trained is a challenger until it has this file.
VERDICT = "verdict.json"
METRICS = Table("ops.metrics")
CONTESTS = Table("ops.contests")


@dataclass(frozen=True)
class StoredModel:
    id: str
    game: str
    folder: Location
    manifest: dict[str, Any]

    @property
    def pipeline(self) -> str | None:
        """The dataset whose scheduled run trained it; None if it was trained by hand."""
        return self.manifest["datasets"][0] if self.manifest["settings"]["scheduled"] else None

    @property
    def origin(self) -> str:
        """The id of the model that it is an update of, at any remove; its own, if it was trained afresh."""
        return self.manifest["settings"].get("origin", self.id)

    @property
    def parent(self) -> str | None:
        """The id of the model that it is the next update of."""
        return self.manifest["settings"].get("updates")

    @property
    def needs(self) -> list[dict[str, str]]:
        """The `kind`, `name` and `plugin` of each of the user's parts that it cannot be served without."""
        return self.manifest.get("needs", [])

    @property
    def is_update(self) -> bool:
        return self.parent is not None


def folder_of(lake: LakeFolder, game: str, model_id: str) -> Location:
    return lake.root / "models" / game / model_id


def games(lake: LakeFolder) -> list[str]:
    """The games that have had a model."""
    return [folder.name for folder, info in (lake.root / "models").listing().items() if not info.is_file]


def model_ids(lake: LakeFolder, game: str) -> list[str]:
    """The game's whole models, oldest first."""
    return [folder.name for folder in _folders(lake, game) if (folder / MANIFEST).exists()]


def newest_first(lake: LakeFolder, game: str) -> Iterator[StoredModel]:
    """The game's whole models, each read only when it is asked for."""
    for folder in reversed(_folders(lake, game)):
        if (folder / MANIFEST).exists():
            yield _read(game, folder)


def unfinished(lake: LakeFolder) -> list[Location]:
    """The folders of models that a killed run was writing or dropping."""
    return [folder for game in games(lake) for folder in _folders(lake, game) if not (folder / MANIFEST).exists()]


def pinned(lake: LakeFolder, game: str) -> str | None:
    pin = pin_file(lake, game)
    return pin.read().decode().strip() if pin.exists() else None


def pin_file(lake: LakeFolder, game: str) -> Location:
    return lake.root / "models" / f"{game}.pin"


def champions(lake: LakeFolder, game: str) -> dict[str, str]:
    """By dataset, the model that is pinned for that dataset alone."""
    return champions_file(lake, game).read_note()


def champions_file(lake: LakeFolder, game: str) -> Location:
    return lake.root / "models" / f"{game}.champions.json"


def current_id(lake: LakeFolder, game: str, dataset: str | None = None) -> str | None:
    """The dataset's champion, else the game's pinned model, else its newest."""
    champion = champions(lake, game).get(dataset) if dataset else None
    return champion or pinned(lake, game) or next((model.id for model in newest_first(lake, game)), None)


def load(lake: LakeFolder, game: str, model_id: str | None = None) -> StoredModel:
    if model_id and model_id not in model_ids(lake, game):
        raise UsageError(f"there is no {game} model {model_id!r} in {lake.root}; see `matchlake models list`")
    model_id = model_id or current_id(lake, game)
    if not model_id:
        raise UsageError(f"{lake.root} has no {game} model yet; run `matchlake {game} train`")
    return _read(game, folder_of(lake, game, model_id))


def find(lake: LakeFolder, model_id: str) -> StoredModel:
    """A model of either game."""
    for game in games(lake):
        if model_id in model_ids(lake, game):
            return load(lake, game, model_id)
    raise UsageError(f"there is no model {model_id!r} in {lake.root}; see `matchlake models list`")


def use(lake: LakeFolder, game: str, model_id: str | None, datasets: Sequence[str] = ()) -> StoredModel:
    """Load a model for a command, and say which. By default it is the current one for the first of the datasets."""
    if datasets and not model_id:
        model_id = current_id(lake, game, datasets[0])
    model = load(lake, game, model_id)
    log.info("Using model %s", model.id)
    return model


def champion_or_current(lake: LakeFolder, game: str, model_id: str | None, dataset: str | None) -> StoredModel:
    """`use`, where a dataset is named only for its champion: a mistyped name must not give another model."""
    if dataset and not model_id and dataset not in champions(lake, game):
        known = ", ".join(champions(lake, game)) or "none"
        raise UsageError(f"{dataset!r} has no {game} champion (those that have: {known}); leave the dataset out")
    return use(lake, game, model_id, [dataset] if dataset else [])


def pack(arrays: dict[str, np.ndarray]) -> bytes:
    """Arrays as the content of an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _read(game: str, folder: Location) -> StoredModel:
    return StoredModel(folder.name, game, folder, json.loads((folder / MANIFEST).read()))


def _folders(lake: LakeFolder, game: str) -> list[Location]:
    """Those that training made: anything else under `models` is the user's."""
    entries = (lake.root / "models" / game).listing()
    return [folder for folder, info in entries.items() if not info.is_file and is_run_id(folder.name)]
