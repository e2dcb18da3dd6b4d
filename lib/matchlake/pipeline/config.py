"""The pipeline file. docs/operations.md describes each setting."""

import os
import re
from datetime import date
from typing import Annotated, Literal

import msgspec

from matchlake.dota.ingest.opendota import PUBLIC_URL
from matchlake.intake.sources import one_file
from matchlake.lake.errors import UsageError

Count = Annotated[int, msgspec.Meta(ge=1)]


class Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Retrain(Section, kw_only=True):
    on_shift: bool = False
    max_age_days: Annotated[float, msgspec.Meta(ge=0)] | None = None
    new_labelled: Count | None = None
    min_test_games: Count = 50
    also_datasets: list[str] = []
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 100)] = 0


class HearthstoneRetrain(Retrain, kw_only=True):
    recipe: Literal["default", "fast", "paper"] = "default"
    max_rows: Annotated[int, msgspec.Meta(ge=200)] | None = None


class DotaRetrain(Retrain, kw_only=True):
    recipe: Literal["default", "blog"] = "default"


class Fetch(Section, kw_only=True):
    patches: list[str] = []
    since: date | None = None
    until: date | None = None
    leagues: list[int] = []
    teams: list[int] = []
    route: Literal["explorer", "matches"] = "explorer"
    api_url: str = PUBLIC_URL


class Feed(Section, kw_only=True):
    dataset: str
    landing: list[str] = []
    validity_suite: str | None = None
    shift_suite: str | None = None
    fail_on_shift: bool = False


class Hearthstone(Feed, kw_only=True):
    renumber: bool = False
    retrain: HearthstoneRetrain | None = None


class Dota(Feed, kw_only=True):
    fetch: Fetch | None = None
    retrain: DotaRetrain | None = None


class Pipeline(Section, kw_only=True):
    hearthstone: Hearthstone | None = None
    dota: Dota | None = None


def load(path: str) -> Pipeline:
    """Relative paths are taken from the file's folder, since a scheduler's own is anyone's guess."""
    file = one_file(path).location
    try:
        pipeline = msgspec.toml.decode(file.read().decode("utf-8-sig"), type=Pipeline)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise UsageError(
            f"{file}: {str(error).replace('Object contains unknown field', 'unknown setting').replace('$.', '')}"
        ) from error
    feeds = [feed for feed in (pipeline.hearthstone, pipeline.dota) if feed]
    if not feeds:
        raise UsageError(f"{file} has neither a [hearthstone] nor a [dota] section")

    def resolved(given: str) -> str:
        return given if os.path.isabs(given) or re.match(r"~|\w+:/", given) else str(file.parent / given)

    for feed in feeds:
        feed.landing = [resolved(folder) for folder in feed.landing]
        feed.validity_suite, feed.shift_suite = (
            suite and resolved(suite) for suite in (feed.validity_suite, feed.shift_suite)
        )
    return pipeline
