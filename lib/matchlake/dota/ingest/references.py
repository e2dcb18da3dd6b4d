"""Heroes, patches and teams, which come in the same files as matches. They reach the driver in the task's tally."""

import contextlib
from datetime import datetime
from typing import Annotated, Any

import msgspec

from matchlake.dota.tables import HEROES, PATCHES, TEAMS
from matchlake.intake.tally import Tally

Id = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
TeamId = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
LISTING_NOTE = "a match listing has no drafts, so only its teams were read; `matchlake dota fetch` gets the drafts"


class Hero(msgspec.Struct):
    id: Id
    localized_name: str
    roles: list[str] | None = None
    primary_attr: str | None = None
    attack_type: str | None = None


class Patch(msgspec.Struct):
    id: Id
    name: str
    date: datetime


class Team(msgspec.Struct):
    team_id: TeamId
    name: str | None
    tag: str | None = None


def take_references(item: dict[str, Any], tally: Tally) -> bool:
    """Add the hero, patch or teams that the item describes to the tally. False if it must also be read as a match."""
    # A malformed one goes on as a match, and is quarantined as such.
    with contextlib.suppress(msgspec.ValidationError):
        if "localized_name" in item:
            _take_hero(item, tally)
            return True
        if "date" in item and "match_id" not in item:
            _take_patch(item, tally)
            return True
        if "team_id" in item and "match_id" not in item:
            _take_team(item, tally)
            return True
        _take_teams_of_match(item, tally)
    # A /proMatches page lists matches and names their teams, but never has a draft.
    is_listing = "league_name" in item and "picks_bans" not in item
    if is_listing and LISTING_NOTE not in tally.notes:
        tally.notes.append(LISTING_NOTE)
    return is_listing


def _take_hero(item: dict[str, Any], tally: Tally) -> None:
    hero = msgspec.convert(item, Hero, strict=False)
    if hero.roles:
        hero.roles = [role.strip().capitalize() for role in hero.roles]
    row = msgspec.structs.asdict(hero) | {"hero_id": hero.id, "name": hero.localized_name}
    tally.references[HEROES.name, hero.id] = row


def _take_patch(item: dict[str, Any], tally: Tally) -> None:
    patch = msgspec.convert(item, Patch, strict=False)
    row = {"patch_id": patch.id, "name": patch.name, "start_time": int(patch.date.timestamp())}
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
