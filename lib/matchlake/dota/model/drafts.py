"""Drafts as numpy arrays. A draft is a sequence of steps, and at each step one side picks or bans one hero."""

from dataclasses import dataclass, replace

import numpy as np

RADIANT, DIRE = 0, 1
CAPTAINS_MODE = 2
TEAM_SIZE = 5
# Fills `hero` and `side` past the end of a draft that is shorter than the longest.
PADDING = -1
UNKNOWN_TEAM = 0
UNKNOWN_PATCH = ""


@dataclass(frozen=True)
class Drafts:
    """One row for each match, oldest first."""

    match_id: np.ndarray
    patch: np.ndarray
    # These three are NaN where unknown. The times are in seconds.
    radiant_win: np.ndarray
    start_time: np.ndarray
    duration: np.ndarray
    # (matches, 2): Radiant's and Dire's team ids.
    teams: np.ndarray
    # (matches, steps)
    hero: np.ndarray
    side: np.ndarray
    is_pick: np.ndarray

    def __len__(self) -> int:
        return len(self.match_id)

    def __getitem__(self, rows: slice | np.ndarray) -> "Drafts":
        return Drafts(**{name: values[rows] for name, values in vars(self).items()})

    @classmethod
    def of_steps(cls, hero: np.ndarray, side: np.ndarray, is_pick: np.ndarray, teams: np.ndarray) -> "Drafts":
        """Drafts of which nothing else is known."""
        unknown = np.full(len(hero), np.nan)
        match_id, patch = np.zeros(len(hero), int), np.full(len(hero), UNKNOWN_PATCH)
        return cls(match_id, patch, unknown, unknown, unknown, teams, hero, side, is_pick)

    @classmethod
    def empty(cls) -> "Drafts":
        return cls.of_steps(*no_steps(0), teams=np.zeros((0, 2), int))

    def union(self, newer: "Drafts") -> "Drafts":
        """The matches of both, in order of time. Where both have a match, the `newer` copy stands."""
        step_count = max(self.hero.shape[1], newer.hero.shape[1])
        first, second = self[~np.isin(self.match_id, newer.match_id)]._padded(step_count), newer._padded(step_count)
        both = Drafts(**{name: np.concatenate([values, getattr(second, name)]) for name, values in vars(first).items()})
        return both.in_order()

    def in_order(self) -> "Drafts":
        """A match that came without an id has a negative one. Such matches count as oldest, and keep their order."""
        return self[np.argsort(self.match_id.clip(0), kind="stable")]

    def _padded(self, step_count: int) -> "Drafts":
        widths = ((0, 0), (0, step_count - self.hero.shape[1]))
        hero, side = (np.pad(values, widths, constant_values=PADDING) for values in (self.hero, self.side))
        return replace(self, hero=hero, side=side, is_pick=np.pad(self.is_pick, widths))

    @property
    def is_step(self) -> np.ndarray:
        """(matches, steps): false for padding."""
        return self.hero != PADDING

    @property
    def is_ban(self) -> np.ndarray:
        return self.is_step & ~self.is_pick

    def picks(self, side: int | np.ndarray) -> np.ndarray:
        """A mask of one side's picks. `side` may also be a column, with a side for each match."""
        return self.is_pick & (self.side == side)

    def bans(self, side: int) -> np.ndarray:
        """A mask of one side's bans."""
        return ~self.is_pick & (self.side == side)

    def hero_ids(self) -> np.ndarray:
        """Every hero that was picked or banned, sorted. It is the vocabulary of a model trained on these drafts."""
        return np.setdiff1d(self.hero, [PADDING])

    def multi_hot(self, heroes: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """(matches, heroes): 1 for each hero that was chosen at one of the steps in `mask`."""
        return multi_hot(np.where(mask, hero_index(heroes, self.hero), len(heroes)), len(heroes))

    def lineups(self, heroes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Radiant's picks and Dire's, multi-hot."""
        return self.multi_hot(heroes, self.picks(RADIANT)), self.multi_hot(heroes, self.picks(DIRE))


def no_steps(match_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`hero`, `side` and `is_pick` for matches whose drafts are not needed."""
    nothing = np.zeros((match_count, 0), np.int16)
    return nothing, nothing, nothing.astype(bool)


def multi_hot(indices: np.ndarray, hero_count: int) -> np.ndarray:
    """(rows, heroes): 1 at each of a row's indices. The index `hero_count` stands for no hero."""
    encoded = np.zeros((len(indices), hero_count + 1), np.float32)
    np.put_along_axis(encoded, indices, 1, axis=1)
    return encoded[:, :-1]


def hero_index(heroes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each id's index in the sorted vocabulary `heroes`; `len(heroes)` for padding and unknown ids."""
    # The last entry is for ids above all heroes, and for PADDING, which is -1.
    index_of = np.full(heroes.max(initial=0) + 2, len(heroes))
    index_of[heroes] = np.arange(len(heroes))
    return index_of[ids.clip(PADDING, len(index_of) - 1)]
