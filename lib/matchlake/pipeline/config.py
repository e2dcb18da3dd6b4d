"""Reads a pipeline file. docs/schedules.md describes each setting."""

import os
import re

import msgspec

from matchlake.game import Section
from matchlake.games import GAMES
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.pipeline.pipeline import Pipeline
from matchlake.quality import suites


class Alerts(Section, kw_only=True):
    notify: list[str] = msgspec.field(default_factory=list)


# A section for each game, and one for alerts. All are optional.
SECTIONS = {name: game.feed for name, game in GAMES.items()} | {"alerts": Alerts}
PipelineFile = msgspec.defstruct(
    "PipelineFile", [(name, section | None, None) for name, section in SECTIONS.items()], bases=(Section,), kw_only=True
)


def load(lake: Lake, path: str) -> tuple[list[Pipeline], list[str]]:
    """The file's pipelines, and where it sends alerts.

    Relative paths are taken from the file's folder: a scheduler's own is anyone's guess.
    """
    file = Location.of_file(path)
    try:
        sections = msgspec.structs.asdict(msgspec.toml.decode(file.read().decode("utf-8-sig"), type=PipelineFile))
    except (msgspec.MsgspecError, UnicodeError) as error:
        problem = str(error).replace("Object contains unknown field", "unknown setting").replace("$.", "")
        raise UsageError(f"{file}: {problem}") from error

    def resolved(given: str) -> str:
        is_absolute = os.path.isabs(given) or re.match(r"~|\w+:/", given)
        return given if is_absolute else str(file.parent / given)

    pipelines = []
    for name, game in GAMES.items():
        if feed := sections[name]:
            feed.landing = [resolved(folder) for folder in feed.landing]
            validity = suites.load(f"{name}_validity", feed.validity_suite and resolved(feed.validity_suite))
            shift = suites.load(f"{name}_shift", feed.shift_suite and resolved(feed.shift_suite))
            pipelines.append(Pipeline(lake, file, game, feed, validity, shift))
    if not pipelines:
        raise UsageError(f"{file} needs a section for a game: {' or '.join(f'[{name}]' for name in GAMES)}")
    return pipelines, (sections["alerts"] or Alerts()).notify
