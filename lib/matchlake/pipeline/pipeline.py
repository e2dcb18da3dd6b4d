"""One section of a pipeline file, on one lake."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matchlake.game import Feed, Game
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.pipeline import alerts, notes
from matchlake.quality.suites import Suite


@dataclass(frozen=True)
class Pipeline:
    lake: Lake
    file: Location
    game: Game
    feed: Feed
    validity_suite: Suite
    shift_suite: Suite

    @property
    def dataset(self) -> str:
        return self.feed.dataset

    @property
    def folder(self) -> Location:
        """Where its notes are."""
        return notes.folder_of(self.lake, self.game.name, self.dataset)

    def command(self, *words: str) -> str:
        return alerts.command(self.lake, *words)

    def read_alerts(self) -> list[alerts.Alert]:
        return alerts.of_pipeline(self.lake, self.game.name, self.dataset)

    def update_alerts(self, conditions: Sequence[alerts.Condition], endings: Mapping[str, str]) -> None:
        alerts.update(self.lake, self.game.name, self.dataset, conditions, endings)
