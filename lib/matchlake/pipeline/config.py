"""Reads a pipeline file. docs/operations.md describes each setting."""

import os
import re

import msgspec

from matchlake.game import Feed, Section
from matchlake.games import GAMES
from matchlake.lake.errors import UsageError
from matchlake.lake.location import Location

# A section for each game, all optional.
PipelineFile = msgspec.defstruct(
    "PipelineFile", [(name, game.feed | None, None) for name, game in GAMES.items()], bases=(Section,), kw_only=True
)


def load(path: str) -> dict[str, Feed]:
    """The file's sections, by game. Relative paths are taken from its folder: a scheduler's own is anyone's guess."""
    file = Location.of_file(path)
    try:
        pipeline = msgspec.toml.decode(file.read().decode("utf-8-sig"), type=PipelineFile)
    except (msgspec.MsgspecError, UnicodeError) as error:
        problem = str(error).replace("Object contains unknown field", "unknown setting").replace("$.", "")
        raise UsageError(f"{file}: {problem}") from error
    feeds = {name: feed for name, feed in msgspec.structs.asdict(pipeline).items() if feed}
    if not feeds:
        raise UsageError(f"{file} needs a section for a game: {' or '.join(f'[{name}]' for name in GAMES)}")

    def resolved(given: str) -> str:
        is_absolute = os.path.isabs(given) or re.match(r"~|\w+:/", given)
        return given if is_absolute else str(file.parent / given)

    for feed in feeds.values():
        feed.landing = [resolved(folder) for folder in feed.landing]
        if feed.validity_suite:
            feed.validity_suite = resolved(feed.validity_suite)
        if feed.shift_suite:
            feed.shift_suite = resolved(feed.shift_suite)
    return feeds
