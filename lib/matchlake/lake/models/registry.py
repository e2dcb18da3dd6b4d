"""Stored models: which exist, and which is current. Nothing here needs a JVM."""

import io
import json
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.lake.run_ids import is_run_id

log = logging.getLogger(__name__)

# Written last: a folder without it is no model.
MANIFEST = "model.json"


@dataclass(frozen=True)
class StoredModel:
    id: str
    game: str
    folder: Location
    manifest: dict[str, Any]


def folder_of(lake: LakeFolder, game: str, model_id: str) -> Location:
    return lake.root / "models" / game / model_id


def games(lake: LakeFolder) -> list[str]:
    """The games that have had a model."""
    return [folder.name for folder, info in (lake.root / "models").listing().items() if not info.is_file]


def model_ids(lake: LakeFolder, game: str) -> list[str]:
    """The game's whole models, oldest first."""
    return [folder.name for folder in _folders(lake, game) if (folder / MANIFEST).exists()]


def unfinished(lake: LakeFolder) -> list[Location]:
    """The folders of models that a killed run was writing or dropping."""
    return [folder for game in games(lake) for folder in _folders(lake, game) if not (folder / MANIFEST).exists()]


def pinned(lake: LakeFolder, game: str) -> str | None:
    pin = pin_file(lake, game)
    return pin.read().decode().strip() if pin.exists() else None


def pin_file(lake: LakeFolder, game: str) -> Location:
    return lake.root / "models" / f"{game}.pin"


def current_id(lake: LakeFolder, game: str) -> str | None:
    """The pinned model, else the newest."""
    newest_first = (folder.name for folder in reversed(_folders(lake, game)) if (folder / MANIFEST).exists())
    return pinned(lake, game) or next(newest_first, None)


def load(lake: LakeFolder, game: str, model_id: str | None = None) -> StoredModel:
    if model_id and model_id not in model_ids(lake, game):
        raise UsageError(f"there is no {game} model {model_id!r} in {lake.root}; see `matchlake models list`")
    model_id = model_id or current_id(lake, game)
    if not model_id:
        raise UsageError(f"{lake.root} has no {game} model yet; run `matchlake {game} train`")
    folder = folder_of(lake, game, model_id)
    return StoredModel(model_id, game, folder, json.loads((folder / MANIFEST).read()))


def find(lake: LakeFolder, model_id: str) -> StoredModel:
    """A model of either game."""
    for game in games(lake):
        if model_id in model_ids(lake, game):
            return load(lake, game, model_id)
    raise UsageError(f"there is no model {model_id!r} in {lake.root}; see `matchlake models list`")


def use(lake: LakeFolder, game: str, model_id: str | None) -> StoredModel:
    """Load a model for a command, and say which."""
    model = load(lake, game, model_id)
    log.info("Using model %s", model.id)
    return model


def pack(arrays: dict[str, np.ndarray]) -> bytes:
    """Arrays as the content of an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _folders(lake: LakeFolder, game: str) -> list[Location]:
    """Those that training made: anything else under `models` is the user's."""
    entries = (lake.root / "models" / game).listing()
    return [folder for folder, info in entries.items() if not info.is_file and is_run_id(folder.name)]
