"""Stored models: which exist, and which is current. Nothing here needs a JVM."""

import io
import json
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from matchlake.lake.errors import UsageError
from matchlake.lake.location import Location
from matchlake.lake.store import Store

log = logging.getLogger(__name__)

GAMES = ("hearthstone", "dota")
# Written last: a folder without it is no model.
MANIFEST = "model.json"


@dataclass(frozen=True)
class StoredModel:
    id: str
    game: str
    folder: Location
    manifest: dict[str, Any]


def folder_of(store: Store, game: str, model_id: str) -> Location:
    return store.root / "models" / game / model_id


def model_ids(store: Store, game: str) -> list[str]:
    """The game's whole models, oldest first."""
    return [folder.name for folder in _folders(store, game) if (folder / MANIFEST).exists()]


def unfinished(store: Store) -> list[Location]:
    return [folder for game in GAMES for folder in _folders(store, game) if not (folder / MANIFEST).exists()]


def pinned(store: Store, game: str) -> str | None:
    pin = pin_file(store, game)
    return pin.read().decode() if pin.exists() else None


def pin_file(store: Store, game: str) -> Location:
    return store.root / "models" / f"{game}.pin"


def current_id(store: Store, game: str) -> str | None:
    """The pinned model, else the newest."""
    whole = (folder.name for folder in reversed(_folders(store, game)) if (folder / MANIFEST).exists())
    return pinned(store, game) or next(whole, None)


def load(store: Store, game: str, model_id: str | None = None) -> StoredModel:
    if model_id and model_id not in model_ids(store, game):
        raise UsageError(f"there is no {game} model {model_id!r} in {store.root}; see `matchlake models list`")
    model_id = model_id or current_id(store, game)
    if not model_id:
        raise UsageError(f"{store.root} has no {game} model yet; run `matchlake {game} train`")
    folder = folder_of(store, game, model_id)
    return StoredModel(model_id, game, folder, json.loads((folder / MANIFEST).read()))


def find(store: Store, model_id: str) -> StoredModel:
    """A model of either game."""
    for game in GAMES:
        if model_id in model_ids(store, game):
            return load(store, game, model_id)
    raise UsageError(f"there is no model {model_id!r} in {store.root}; see `matchlake models list`")


def use(store: Store, game: str, model_id: str | None) -> StoredModel:
    """Load a model for a command, and say which."""
    model = load(store, game, model_id)
    log.info("Using model %s", model.id)
    return model


def pack(arrays: dict[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _folders(store: Store, game: str) -> list[Location]:
    return [folder for folder, info in (store.root / "models" / game).listing().items() if not info.is_file]
