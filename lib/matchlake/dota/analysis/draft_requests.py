"""What a user may ask about a live draft: as a line of JSON, or as the options of `dota suggest`."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from matchlake.dota.model.drafts import DIRE, RADIANT
from matchlake.lake.errors import UsageError

Side = Annotated[int, msgspec.Meta(ge=0, le=1)]
Id = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
# By id or by name.
Heroes = Annotated[list[Id | str], msgspec.Meta(max_length=1000)]
# The side and `is_pick` of each kind of step in `--draft`. On the command line, the user is taken to be Radiant.
STEP_KINDS = {
    "ban": (RADIANT, False),
    "pick": (RADIANT, True),
    "enemy-ban": (DIRE, False),
    "enemy-pick": (DIRE, True),
}


class Step(msgspec.Struct):
    """One pick or ban, as OpenDota writes it."""

    hero_id: Id | str
    team: Side
    is_pick: bool
    order: int | None = None
    ord: int | None = None
    # As `dota.matches` has it.
    step: int | None = None


class Request(msgspec.Struct):
    """One question: either line-ups without an order (`allies` and the rest), or a draft in order (`picks_bans`)."""

    id: Any = None
    allies: Heroes | None = None
    enemies: Heroes = []
    bans: Heroes = []
    unavailable: Heroes = []
    picks_bans: Annotated[list[Step], msgspec.Meta(max_length=64)] | None = None
    # Who chooses next, and whether that is a pick or a ban.
    team: Side | None = None
    is_pick: bool | None = None
    radiant_team_id: Id | None = None
    dire_team_id: Id | None = None


@dataclass(frozen=True)
class DraftOptions:
    """The options of `dota suggest` that describe one draft, as they were typed."""

    allies: str
    enemies: str
    bans: str
    draft: str
    ban: bool
    team: str | None
    opponent: str | None

    def check(self, has_file: bool) -> None:
        """Refuse options that contradict each other."""
        has_lineups = any([self.allies, self.enemies, self.bans])
        has_any_option = any([has_lineups, self.draft, self.ban, self.team, self.opponent])
        if (has_lineups and self.draft) or (has_file and has_any_option):
            raise UsageError(
                "give one of: --allies, --enemies and --bans; --draft; or --file, whose lines say the rest"
            )

    def request(self) -> Request:
        """The request, still without team ids."""
        if self.draft:
            return Request(picks_bans=parse_draft(self.draft), team=RADIANT, is_pick=not self.ban)
        return Request(
            allies=_comma_separated(self.allies),
            enemies=_comma_separated(self.enemies),
            bans=_comma_separated(self.bans),
            team=RADIANT,
            is_pick=not self.ban,
        )


def parse_draft(text: str) -> list[Step]:
    """Read a draft such as `ban:Axe,enemy-ban:Lina,pick:Io,enemy-pick:Sven`."""
    steps = []
    for step in _comma_separated(text):
        kind, _, hero = step.partition(":")
        kind = kind.strip().lower()
        if kind not in STEP_KINDS or not hero:
            raise UsageError(f"{step!r} is no step of a draft; write KIND:HERO, where KIND is {', '.join(STEP_KINDS)}")
        side, is_pick = STEP_KINDS[kind]
        steps.append(Step(hero, side, is_pick))
    return steps


def _comma_separated(text: str) -> list[Any]:
    return [part.strip() for part in text.split(",") if part.strip()]
