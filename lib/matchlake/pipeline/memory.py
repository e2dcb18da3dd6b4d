"""What a pipeline remembers of one model's games. It is one file, so a kill cannot leave its parts in disagreement."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa

from matchlake.lake.location import Location
from matchlake.quality.observer import MAX_GAME_IDS, Size
from matchlake.quality.windows import Windows

SUFFIX = ".msgpack"
# A finding stands until so many games have not shown it. Otherwise one on the threshold would come and go.
CALM_GAMES = 200


@dataclass(frozen=True)
class Finding:
    text: str
    is_critical: bool = True


@dataclass
class Monitor:
    """The counts for one kind of trouble, and what was last found in them."""

    windows: Windows = field(default_factory=Windows)
    # Of the newest games, since more rows of a game may come later.
    game_ids: list[int] = field(default_factory=list)
    finding: Finding | None = None
    calm_games: float = 0

    @property
    def games(self) -> float:
        return sum(self.windows.block_games)

    def count_repeated_games(self, size: Size) -> int:
        """How many of these games were met before. From now on, all were."""
        repeated = len(set(size.game_ids).intersection(self.game_ids))
        self.game_ids = list(dict.fromkeys([*size.game_ids, *self.game_ids]))[:MAX_GAME_IDS]
        return repeated

    def conclude(self, finding: Finding | None, new_games: float) -> None:
        self.calm_games = 0 if finding else self.calm_games + new_games
        if finding or self.calm_games >= CALM_GAMES:
            self.finding = finding


@dataclass
class Period:
    """One row of `ops.performance`, as sums that later runs add to."""

    start: datetime
    games: float
    outcomes: pd.DataFrame


@dataclass
class Memory:
    # All is counted up to these versions of the table that the model reads, and of its source.
    version: int | None = None
    source_version: int | None = None
    # A fingerprint of the thresholds that the findings were judged by.
    thresholds: str = ""
    # The profile of the newest games that the model was trained on, where that differs from its own.
    newest_trained: pd.DataFrame | None = None
    shift: Monitor = field(default_factory=Monitor)
    performance: Monitor = field(default_factory=Monitor)
    period: Period | None = None


def load(folder: Location, model_id: str) -> Memory:
    """Without the file, or with a damaged one, the games are counted afresh."""
    file = folder / f"{model_id}{SUFFIX}"
    try:
        return msgspec.msgpack.decode(file.read(), type=Memory, dec_hook=_read_frame) if file.exists() else Memory()
    except msgspec.DecodeError:
        return Memory()


def inherit(folder: Location, parent_id: str) -> Memory:
    """An updated model starts with no counts, but the findings stand. Else each update would end every alert."""
    earlier = load(folder, parent_id)
    shift, performance = (
        Monitor(finding=old.finding, calm_games=old.calm_games) for old in (earlier.shift, earlier.performance)
    )
    return Memory(thresholds=earlier.thresholds, shift=shift, performance=performance)


def save(folder: Location, model_id: str, memory: Memory) -> None:
    (folder / f"{model_id}{SUFFIX}").write(msgspec.msgpack.encode(memory, enc_hook=pd.DataFrame.to_parquet))


def forget_all_but(folder: Location, model_ids: list[str]) -> None:
    for file in folder.listing():
        if file.name.endswith(SUFFIX) and file.name.removesuffix(SUFFIX) not in model_ids:
            file.delete()


def _read_frame(_: type, content: Any) -> pd.DataFrame:
    return pd.read_parquet(pa.BufferReader(content))
