"""What a feature is given: a batch of snapshots. Built-in features and a user's own are functions of it alike."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features.arrays import Columns
from matchlake.hearthstone.features.cards import BOARD, ENEMY_BOARD, HAND, Cards
from matchlake.hearthstone.tables import SNAPSHOTS

# The columns of `hearthstone.snapshots` that features are computed from. None tells of the result or of later moves.
STATE_COLUMNS = ("turn", "player", "opponent", "player_extras", "opponent_extras")
STATE = SNAPSHOTS.arrow_of(STATE_COLUMNS)


@dataclass
class Snapshots:
    # Has STATE_COLUMNS.
    table: pa.Table
    # The built-in features, as far as they are computed.
    columns: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> np.ndarray:
        """A built-in feature's values."""
        if name not in self.columns:
            raise LookupError(f"{name!r} is no number in hearthstone.features; `records` has the snapshots themselves")
        return self.columns[name]

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """Each snapshot as nested dictionaries."""
        return self.table.to_pylist()

    @cached_property
    def cards(self) -> Cards:
        return Cards.from_snapshots(self.table)

    @cached_property
    def hand(self) -> Cards:
        return self.cards.in_zone(HAND)

    @cached_property
    def board(self) -> Cards:
        return self.cards.in_zone(BOARD)

    @cached_property
    def enemy_board(self) -> Cards:
        return self.cards.in_zone(ENEMY_BOARD)


Feature = Callable[[Snapshots], Columns]
