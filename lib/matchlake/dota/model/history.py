"""What was known before each match: the recent meta, and each team's habits."""

from dataclasses import dataclass

import numpy as np

from matchlake.dota.model.drafts import NO_ENTRY, Drafts

# In matches of the whole field.
META_HALF_LIVES = (60, 300, 1500)
# The meta is recorded once in this many matches.
STRIDE = 10
PHASES = 3
# In the team's own matches; and, since rosters change, in the field's matches since it last played.
HABIT_HALF_LIVES = (6, 30)
IDLE_HALF_LIFE = 4000
# A habit is drawn toward the field's rate by this many matches.
HABIT_PRIOR = 8
HABIT_KINDS = 3


@dataclass(frozen=True)
class History:
    heroes: np.ndarray
    # (moments, features, heroes). Moment n has seen the first n * STRIDE matches, and the last has seen all.
    meta: np.ndarray
    # (moments, kinds, heroes): how often one team picks a hero, bans it, or has it banned against it.
    field: np.ndarray
    teams: np.ndarray
    # One entry after each match of each team, sorted by team and then time: its team's index, its match, and decayed
    # counts of shape (half-lives, kinds, heroes + 1), of which the last column counts matches.
    habit_team: np.ndarray
    habit_time: np.ndarray
    habits: np.ndarray

    @classmethod
    def of(cls, drafts: Drafts, heroes: np.ndarray) -> "History":
        meta, field = _meta(drafts, heroes)
        time, side = np.nonzero(drafts.teams)
        teams, team = np.unique(drafts.teams[time, side], return_inverse=True)
        order = np.lexsort((time, team))
        team, time, side = team[order], time[order], side[order]
        played = drafts[time]
        is_own = played.side == side[:, None]
        kinds = played.is_pick & is_own, ~played.is_pick & is_own, ~played.is_pick & ~is_own
        habits = np.ones((len(time), len(HABIT_HALF_LIVES), HABIT_KINDS, len(heroes) + 1), np.float16)
        for kind, entries in enumerate(kinds):
            habits[:, :, kind, :-1] = played.marks(heroes, entries)[:, None]
        decay = 0.5 ** (1 / np.array(HABIT_HALF_LIVES))[:, None, None]
        nth = np.arange(len(team)) - np.searchsorted(team, team)
        for rows in np.split(np.argsort(nth, kind="stable"), np.bincount(nth).cumsum()[:-1])[1:]:
            idle = 0.5 ** ((time[rows] - time[rows - 1]) / IDLE_HALF_LIFE)
            habits[rows] += (habits[rows - 1] * decay * idle[:, None, None, None]).astype(np.float16)
        return cls(heroes, meta, field, teams, team, time, habits)

    def latest(self, matches: int) -> "History":
        """All that is needed to answer about the future, with time restarted at the last of these matches."""
        last = np.flatnonzero(np.diff(self.habit_team, append=len(self.teams)))
        return History(
            self.heroes,
            self.meta[-1:],
            self.field[-1:],
            self.teams,
            self.habit_team[last],
            self.habit_time[last] - matches,
            self.habits[last],
        )

    def features(self, seen: np.ndarray, teams: np.ndarray) -> np.ndarray:
        """(drafts, features, heroes) after `seen` matches: the meta, then Radiant's habits, then Dire's."""
        moment = (seen // STRIDE).clip(0, len(self.meta) - 1)
        shape = (len(seen), 2, len(HABIT_HALF_LIVES), HABIT_KINDS, len(self.heroes))
        habits = np.zeros(shape, np.float32)
        draft, side = np.nonzero(np.isin(teams, self.teams))
        team = np.searchsorted(self.teams, teams[draft, side])
        entry = np.searchsorted(self.habit_team * 2**32 + self.habit_time, team * 2**32 + seen[draft]) - 1
        has_played = (entry >= 0) & (self.habit_team[entry] == team)
        draft, side, entry = draft[has_played], side[has_played], entry[has_played]
        idle = 0.5 ** ((seen[draft] - self.habit_time[entry]).astype(np.float32) / IDLE_HALF_LIFE)
        counts = self.habits[entry] * idle[:, None, None, None]
        usual = self.field[moment[draft]][:, None]
        habits[draft, side] = np.log((counts[..., :-1] / usual + HABIT_PRIOR) / (counts[..., -1:] + HABIT_PRIOR))
        return np.concatenate([self.meta[moment], habits.reshape(len(seen), -1, len(self.heroes))], axis=1)


def _meta(drafts: Drafts, heroes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log rates of picks and bans, overall and in each third of their run, and the margin of wins."""
    is_ban = ~drafts.is_pick & (drafts.hero != NO_ENTRY)
    channels = [drafts.is_pick, is_ban]
    for entries in (drafts.is_pick, is_ban):
        phase = (entries.cumsum(axis=1) - 1) * PHASES // entries.sum(axis=1, keepdims=True).clip(1)
        channels += [entries & (phase == number) for number in range(PHASES)]
    starts = np.arange(0, len(drafts), STRIDE)
    counts = [np.add.reduceat(drafts.marks(heroes, entries), starts) for entries in channels]
    result = np.nan_to_num(drafts.radiant_win * 2 - 1)[:, None]
    counts.append(
        np.add.reduceat(
            result * (drafts.marks(heroes, drafts.picks(0)) - drafts.marks(heroes, drafts.picks(1))), starts
        )
    )
    added, sizes = np.stack(counts, axis=1), np.diff(starts, append=len(drafts))
    decay = (0.5 ** (STRIDE / np.array(META_HALF_LIVES, np.float32)))[:, None, None]
    totals = np.zeros((len(starts) + 1, len(decay), *added.shape[1:]), np.float32)
    matches = np.zeros((len(starts) + 1, len(decay), 1, 1), np.float32)
    for moment in range(len(starts)):
        totals[moment + 1] = totals[moment] * decay + added[moment]
        matches[moment + 1] = matches[moment] * decay + sizes[moment]
    rates = (totals[:, :, :-1] + 0.3) / (matches + 5)
    logs = np.log(rates + 0.001)
    margins = 5 * totals[:, :, -1:] / (totals[:, :, :1] + 30)
    meta = np.concatenate([logs - logs.mean(axis=3, keepdims=True), margins], axis=2)
    return meta.reshape(len(meta), -1, len(heroes)), rates[:, 1, [0, 1, 1]] / 2 + 0.004
