"""What a game tells a scheduled run about its rows, so that the run can watch a model and hold contests."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd
from pyspark.sql import DataFrame

from matchlake.lake.derived import arrivals
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.lake.tables.schema import Table
from matchlake.quality.drift import GameTerms
from matchlake.quality.profile import Profile

# How a model did on some rows, as sums that can be added up. The index is a `bucket` and a `bin`. Buckets from 0 up
# each hold whole games, and all rows between them; the others, and the bins, are the game's own. Two columns are in
# every game's: the count of `rows`, and their `loss`.
type Outcomes = pd.DataFrame
MAX_GAME_IDS = 5000


@dataclass(frozen=True)
class Size:
    rows: int
    games: float
    # Hashes of up to MAX_GAME_IDS of the games' ids, where a game's rows may arrive at different times.
    game_ids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class NewRows:
    """Rows that a model was not trained on: those to check for shift, and those to measure it on."""

    to_check: DataFrame
    to_measure: DataFrame


@dataclass(frozen=True)
class Metric:
    """The figure whose drop raises an alert."""

    title: str
    # Its column in `Outcomes`, and the row of `ops.metrics` that has it from validation.
    column: str
    validation: dict[str, str]
    is_higher_better: bool


@dataclass(frozen=True)
class Observer(ABC):
    # The table whose rows the game's models read.
    table: ClassVar[Table]
    loss_title: ClassVar[str]
    metric: ClassVar[Metric]
    # To compare models by that lack that figure.
    other_metrics: ClassVar[tuple[Metric, ...]] = ()
    rows_per_game: ClassVar[int]

    lake: Lake

    def since_training(self, model: StoredModel, datasets: Sequence[str]) -> arrivals.Arrivals | None:
        version = model.manifest["delta_versions"][self.table.name]
        return arrivals.since(self.lake.spark, self.lake.open(self.table), version, datasets)

    @abstractmethod
    def terms(self) -> GameTerms: ...

    @abstractmethod
    def new_to(self, model: StoredModel, dataset: str) -> NewRows:
        """All of a dataset's rows that are new to the model."""

    @abstractmethod
    def new_among(self, arrived: arrivals.Arrivals, model: StoredModel) -> NewRows:
        """Those among the rows that arrived since some time after its training."""

    @abstractmethod
    def newest_trained(self, model: StoredModel, dataset: str) -> DataFrame | None:
        """The dataset's newest rows among the model's; None if its profile tells as much, or they cannot be told."""

    @abstractmethod
    def test_rows(self, datasets: Sequence[str], champion: StoredModel, challenger: StoredModel) -> DataFrame:
        """The labelled rows that are new to the champion, and that the newer challenger was not trained on."""

    @abstractmethod
    def size(self, rows: DataFrame) -> Size: ...

    @abstractmethod
    def profile(self, rows: DataFrame, count: int, known: Collection[str], model: StoredModel) -> Profile:
        """To compare with the model's own profile, whose items are `known`."""

    @abstractmethod
    def outcomes(self, rows: DataFrame, model: StoredModel) -> Outcomes: ...

    @abstractmethod
    def figures(self, outcomes: Outcomes) -> dict[str, float]:
        """The game's columns of `ops.performance`."""

    def score(self, dataset: str, model: StoredModel) -> Summary | None:
        """Store the predictions that are due, if the game keeps any."""
        return None


def by_bucket(outcomes: Outcomes) -> pd.DataFrame:
    """The sums of each bucket of games."""
    return outcomes.query("bucket >= 0").groupby("bucket").sum()
