"""Heroes, nicknames, patches and teams, which come in the same files as matches. They reach the driver in a tally."""

import contextlib
import re
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from matchlake.dota.heroes import INTERNAL_PREFIX
from matchlake.dota.ingest.spellings import Row
from matchlake.dota.names import normalised
from matchlake.dota.patches import PATCH, patch_name
from matchlake.dota.tables import HEROES, OWN_NICKNAMES, PATCHES, TEAMS
from matchlake.intake.tally import Tally
from matchlake.lake.lake import Lake
from matchlake.lake.tables.schema import Table

# Heroes are released with ids a little above the highest so far, and lists of them are soon out of date.
MAX_NEW_HERO_IDS = 20
Id = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
TeamId = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Hero(msgspec.Struct):
    id: Id
    localized_name: str
    name: str | None = None
    # A CSV has them in one cell.
    roles: list[str] | str | None = None
    primary_attr: str | None = None
    attack_type: str | None = None


class Nickname(msgspec.Struct):
    nickname: str
    hero: Id | str


class Patch(msgspec.Struct):
    id: Id
    name: str | float
    date: datetime


class Team(msgspec.Struct):
    team_id: TeamId
    name: str | None
    tag: str | None = None


def take_references(item: dict[str, Any], tally: Tally) -> bool:
    """Add the hero, patch or teams that the item describes to the tally. False if it must also be read as a match.

    A malformed one raises `msgspec.ValidationError`.
    """
    if "match_id" not in item and "picks_bans" not in item:
        for key, take in TAKERS.items():
            if key in item:
                take(item, tally)
                return True
    with contextlib.suppress(msgspec.ValidationError):  # The parser will say what is wrong with the match.
        _take_teams_of_match(item, tally)
    return False


def current(lake: Lake, tally: Tally, table: Table) -> dict[Any, Row]:
    """The table's rows by key, after the batch."""
    return _updated(_stored(lake, table), tally, table)


def changes(lake: Lake, tally: Tally, table: Table) -> list[Row]:
    """The rows that the batch adds or alters."""
    if not any(name == table.name for name, _ in tally.references):
        return []
    stored = _stored(lake, table)
    return [row for key, row in _updated(stored, tally, table).items() if row != stored.get(key)]


def possible_hero_ids(lake: Lake, tally: Tally) -> frozenset[int]:
    """Those that are listed, and those that a new hero may have. Without a list there are none to go by."""
    heroes = current(lake, tally, HEROES).keys()
    new_ids = range(max(heroes) + 1, max(heroes) + 1 + MAX_NEW_HERO_IDS) if heroes else ()
    return frozenset([*heroes, *new_ids])


def hero_ids_by_name(lake: Lake, tally: Tally) -> dict[str, int]:
    """By each `normalised` name: the one that players use, and the game's own with or without its prefix."""
    heroes = current(lake, tally, HEROES)
    ids: dict[str, int] = {}
    for hero_id, hero in heroes.items():
        if name := hero["internal_name"]:
            ids |= {normalised(name): hero_id, normalised(name.removeprefix(INTERNAL_PREFIX)): hero_id}
    return ids | {normalised(hero["name"]): hero_id for hero_id, hero in heroes.items() if hero["name"]}


def _updated(stored: dict[Any, Row], tally: Tally, table: Table) -> dict[Any, Row]:
    """A newer value replaces an older one, but a gap does not."""
    rows = dict(stored)
    for (name, key), given in tally.references.items():
        if name == table.name:
            values = {column: given[column] for column in table.columns if given.get(column) is not None}
            rows[key] = rows.get(key, dict.fromkeys(table.columns)) | values
    return rows


def _stored(lake: Lake, table: Table) -> dict[Any, Row]:
    return {row[table.key[0]]: row for row in lake.read_records(table)}


def _take_hero(item: dict[str, Any], tally: Tally) -> None:
    hero = msgspec.convert({"id": item.get("hero_id")} | item, Hero, strict=False)
    if hero.name and hero.name.startswith("item_"):  # Steam lists items in the same shape.
        return
    if isinstance(hero.roles, str):
        hero.roles = re.findall(r"\w+", hero.roles)
    if hero.roles:
        hero.roles = [role.strip().capitalize() for role in hero.roles]
    row = msgspec.structs.asdict(hero) | {"hero_id": hero.id, "name": hero.localized_name, "internal_name": hero.name}
    tally.references[HEROES.name, hero.id] = row


def _take_nickname(item: dict[str, Any], tally: Tally) -> None:
    given = msgspec.convert({"hero": item.get("hero_id", item.get("hero_name"))} | item, Nickname, strict=False)
    nickname = normalised(given.nickname)
    if not nickname or nickname.isdecimal():
        raise msgspec.ValidationError("a nickname needs a letter")
    tally.references[OWN_NICKNAMES.name, nickname] = {"nickname": nickname, "hero": str(given.hero)}


def _take_patch(item: dict[str, Any], tally: Tally) -> None:
    is_day = isinstance(item["date"], str) and len(item["date"]) == len("2025-01-31")
    patch = msgspec.convert(item | {"date": f"{item['date']}T00:00:00"} if is_day else item, Patch, strict=False)
    if not PATCH.fullmatch(patch_name(patch.name)):
        raise msgspec.ValidationError(f"{str(patch.name)[:20]!r} is not a version such as 7.35")
    released = patch.date.replace(tzinfo=patch.date.tzinfo or UTC)
    row = {"patch_id": patch.id, "name": patch_name(patch.name), "start_time": int(released.timestamp())}
    tally.references[PATCHES.name, patch.id] = row


def _take_team(item: dict[str, Any], tally: Tally) -> None:
    team = msgspec.convert(item, Team, strict=False)
    tally.references[TEAMS.name, team.team_id] = msgspec.structs.asdict(team)


def _take_teams_of_match(match: dict[str, Any], tally: Tally) -> None:
    for side in ("radiant", "dire"):
        team_id = match.get(f"{side}_team_id")
        name = match.get(f"{side}_name")
        if team_id and name:
            _take_team({"team_id": team_id, "name": name}, tally)


# By the key that tells each kind of record. The first that an item has decides.
TAKERS = {"localized_name": _take_hero, "date": _take_patch, "team_id": _take_team, "nickname": _take_nickname}
