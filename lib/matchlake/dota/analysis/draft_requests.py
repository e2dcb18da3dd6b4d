"""What a user may ask about a live draft: as a line of JSON, or as the options of `dota suggest`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec

from matchlake.dota.model.drafts import DIRE, RADIANT, TEAM_SIZE
from matchlake.dota.names import Names
from matchlake.dota.ranks import MIDDLE_STARS, TIERS, rank_tier
from matchlake.lake.errors import UsageError

Side = Annotated[int, msgspec.Meta(ge=0, le=1)]
Id = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
RankTier = Annotated[int, msgspec.Meta(ge=TIERS[0], le=TIERS[-1])]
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


class Board(NamedTuple):
    allies: list[int]
    enemies: list[int]
    bans: list[int]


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
    avg_rank_tier: RankTier | None = None

    def board(self, hero_id: Callable[[int | str], int], names: Names) -> Board:
        """What is taken, as the side that chooses sees it. An impossible question is refused."""
        if (self.allies is None) == (self.picks_bans is None):
            raise UsageError("give either allies or picks_bans")
        given = [self.allies or [], self.enemies, self.bans]
        if self.picks_bans is not None:
            if self.team is None or self.is_pick is None:
                raise UsageError("picks_bans needs team (0 or 1) and is_pick, for the choice that comes next")
            given = [[], [], []]
            for step in self.picks_bans:
                given[int(step.team != self.team) if step.is_pick else 2].append(step.hero_id)
        allies, enemies, bans = ([hero_id(hero) for hero in heroes] for heroes in given)
        require_each_once(allies + enemies + bans, names)
        # Unlike the other lists, this one may repeat heroes.
        unavailable = dict.fromkeys(hero_id(hero) for hero in self.unavailable)
        bans += [hero for hero in unavailable if hero not in allies + enemies + bans]
        if max(len(allies) + (self.is_pick is not False), len(enemies)) > TEAM_SIZE:
            raise UsageError(f"a team has {TEAM_SIZE} heroes, so there is no room for this pick")
        return Board(allies, enemies, bans)


class Matchup(msgspec.Struct):
    """Two line-ups, whole or partial."""

    radiant: Heroes
    dire: Heroes
    id: Any = None
    radiant_team_id: Id | None = None
    dire_team_id: Id | None = None
    avg_rank_tier: RankTier | None = None


@dataclass(frozen=True)
class DraftOptions:
    """The options of `dota suggest` that describe one draft, as they were typed."""

    allies: list[str] | None
    enemies: list[str] | None
    bans: list[str] | None
    draft: list[str] | None
    ban: bool
    team: str | None
    opponent: str | None
    rank: str | None

    def check(self, has_file: bool) -> None:
        """Refuse options that contradict each other."""
        has_lineups = any(map(comma_separated, [self.allies, self.enemies, self.bans]))
        has_draft = bool(comma_separated(self.draft))
        has_any_option = any([has_lineups, has_draft, self.ban, self.team, self.opponent, self.rank])
        if (has_lineups and has_draft) or (has_file and has_any_option):
            raise UsageError(
                "give one of: --allies, --enemies and --bans; --draft; or --file, whose lines say the rest"
            )

    def request(self, teams: Names) -> Request:
        request = Request(team=RADIANT, is_pick=not self.ban, avg_rank_tier=tier_of(self.rank))
        request.radiant_team_id, request.dire_team_id = team_ids(teams, self.team, self.opponent)
        if self.draft and comma_separated(self.draft):
            request.picks_bans = parse_draft(",".join(self.draft))
        else:
            request.allies, request.enemies, request.bans = map(comma_separated, (self.allies, self.enemies, self.bans))
        return request


def tier_of(rank: str | None) -> int | None:
    return rank_tier(rank, MIDDLE_STARS) if rank else None


def team_ids(teams: Names, *texts: str | None) -> list[int | None]:
    return [teams.find(text) if text else None for text in texts]


def require_each_once(heroes: list[int], names: Names) -> None:
    for hero, count in Counter(heroes).most_common(1):
        if count > 1:
            raise UsageError(f"{names[hero]} is given twice; a match has each hero once")


def parse_draft(text: str) -> list[Step]:
    """Read a draft such as `ban:Axe,enemy-ban:Lina,pick:Io,enemy-pick:Sven`."""
    steps = []
    for step in comma_separated([text]):
        kind, _, hero = step.partition(":")
        kind = kind.strip().lower()
        if kind not in STEP_KINDS or not hero:
            raise UsageError(f"{step!r} is no step of a draft; write KIND:HERO, where KIND is {', '.join(STEP_KINDS)}")
        side, is_pick = STEP_KINDS[kind]
        steps.append(Step(hero, side, is_pick))
    return steps


def comma_separated(texts: list[str] | None) -> list[Any]:
    """From an option that may be given more than once."""
    return [part.strip() for text in texts or [] for part in text.split(",") if part.strip()]
