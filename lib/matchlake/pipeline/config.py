"""Reads a pipeline file. docs/schedules.md describes each setting."""

import os
import re
from dataclasses import dataclass
from typing import Any

import msgspec

from matchlake.games import GAMES
from matchlake.lake import toml
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.toml import Section
from matchlake.pipeline.pipeline import Pipeline
from matchlake.quality import suites
from matchlake.serving.export import require_mlflow


class Alerts(Section, kw_only=True):
    notify: list[str] = msgspec.field(default_factory=list)


class Shared(Section, kw_only=True):
    plugins: list[str] = msgspec.field(default_factory=list)
    alerts: Alerts = msgspec.field(default_factory=Alerts)


# Beside those, a section for each game. All are optional.
Sections = msgspec.defstruct(
    "Sections", [(name, game.feed | None, None) for name, game in GAMES.items()], bases=(Shared,), kw_only=True
)


@dataclass(frozen=True)
class PipelineFile:
    location: Location
    sections: Any

    @classmethod
    def read(cls, path: str) -> "PipelineFile":
        location = Location.of_file(path)
        return cls(location, toml.convert(toml.read(location), Sections, location))

    @property
    def notify(self) -> list[str]:
        """Where it sends alerts."""
        return self.sections.alerts.notify

    @property
    def plugins(self) -> list[str]:
        """Each is a path, or the name of a module: one beside the file, else one that is installed."""
        paths = {name: name if name.endswith(".py") else f"{name}.py" for name in self.sections.plugins}
        return [
            self.resolved(path) if name == path or Location.of(self.resolved(path)).exists() else name
            for name, path in paths.items()
        ]

    def resolved(self, path: str) -> str:
        """A relative path is taken from the file's folder: a scheduler's own is anyone's guess."""
        is_absolute = os.path.isabs(path) or re.match(r"~|\w+:/", path)
        return path if is_absolute else str(self.location.parent / path)

    def pipelines(self, lake: Lake) -> list[Pipeline]:
        """Call it once the lake has the file's plugins."""
        lake.plugins.parts("feature")  # So that a mistake in one shows now.
        pipelines = []
        for name, game in GAMES.items():
            if feed := getattr(self.sections, name):
                feed.prepare(lake, self.resolved)
                if feed.export:
                    require_mlflow()
                validity = suites.load(f"{name}_validity", feed.validity_suite and self.resolved(feed.validity_suite))
                shift = suites.load(f"{name}_shift", feed.shift_suite and self.resolved(feed.shift_suite))
                pipelines.append(Pipeline(lake, self.location, game, feed, validity, shift))
        if not pipelines:
            sections = " or ".join(f"[{name}]" for name in GAMES)
            raise UsageError(f"{self.location} needs a section for a game: {sections}")
        return pipelines
