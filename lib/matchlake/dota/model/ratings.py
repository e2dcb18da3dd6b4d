"""Team ratings, in the manner of Glicko: each is a mean and a variance, and the variance grows while a team rests."""

import math
from dataclasses import dataclass, field

import numpy as np

from matchlake.dota.model.drafts import UNKNOWN_TEAM, Drafts
from matchlake.dota.patches import SECONDS_A_DAY

# Strengths are in log odds.
NEW_TEAM_VARIANCE = 0.5
VARIANCE_A_DAY = 0.002
VARIANCE_A_MATCH = 0.002
# A quick win says more than a long one: a result counts by (this over the match's length) to this power.
USUAL_SECONDS = 2300
MARGIN_POWER = 1.5
MARGIN_LIMITS = (0.4, 2.0)
# Teams that play often are stronger than their results alone show. In the rated matches of all teams.
EXPERIENCE_HALF_LIFE = 2000
ELO_POINTS = 400 / math.log(10)
NEW_TEAM_RATING = 1500


@dataclass(slots=True)
class Team:
    strength: float = 0.0
    variance: float = NEW_TEAM_VARIANCE
    experience: float = 0.0
    # As of which day, and how many rated matches of all teams.
    day: float = 0.0
    time: int = 0

    @property
    def rating(self) -> float:
        return NEW_TEAM_RATING + ELO_POINTS * self.strength


@dataclass
class Ratings:
    """The teams as they stand after some matches."""

    teams: dict[int, Team] = field(default_factory=dict)
    day: float = 0.0
    time: int = 0
    # A row of `dota.team_ratings` for each team in each match.
    rows: list[tuple[int, int, float, float, float, int | None]] = field(default_factory=list)

    def edges(self, radiant_id: int, dire_id: int) -> tuple[float, float]:
        """How far Radiant is ahead in strength, allowing for doubt, and in experience."""
        return _edges(self._now(radiant_id), self._now(dire_id))

    def play(self, matches: Drafts) -> np.ndarray:
        """Take in these matches, in order. Gives (matches, 2): the edges before each, or 0 if a team is unknown."""
        edges = np.zeros((len(matches), 2))
        rows = np.flatnonzero(has_teams(matches))
        margins = np.nan_to_num((USUAL_SECONDS / matches.duration.clip(1)) ** MARGIN_POWER, nan=1).clip(*MARGIN_LIMITS)
        columns = (matches.match_id, matches.teams, matches.radiant_win, matches.start_time, margins)
        for row, *match in zip(rows, *(column[rows].tolist() for column in columns), strict=True):
            edges[row] = self._play(*match)
        return edges

    def _play(self, match_id: int, ids: list[int], won: float, start: float, margin: float) -> tuple[float, float]:
        start_time = None if math.isnan(start) else int(start)
        if start_time is not None:
            self.day = start_time / SECONDS_A_DAY
        radiant, dire = self._now(ids[0]), self._now(ids[1])
        edges = _edges(radiant, dire)
        if math.isnan(won):
            return edges
        expected = 1 / (1 + math.exp(-edges[0]))
        information = expected * (1 - expected)
        damping = 1 + information * (radiant.variance + dire.variance)
        for team_id, team, surprise in ((ids[0], radiant, won - expected), (ids[1], dire, expected - won)):
            before = team.rating
            team.strength += team.variance * surprise * margin / damping
            team.variance *= 1 - team.variance * information / damping
            team.experience += 1
            self.teams[team_id] = team
            self.rows.append((team_id, match_id, team.rating, before, ELO_POINTS * team.variance**0.5, start_time))
        self.time += 1
        return edges

    def _now(self, team_id: int) -> Team:
        """A copy of the team, aged to the present."""
        team = self.teams.get(team_id) or Team()
        variance = team.variance + VARIANCE_A_MATCH + VARIANCE_A_DAY * max(self.day - team.day, 0)
        experience = team.experience * 0.5 ** ((self.time - team.time) / EXPERIENCE_HALF_LIFE)
        return Team(team.strength, min(variance, NEW_TEAM_VARIANCE), experience, self.day, self.time)


def has_teams(matches: Drafts) -> np.ndarray:
    return (matches.teams != UNKNOWN_TEAM).all(axis=1) & (matches.teams[:, 0] != matches.teams[:, 1])


def _edges(radiant: Team, dire: Team) -> tuple[float, float]:
    doubt = math.sqrt(1 + math.pi / 8 * (radiant.variance + dire.variance))
    return (radiant.strength - dire.strength) / doubt, math.log1p(radiant.experience) - math.log1p(dire.experience)
