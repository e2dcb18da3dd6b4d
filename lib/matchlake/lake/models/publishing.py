"""Publishing and pinning models."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.models import registry
from matchlake.lake.tables.schema import Table, tables_with
from matchlake.lake.tables.writer import SmallRows

MODELS = Table("ops.models")


@dataclass
class NewModel:
    """A model being written. No command sees it before `publish`, and the next run removes it if that never comes."""

    lake: Lake
    game: str
    recipe: str
    id: str = field(init=False)
    folder: Location = field(init=False)

    def __post_init__(self) -> None:
        self.id = self.lake.run.id
        self.folder = registry.folder_of(self.lake, self.game, self.id)

    def publish(self, files: dict[str, bytes], tables: dict[Table, SmallRows], manifest: dict[str, Any]) -> None:
        """Store the model's files and its rows in other tables, then register it.

        The manifest needs `datasets`, `training_rows`, `members`, `settings` and `delta_versions`.
        """
        for name, content in files.items():
            (self.folder / name).write(content)
        for table, rows in tables.items():
            self.lake.writer(table).append(pd.DataFrame(rows).assign(model_id=self.id, run_id=self.id))
        now = datetime.now(UTC)
        manifest = manifest | {"model_id": self.id, "game": self.game, "recipe": self.recipe}
        as_text = {name: json.dumps(manifest[name]) for name in ("members", "settings", "delta_versions")}
        is_first = not registry.current_id(self.lake, self.game)
        self.lake.writer(MODELS).append([manifest | as_text | {"created_at": now, "is_current": is_first}])
        self.lake.run.lock.verify()
        (self.folder / registry.MANIFEST).write_note(manifest | {"created_at": now.isoformat()})
        self.lake.run.details["model_id"] = self.id
        if not is_first and not registry.pinned(self.lake, self.game):
            mark_current(self.lake)


def pin(lake: Lake, game: str, model_id: str | None) -> None:
    """Make this model the current one; with None, the newest is current again."""
    lake.run.lock.verify()
    if model_id:
        registry.pin_file(lake, game).write(model_id.encode())
    else:
        registry.pin_file(lake, game).delete()
    mark_current(lake)


def pin_for(lake: Lake, game: str, datasets: Sequence[str], model_id: str | None) -> None:
    """Make this model the champion of these datasets; with None, they follow the game's current model again."""
    before = registry.champions(lake, game)
    champions = {dataset: champion for dataset, champion in before.items() if dataset not in datasets}
    if model_id:
        champions |= dict.fromkeys(datasets, model_id)
    if champions != before:
        lake.run.lock.verify()
        registry.champions_file(lake, game).write_note(champions)
        mark_current(lake)


def hand_over(lake: Lake, old: registry.StoredModel, new_id: str) -> None:
    """Pin a model wherever the old one is pinned."""
    datasets = [dataset for dataset, champion in registry.champions(lake, old.game).items() if champion == old.id]
    pin_for(lake, old.game, datasets, new_id)
    if registry.pinned(lake, old.game) == old.id:
        pin(lake, old.game, new_id)


def drop(lake: Lake, model: registry.StoredModel, kept: Sequence[Table] = ()) -> None:
    """Delete a model, with its rows in every table but those that are `kept`."""
    tables = [table for table in tables_with("model_id") if table not in kept]
    for table in tables:
        lake.writer(table).require_deletable(model_id=model.id)
    lake.run.lock.verify()
    (model.folder / registry.MANIFEST).delete()
    _remove(lake, model.folder, tables)
    mark_current(lake)


def remove_unfinished(lake: Lake) -> None:
    """Delete what there is of the models that a killed run was writing or dropping."""
    for folder in registry.unfinished(lake):
        _remove(lake, folder, tables_with("model_id"))


def _remove(lake: Lake, folder: Location, tables: Sequence[Table]) -> None:
    for table in tables:
        if not lake.open(table).is_append_only:  # There the rows stay, or no job could run again.
            lake.writer(table).delete(model_id=folder.name)
    folder.delete()


def mark_current(lake: Lake) -> None:
    """Bring `is_current` and `champion_of` in `ops.models`, which SQL users see, in line with the model folders."""
    current = {registry.current_id(lake, game) for game in registry.games(lake)}
    champions = [pair for game in registry.games(lake) for pair in sorted(registry.champions(lake, game).items())]
    corrected = []
    for row in lake.read_records(MODELS):
        datasets = [dataset for dataset, model_id in champions if model_id == row["model_id"]]
        marked = row | {"is_current": row["model_id"] in current, "champion_of": datasets or None}
        if marked != row:
            corrected.append(marked)
    if corrected:
        lake.writer(MODELS).upsert(corrected)
