"""Counts over the newest games, in windows of every size from a few games to all.

It is an exponential histogram: counts are summed in blocks, and blocks are merged as they age. So there are only a few
dozen, and yet whenever a change began, some window begins close to it.
"""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pandas as pd

MIN_BLOCK_GAMES = 10
# A block may hold this share of the games that came after it.
BLOCK_SHARE = 0.3
# Whatever is older than so many games is one block, so that their number has a limit.
MAX_RECENT_GAMES = 20_000


@dataclass
class Windows:
    """Blocks, newest first. Window `n` is block `n` and all the newer ones, so the last window holds everything."""

    # A row for each thing counted, and a column for each block.
    block_counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    block_games: list[float] = field(default_factory=list)
    # When each block's first games were counted.
    starts: list[datetime] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.block_games)

    @property
    def counts(self) -> pd.DataFrame:
        """A column for each window."""
        return pd.DataFrame(self.block_counts.to_numpy().cumsum(axis=1), self.block_counts.index)

    @property
    def games(self) -> np.ndarray:
        return np.cumsum(self.block_games)

    def add(self, counts: pd.Series, games: float, now: datetime) -> None:
        blocks = pd.concat([counts, self.block_counts], axis=1).fillna(0) if len(self) else counts.to_frame()
        block_games, starts = [games, *self.block_games], [now, *self.starts]
        firsts = _merged(block_games)
        merged = np.add.reduceat(blocks.to_numpy(float), firsts, axis=1)
        self.block_counts = pd.DataFrame(merged, blocks.index).rename(columns=str)
        self.block_games = np.add.reduceat(block_games, firsts, dtype=float).tolist()
        self.starts = [starts[following - 1] for following in [*firsts[1:], len(starts)]]


def _merged(block_games: list[float]) -> list[int]:
    """Group neighbouring blocks as far as their age allows. Gives the index of each group's newest block."""
    firsts = [0]
    newer_games, group_games = 0.0, block_games[0]
    for index, games in enumerate(block_games[1:], start=1):
        fits = group_games + games <= max(MIN_BLOCK_GAMES, BLOCK_SHARE * newer_games)
        if fits or newer_games >= MAX_RECENT_GAMES:
            group_games += games
        else:
            firsts.append(index)
            newer_games, group_games = newer_games + group_games, games
    return firsts
