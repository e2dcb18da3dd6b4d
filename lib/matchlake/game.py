"""What a game provides to the code that all games share. Each game's package has a `game.py` that fills this in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import msgspec

from matchlake.intake.datasets import check_dataset_name
from matchlake.intake.format import Format
from matchlake.intake.request import Request
from matchlake.lake.derived.derivation import Derivation
from matchlake.lake.derived.digest import Digest
from matchlake.lake.derived.rollup import Rollup
from matchlake.lake.folder import LakeFolder
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.lake.tables.schema import Table
from matchlake.lake.toml import Count, Section
from matchlake.quality.suites import Suite

if TYPE_CHECKING:
    from matchlake.quality.observer import Observer

Amount = Annotated[float, msgspec.Meta(ge=0)]


class Retrain(Section, kw_only=True):
    on_shift: bool = False
    on_performance_drop: bool = False
    max_age_days: Amount | None = None
    new_labelled: Count | None = None
    min_test_games: Count = 50
    max_test_games: Count = 10_000
    max_wait_days: Amount = 7
    hand_trained_challengers: bool = False
    also_datasets: list[str] = msgspec.field(default_factory=list)
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 100)] = 0


class Export(Section, kw_only=True):
    mlflow: str
    name: str | None = None
    alias: str = "champion"


class Feed(Section, kw_only=True):
    """A game's section of a pipeline file, and the steps of a scheduled run as that section sets them up.

    docs/schedules.md describes each setting.
    """

    # What a run's summary calls the step that applies the model to new rows.
    apply_step: ClassVar[str]
    # The share of records that are quarantined is judged over at least so many.
    quarantine_window: ClassVar[int]

    dataset: str
    landing: list[str] = msgspec.field(default_factory=list)
    validity_suite: str | None = None
    shift_suite: str | None = None
    fail_on_shift: bool = False
    performance_drop: Amount = 0.02
    quiet_hours: Amount = 72
    retrain: Retrain | None = None
    export: Export | None = None

    def __post_init__(self) -> None:
        check_dataset_name(self.dataset)

    def prepare(self, lake: Lake, resolved: Callable[[str], str]) -> None:
        """Make its paths absolute, and refuse now what would fail only when it is due."""
        self.landing = [resolved(folder) for folder in self.landing]

    @property
    def training_datasets(self) -> list[str]:
        return [self.dataset, *self.retrain.also_datasets] if self.retrain else [self.dataset]

    @property
    def service(self) -> str | None:
        """The address that `fetch` asks, if this feed fetches at all."""
        return None

    def download(self, lake: Lake) -> Callable[[Suite], Summary]:
        """Call it without the lock. It gives the step that stores what came, or that raises what went wrong."""
        raise NotImplementedError

    def ingest(self, lake: Lake, request: Request) -> Summary:
        raise NotImplementedError

    def observer(self, lake: Lake) -> "Observer":
        raise NotImplementedError

    def count_labelled(self, lake: Lake) -> int:
        """How many examples the training datasets hold."""
        raise NotImplementedError

    def train(self, lake: Lake) -> Summary:
        raise NotImplementedError

    def can_watch(self, model: StoredModel) -> bool:
        """Whether the model is of the game's main records, so that the observer can judge it."""
        return True

    def reason_to_update(self, lake: Lake, model: StoredModel, delay: int = 0) -> str | None:
        """Why the model should be trained further now, if this game's can be; also after a `delay` of so many games."""
        return None

    def update(self, lake: Lake, model: StoredModel) -> Summary:
        raise NotImplementedError


@dataclass(frozen=True)
class Game:
    name: str
    records: Format
    derivation: Derivation
    ingest: Callable[[Lake, Request], Summary]
    feed: type[Feed]
    # What its games are made of, and what a row of its source table is, both in the plural.
    items: str
    rows: str
    # Any further kinds of record that `ingest` takes, each with a table of its own.
    other_records: tuple[Format, ...] = ()
    # Any tables that hold rows of a dataset, beside the source and what is derived from it.
    side_tables: tuple[Table, ...] = ()
    rollups: tuple[Rollup, ...] = ()
    digests: tuple[Digest, ...] = ()
    # Where the game keeps a dataset's files beside its tables, if it does.
    dataset_folder: Callable[[Lake, str], Location] | None = None

    @property
    def formats(self) -> list[Format]:
        return [self.records, *self.other_records]

    def count_records(self, lake: LakeFolder, dataset: str) -> int:
        return sum(lake.count(records.table, dataset=dataset) for records in self.formats)

    @property
    def dataset_tables(self) -> list[Table]:
        """The game's tables that hold a dataset, each before the one that it is computed from."""
        derived = [*(rollup.target for rollup in self.rollups), *self.derivation.results, self.derivation.target]
        return [*self.side_tables, *derived, *(records.table for records in self.formats)]
