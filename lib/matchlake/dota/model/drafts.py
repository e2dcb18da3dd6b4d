"""Drafts as numpy arrays. A draft is a sequence of steps, and at each step one side picks or bans one hero."""

from dataclasses import dataclass

import numpy as np

RADIANT, DIRE = 0, 1
CAPTAINS_MODE = 2
TEAM_SIZE = 5
# Fills `hero` and `side` past the end of a draft that is shorter than the longest.
PADDING = -1
UNKNOWN_TEAM = 0


@dataclass(frozen=True)
class Drafts:
    """One row for each match, oldest first."""

    match_id: np.ndarray
    patch: np.ndarray
    # 1, 0, or NaN where unknown.
    radiant_win: np.ndarray
    # (matches, 2): Radiant's and Dire's team ids.
    teams: np.ndarray
    # (matches, steps)
    hero: np.ndarray
    side: np.ndarray
    is_pick: np.ndarray

    def __len__(self) -> int:
        return len(self.match_id)

    def __getitem__(self, rows: slice | np.ndarray) -> "Drafts":
        return Drafts(
            match_id=self.match_id[rows],
            patch=self.patch[rows],
            radiant_win=self.radiant_win[rows],
            teams=self.teams[rows],
            hero=self.hero[rows],
            side=self.side[rows],
            is_pick=self.is_pick[rows],
        )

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
        # Other steps and unknown heroes go to a spare last column.
        columns = np.where(mask, hero_index(heroes, self.hero), len(heroes))
        encoded = np.zeros((len(self), len(heroes) + 1), np.float32)
        np.put_along_axis(encoded, columns, 1, axis=1)
        return encoded[:, :-1]


def hero_index(heroes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each id's index in the sorted vocabulary `heroes`; `len(heroes)` for padding and unknown ids."""
    index = np.searchsorted(heroes, ids)
    is_known = heroes[index.clip(max=len(heroes) - 1)] == ids
    return np.where(is_known, index, len(heroes))
