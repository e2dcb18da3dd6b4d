"""Asking a win model: the chance for two line-ups, what each hero adds to it, and which pick would add most."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from matchlake.dota.analysis.advice import Ranking, ranking_of
from matchlake.dota.analysis.draft_requests import Matchup, Request, require_each_once
from matchlake.dota.analysis.recency import AsOf
from matchlake.dota.heroes import Roster
from matchlake.dota.model import hero_form
from matchlake.dota.model.drafts import DIRE, TEAM_SIZE, Drafts
from matchlake.dota.model.ratings import Ratings
from matchlake.dota.model.skill import Skill, is_shown
from matchlake.dota.model.win_model import HeroEffects, LeaguePart, PublicPart, chance
from matchlake.lake.errors import UsageError

log = logging.getLogger(__name__)
Level = Literal["public", "league"]
SHARE_MATCHES = 1000


@dataclass
class Oddsmaker:
    """Gives chances for one level of play."""

    level: Level
    roster: Roster
    effects: HeroEffects
    as_of: AsOf
    skill_of_heroes: Skill | None
    # Why heroes count for nothing, if that is not for want of skill.
    lapse: str | None = None
    # Whether the lake has newer public matches than the model.
    is_behind: bool = False
    # For league matches. The ratings are worked out only if a question names teams.
    league: LeaguePart | None = None
    read_results: Callable[[], Drafts] = Drafts.empty
    # What the questions so far have had.
    has_used_teams: bool = False
    ignored: set[str] = field(default_factory=set)
    new_heroes: set[int] = field(default_factory=set)

    @classmethod
    def for_public(
        cls, roster: Roster, public: PublicPart, effects: HeroEffects, lapse: str | None, is_behind: bool = False
    ) -> "Oddsmaker":
        as_of = AsOf.of(public.match_id, public.patch, public.start_time)
        return cls("public", roster, effects.even() if lapse else effects, as_of, public.skill, lapse, is_behind)

    @classmethod
    def for_league(
        cls, roster: Roster, league: LeaguePart, drafts: Drafts, read_results: Callable[[], Drafts]
    ) -> "Oddsmaker":
        heroes, latest = drafts.hero_ids(), drafts[-SHARE_MATCHES:]
        picks = latest.multi_hot(heroes, latest.is_pick).sum(axis=0)
        effects = HeroEffects.of_each_alone(heroes, picks / picks.sum(), league.form * hero_form.now(drafts, heroes))
        as_of = AsOf.of_drafts(drafts)
        return cls("league", roster, effects, as_of, league.skill_of_heroes, league=league, read_results=read_results)

    @cached_property
    def ratings(self) -> Ratings:
        ratings = Ratings()
        ratings.play(self.read_results())
        return ratings

    def radiant_wins(self, matchup: Matchup) -> float:
        radiant, dire = self._lineups(matchup)
        return float(self._chances(self._multi_hot(radiant), self._multi_hot(dire), matchup)[0])

    def contributions(self, matchup: Matchup) -> list[dict[str, Any]]:
        """What each hero adds to its own team's chance, over an average hero in its place."""
        radiant, dire = self._lineups(matchup)
        with_all, rows = self.radiant_wins(matchup), []
        for side, sign, lineup in (("radiant", 1, radiant), ("dire", -1, dire)):
            for hero in lineup:
                without = [self._multi_hot([other for other in team if other != hero]) for team in (radiant, dire)]
                adds = sign * (with_all - float(self._chances(without[0], without[1], matchup)[0]))
                rows.append({"side": side, "hero_id": hero, "name": self.roster.names[hero], "adds": adds + 0.0})
        return rows

    def suggest(self, request: Request, top: int, role: str | None = None) -> Ranking:
        """The free heroes by the chance that each would add: as our pick, or for a ban, as the enemy's."""
        allies, enemies, bans = request.board(self._hero_id, self.roster.names)
        is_ban = request.is_pick is False
        takers, others = (enemies, allies) if is_ban else (allies, enemies)
        if len(takers) == TEAM_SIZE:
            raise UsageError(f"the enemy has its {TEAM_SIZE} heroes, so a ban changes nothing")
        heroes = self.effects.heroes
        # The first row has no further hero.
        of_takers = self._multi_hot(takers) + np.eye(len(heroes) + 1, len(heroes), -1)
        of_others = self._multi_hot(others).repeat(len(of_takers), axis=0)
        if (request.team == DIRE) == is_ban:
            now, *with_each = self._chances(of_takers, of_others, request)
        else:
            now, *with_each = 1 - self._chances(of_others, of_takers, request)
        adds = np.where(np.isin(heroes, allies + enemies + bans), -np.inf, np.array(with_each) - now)
        if not self.knows_heroes:
            return []
        return ranking_of(self.roster, heroes, {"adds": adds, "win_probability": np.array(with_each)}, top, role)

    @property
    def knows_heroes(self) -> bool:
        return is_shown(self.skill_of_heroes) and not self.lapse

    @property
    def skill(self) -> Skill | None:
        """That which fits the questions so far."""
        return self.league.skill_with_teams if self.league and self.has_used_teams else self.skill_of_heroes

    def describe_skill(self) -> list[str]:
        """For the questions so far."""
        measured = f"{self.skill_of_heroes or 'too few matches to measure'}"
        if self.lapse:
            lines = [f"Heroes count for nothing here, since {self.lapse}."]
        elif self.knows_heroes:
            lines = [f"Skill on {self.level} matches, from heroes alone: {measured}."]
        else:
            lines = [f"Heroes count for nothing: on {self.level} matches, they show no skill beyond luck ({measured})."]
        if self.has_used_teams and self.league and self.league.strength:
            lines.append(f"With team ratings: {self.league.skill_with_teams}.")
        elif self.has_used_teams:
            cause = "ratings have shown no skill" if self.league else "these chances are for public matches"
            lines.append(f"The teams count for nothing, since {cause}.")
        return lines + sorted(self.ignored)

    def describe_data(self) -> str:
        newer = " The lake has newer public matches, which `dota update` takes in." if self.is_behind else ""
        return f"The data goes up to {self.as_of}.{newer}"

    def _chances(self, radiant: np.ndarray, dire: np.ndarray, asked: Matchup | Request) -> np.ndarray:
        logits = self.effects.logits(radiant, dire, np.array([asked.avg_rank_tier or np.nan]))
        edges = None
        if asked.avg_rank_tier and self.league:
            self.ignored.add("The rank counts for nothing, since these chances are for league matches.")
        if bool(asked.radiant_team_id) != bool(asked.dire_team_id):
            self.ignored.add("A team counts for nothing unless its opponent is named too.")
        if asked.radiant_team_id and asked.dire_team_id:
            self.has_used_teams = True
            if asked.radiant_team_id == asked.dire_team_id:
                raise UsageError("both sides are the same team")
            edges = np.array(self.ratings.edges(asked.radiant_team_id, asked.dire_team_id))
        return chance(logits + self.league.base_logit(edges) if self.league else logits)

    def _lineups(self, matchup: Matchup) -> tuple[list[int], list[int]]:
        radiant, dire = ([self._hero_id(hero) for hero in lineup] for lineup in (matchup.radiant, matchup.dire))
        require_each_once(radiant + dire, self.roster.names)
        if max(len(radiant), len(dire)) > TEAM_SIZE:
            raise UsageError(f"a team has at most {TEAM_SIZE} heroes")
        return radiant, dire

    def _hero_id(self, id_or_name: int | str) -> int:
        hero = self.roster.hero_id(id_or_name)
        if hero not in self.effects.heroes and hero not in self.new_heroes:
            self.new_heroes.add(hero)
            log.warning("%s is in no known match, so it counts as an average hero", self.roster.names[hero])
        return hero

    def _multi_hot(self, lineup: list[int]) -> np.ndarray:
        return (self.effects.heroes == np.array(lineup, int)[:, None]).sum(axis=0, keepdims=True, dtype=float)
