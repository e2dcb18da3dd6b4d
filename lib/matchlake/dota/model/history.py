"""Point-in-time features: the meta and each team's habits, as they stood before any given match.

Time is counted in matches: at time n, the first n matches have been played.
"""

from dataclasses import dataclass, replace

import numpy as np

from matchlake.dota.model import meta
from matchlake.dota.model.drafts import Drafts

# A habit is a decayed count of how often a team picks a hero, bans it, or has it banned against it.
HABIT_KINDS = 3
# In the team's own matches.
HABIT_HALF_LIVES = (6, 30)
HABIT_FEATURES = len(HABIT_HALF_LIVES) * HABIT_KINDS
# Rosters change, so habits also fade while a team does not play. In the matches of all teams.
IDLE_HALF_LIFE = 4000
# A habit is shrunk toward the base rate, as if the team had played this many more matches like an average team.
HABIT_PRIOR_MATCHES = 8


@dataclass(frozen=True)
class History:
    """The running statistics that `features` looks up."""

    # The sorted hero ids.
    heroes: np.ndarray
    # One row for each checkpoint; see `meta.checkpoints`.
    meta: np.ndarray
    base_rates: np.ndarray
    # The sorted team ids.
    teams: np.ndarray
    # One row after each match of each team, sorted by team and then time: the team's index in `teams`, the match's
    # time, and the team's habits. Those are (half-lives, kinds, heroes + 1), and their last column counts matches.
    habit_team: np.ndarray
    habit_time: np.ndarray
    habits: np.ndarray

    @classmethod
    def of(cls, drafts: Drafts, heroes: np.ndarray) -> "History":
        meta_features, base_rates = meta.checkpoints(drafts, heroes)
        time, side = np.nonzero(drafts.teams)
        teams, team = np.unique(drafts.teams[time, side], return_inverse=True)
        order = np.lexsort((time, team))
        team, time, side = team[order], time[order], side[order]
        habits = _choices(drafts[time], side, heroes)
        _accumulate(habits, team, time)
        return cls(heroes, meta_features, base_rates, teams, team, time, habits)

    def latest(self, match_count: int) -> "History":
        """Only the final state, which is all that serving needs. Its time 0 is just after the last match."""
        last_of_team = np.flatnonzero(np.diff(self.habit_team, append=len(self.teams)))
        return replace(
            self,
            meta=self.meta[-1:],
            base_rates=self.base_rates[-1:],
            habit_team=self.habit_team[last_of_team],
            habit_time=self.habit_time[last_of_team] - match_count,
            habits=self.habits[last_of_team],
        )

    def features(self, time: np.ndarray, teams: np.ndarray) -> np.ndarray:
        """(drafts, features, heroes) as of each draft's time: the meta, then Radiant's habits, then Dire's."""
        checkpoint = (time // meta.CHECKPOINT_MATCHES).clip(0, len(self.meta) - 1)
        habits = self._habit_features(time, teams, checkpoint)
        return np.concatenate([self.meta[checkpoint], habits], axis=1)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The arrays under their stored names."""
        return {
            "heroes": self.heroes,
            "meta": self.meta,
            "field": self.base_rates,
            "teams": self.teams,
            "habit_team": self.habit_team,
            "habit_time": self.habit_time,
            "habits": self.habits,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "History":
        return cls(
            heroes=arrays["heroes"],
            meta=arrays["meta"],
            base_rates=arrays["field"],
            teams=arrays["teams"],
            habit_team=arrays["habit_team"],
            habit_time=arrays["habit_time"],
            habits=arrays["habits"],
        )

    def _habit_features(self, time: np.ndarray, teams: np.ndarray, checkpoint: np.ndarray) -> np.ndarray:
        """The log ratio of each team's rates to the base rates; 0 for a team with no earlier match."""
        draft, side, row = self._latest_habit_rows(time, teams)
        idle_matches = (time[draft] - self.habit_time[row]).astype(np.float32)
        idle_decay = 0.5 ** (idle_matches / IDLE_HALF_LIFE)
        habits = self.habits[row] * idle_decay[:, None, None, None]
        counts, matches = habits[..., :-1], habits[..., -1:]
        base_rates = self.base_rates[checkpoint[draft]][:, None]

        features = np.zeros((len(time), 2, len(HABIT_HALF_LIVES), HABIT_KINDS, len(self.heroes)), np.float32)
        features[draft, side] = np.log((counts / base_rates + HABIT_PRIOR_MATCHES) / (matches + HABIT_PRIOR_MATCHES))
        return features.reshape(len(time), -1, len(self.heroes))

    def _latest_habit_rows(self, time: np.ndarray, teams: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An as-of join: the draft and side of each team that has played before, and its latest row of `habits`."""
        draft, side = np.nonzero(np.isin(teams, self.teams))
        team = np.searchsorted(self.teams, teams[draft, side])
        row = np.searchsorted(_sort_key(self.habit_team, self.habit_time), _sort_key(team, time[draft])) - 1
        has_played = (row >= 0) & (self.habit_team[row] == team)
        return draft[has_played], side[has_played], row[has_played]


def _sort_key(team: np.ndarray, time: np.ndarray) -> np.ndarray:
    """One integer that sorts by team and then by time."""
    return team * 2**32 + time


def _choices(drafts: Drafts, side: np.ndarray, heroes: np.ndarray) -> np.ndarray:
    """What each draft adds to the habits of the team on the given side."""
    is_own = drafts.side == side[:, None]
    masks = [drafts.is_pick & is_own, ~drafts.is_pick & is_own, ~drafts.is_pick & ~is_own]
    # The last column stays 1, to count the match.
    choices = np.ones((len(drafts), len(HABIT_HALF_LIVES), HABIT_KINDS, len(heroes) + 1), np.float16)
    for kind, mask in enumerate(masks):
        choices[:, :, kind, :-1] = drafts.multi_hot(heroes, mask)[:, None]
    return choices


def _accumulate(habits: np.ndarray, team: np.ndarray, time: np.ndarray) -> None:
    """Turn each team's rows into decayed running sums, in place."""
    decay = 0.5 ** (1 / np.array(HABIT_HALF_LIVES))[:, None, None]
    # All teams advance together: every team's second match, then every team's third, and so on.
    match_number = np.arange(len(team)) - np.searchsorted(team, team)
    group_ends = np.bincount(match_number).cumsum()
    rows_by_match_number = np.split(np.argsort(match_number, kind="stable"), group_ends[:-1])
    for rows in rows_by_match_number[1:]:
        previous = rows - 1
        idle_decay = 0.5 ** ((time[rows] - time[previous]) / IDLE_HALF_LIFE)
        habits[rows] += (habits[previous] * decay * idle_decay[:, None, None, None]).astype(np.float16)
