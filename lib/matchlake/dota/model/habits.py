"""Each team's habits: decayed counts of how often it picks a hero, bans it, or has it banned against it."""

from dataclasses import dataclass

import numpy as np

from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.meta import BANS, PICKS

KINDS = 3
# In the team's own matches.
HALF_LIVES = (6, 30)
# Of one team.
FEATURES = len(HALF_LIVES) * KINDS
# Rosters change, so habits also fade while a team does not play. In the matches of all teams.
IDLE_HALF_LIFE = 4000
# A habit is shrunk toward the base rate, as if the team had played this many more matches like an average team.
PRIOR_MATCHES = 8


@dataclass(frozen=True)
class Habits:
    # The sorted team ids.
    teams: np.ndarray
    # One row after each match of each team, sorted by team and then time: the team's index in `teams`, the match's
    # time, and the team's counts. Those are (half-lives, kinds, heroes + 1), and their last column counts matches.
    team: np.ndarray
    time: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, drafts: Drafts, heroes: np.ndarray) -> "Habits":
        time, side = np.nonzero(drafts.teams)
        teams, team = np.unique(drafts.teams[time, side], return_inverse=True)
        order = np.lexsort((time, team))
        team, time, side = team[order], time[order], side[order]
        counts = _choices(drafts[time], side, heroes)
        _accumulate(counts, team, time)
        return cls(teams, team, time, counts)

    def features(self, time: np.ndarray, teams: np.ndarray, base_rates: np.ndarray) -> np.ndarray:
        """(drafts, features, heroes): Radiant's, then Dire's, as of each draft's time.

        They are the log ratios of a team's rates to the base rates; 0 for a team with no earlier match.
        """
        draft, side, row = self._latest_rows(time, teams)
        idle_matches = (time[draft] - self.time[row]).astype(np.float32)
        idle_decay = 0.5 ** (idle_matches / IDLE_HALF_LIFE)
        decayed = self.counts[row] * idle_decay[:, None, None, None]
        counts, matches = decayed[..., :-1], decayed[..., -1:]
        usual = base_rates[draft][:, None, [PICKS, BANS, BANS]]

        features = np.zeros((len(time), 2, len(HALF_LIVES), KINDS, base_rates.shape[2]), np.float32)
        features[draft, side] = np.log((counts / usual + PRIOR_MATCHES) / (matches + PRIOR_MATCHES))
        return features.reshape(len(time), 2 * FEATURES, -1)

    def _latest_rows(self, time: np.ndarray, teams: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An as-of join: the draft and side of each team that has played before, and its latest row of `counts`."""
        draft, side = np.nonzero(np.isin(teams, self.teams))
        team = np.searchsorted(self.teams, teams[draft, side])
        row = np.searchsorted(_sort_key(self.team, self.time), _sort_key(team, time[draft])) - 1
        has_played = (row >= 0) & (self.team[row] == team)
        return draft[has_played], side[has_played], row[has_played]


def _sort_key(team: np.ndarray, time: np.ndarray) -> np.ndarray:
    """One integer that sorts by team and then by time."""
    return team * 2**32 + time


def _choices(drafts: Drafts, side: np.ndarray, heroes: np.ndarray) -> np.ndarray:
    """What each draft adds to the habits of the team on the given side."""
    is_own = drafts.side == side[:, None]
    masks = [drafts.is_pick & is_own, ~drafts.is_pick & is_own, ~drafts.is_pick & ~is_own]
    # The last column stays 1, to count the match.
    choices = np.ones((len(drafts), len(HALF_LIVES), KINDS, len(heroes) + 1), np.float16)
    for kind, mask in enumerate(masks):
        choices[:, :, kind, :-1] = drafts.multi_hot(heroes, mask)[:, None]
    return choices


def _accumulate(counts: np.ndarray, team: np.ndarray, time: np.ndarray) -> None:
    """Turn each team's rows into decayed running sums, in place."""
    decay = 0.5 ** (1 / np.array(HALF_LIVES))[:, None, None]
    # All teams advance together: every team's second match, then every team's third, and so on.
    match_number = np.arange(len(team)) - np.searchsorted(team, team)
    group_ends = np.bincount(match_number).cumsum()
    rows_by_match_number = np.split(np.argsort(match_number, kind="stable"), group_ends[:-1])
    for rows in rows_by_match_number[1:]:
        previous = rows - 1
        idle_decay = 0.5 ** ((time[rows] - time[previous]) / IDLE_HALF_LIFE)
        counts[rows] += (counts[previous] * decay * idle_decay[:, None, None, None]).astype(np.float16)
