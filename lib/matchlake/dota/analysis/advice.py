"""Answers for a live draft: nearest heroes, and which hero is likely to be chosen next."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec
import numpy as np

from matchlake.dota.heroes import Names, Roster
from matchlake.dota.model import drafts
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import NO_ENTRY, TEAM_SIZE, Drafts, Questions
from matchlake.lake.errors import UsageError

log = logging.getLogger(__name__)
Side = Annotated[int, msgspec.Meta(ge=0, le=1)]
Id = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Heroes = Annotated[list[Id | str], msgspec.Meta(max_length=1000)]


class Entry(msgspec.Struct):
    hero_id: Id | str
    team: Side
    is_pick: bool
    order: int | None = None
    ord: int | None = None


class Request(msgspec.Struct):
    """Either a team (`allies` and the rest), or a draft in order with who chooses what next."""

    id: Any = None
    allies: Heroes | None = None
    enemies: Heroes = []
    bans: Heroes = []
    unavailable: Heroes = []
    picks_bans: Annotated[list[Entry], msgspec.Meta(max_length=64)] | None = None
    team: Side | None = None
    is_pick: bool | None = None
    radiant_team_id: Id | None = None
    dire_team_id: Id | None = None


@dataclass(frozen=True)
class Adviser:
    model: DraftModel
    roster: Roster
    # Heroes that were asked about, but added after training.
    new_heroes: set[int] = field(default_factory=set)

    def hero(self, typed: int | str) -> int:
        hero = typed if isinstance(typed, int) else self.roster.names.find(typed)
        if hero not in self.model.heroes and hero not in self.new_heroes:
            self.new_heroes.add(hero)
            log.warning(
                "%s is new to this model: it counts as taken, but nothing else is known of it", self.roster.names[hero]
            )
        return hero

    def similar(self, typed: str, top: int) -> tuple[int, list[dict[str, Any]]]:
        hero = self.roster.names.find(typed)
        if hero not in self.model.heroes:
            raise UsageError(f"{self.roster.names[hero]} is new to this model; train on matches that have it")
        return hero, self._best(self.model.similarities()[np.searchsorted(self.model.heroes, hero)], "similarity", top)

    def suggest(self, request: Request, top: int, role: str | None = None) -> list[dict[str, Any]]:
        """The likeliest choices. A role narrows the list, but leaves each probability as it was."""
        logits = self.model.logits(self._question(request))[0, -1].astype(float)
        if np.isinf(logits).all():
            return []
        chances = np.exp(logits - logits.max())
        is_listed = np.isfinite(logits) & (
            np.isin(self.model.heroes, list(self.roster.with_role(role))) if role else True
        )
        return self._best(np.where(is_listed, chances / chances.sum(), -np.inf), "probability", top)

    def answer_lines(
        self, lines: Sequence[bytes], top: int, role: str | None
    ) -> Iterator[tuple[Any, list[dict[str, Any]]]]:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    request = msgspec.json.decode(line, type=Request, strict=False)
                    yield request.id, self.suggest(request, top, role)
            except (msgspec.MsgspecError, UsageError, UnicodeError, RecursionError) as error:
                raise UsageError(f"line {number}: {error}") from error

    def _best(self, scores: np.ndarray, name: str, top: int) -> list[dict[str, Any]]:
        best = [index for index in np.argsort(-scores, kind="stable")[:top] if np.isfinite(scores[index])]
        return [
            {
                "hero_id": hero,
                "name": self.roster.names[hero],
                "roles": self.roster.roles.get(hero, []),
                name: float(scores[index]),
            }
            for index, hero in zip(best, self.model.heroes[best].tolist(), strict=True)
        ]

    def _question(self, request: Request) -> Questions:
        if (request.allies is None) == (request.picks_bans is None):
            raise UsageError("give either allies or picks_bans")
        question = self._in_order(request) if request.allies is None else self._unordered(request)
        heroes, times = np.unique(question.hero[question.hero != NO_ENTRY], return_counts=True)
        if (times > 1).any():
            raise UsageError(f"{self.roster.names[heroes[times > 1][0]]} is given twice; a draft has each hero once")
        own, enemy = question.relations[0, -1, [drafts.ALLY, drafts.ENEMY]].sum(axis=1)
        if own + (question.task[0, -1] != drafts.BAN) > TEAM_SIZE or enemy > TEAM_SIZE:
            raise UsageError(f"a team has {TEAM_SIZE} heroes, so there is no room for this pick")
        return question

    def _unordered(self, request: Request) -> Questions:
        allies, enemies, bans, unavailable = (
            [self.hero(typed) for typed in heroes or []]
            for heroes in (request.allies, request.enemies, request.bans, request.unavailable)
        )
        unavailable = [hero for hero in dict.fromkeys(unavailable) if hero not in allies + enemies + bans]
        teams = request.radiant_team_id or 0, request.dire_team_id or 0
        teams = teams[::-1] if request.team else teams
        # With the enemy's picks known this is a draft's next step; without, four allies are a team to complete.
        if len(allies) == TEAM_SIZE - 1 and len(enemies) < TEAM_SIZE - 1 and request.is_pick is not False:
            return drafts.unordered(
                drafts.COMPLETE, {drafts.ALLY: allies, drafts.UNAVAILABLE: enemies + bans + unavailable}, teams
            )
        known = {drafts.ALLY: allies, drafts.ENEMY: enemies, drafts.SOME_BAN: bans + unavailable}
        return drafts.unordered(drafts.BAN if request.is_pick is False else drafts.PICK, known, teams)

    def _in_order(self, request: Request) -> Questions:
        if request.team is None or request.is_pick is None:
            raise UsageError("picks_bans needs team (0 or 1) and is_pick, for the choice that comes next")
        entries = sorted(request.picks_bans or [], key=lambda entry: entry.order or entry.ord or 0)
        steps = [(self.hero(entry.hero_id), entry.team, entry.is_pick) for entry in entries] + [
            (NO_ENTRY, request.team, request.is_pick)
        ]
        hero, side, is_pick = (np.array([values]) for values in zip(*steps, strict=True))
        teams, unknown = np.array([[request.radiant_team_id or 0, request.dire_team_id or 0]]), np.zeros(1)
        each = drafts.next_choices(Drafts(unknown, unknown, unknown, teams, hero, side, is_pick))
        return replace(each, **{name: getattr(each, name)[:, -1:] for name in ("relations", "task", "side", "answer")})

    def team(self, typed: str | None, teams: Names) -> int | None:
        team = teams.find(typed) if typed else None
        if team and team not in self.model.history.teams:
            log.warning("The model has seen no match of %s, so its habits are left out", teams[team])
        return team


def parse_draft(text: str) -> list[Entry]:
    """`ban:Axe,enemy-ban:Lina,pick:Io,enemy-pick:Sven`, from the asker's side, which is side 0."""
    kinds = {"ban": (0, False), "pick": (0, True), "enemy-ban": (1, False), "enemy-pick": (1, True)}
    entries = []
    for step in listed(text):
        kind, _, hero = step.partition(":")
        if kind.strip().lower() not in kinds or not hero:
            raise UsageError(f"{step!r} is no step of a draft; write KIND:HERO, where KIND is {', '.join(kinds)}")
        entries.append(Entry(hero, *kinds[kind.strip().lower()]))
    return entries


def listed(text: str) -> list[Any]:
    return [name.strip() for name in text.split(",") if name.strip()]
