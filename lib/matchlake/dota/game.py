"""Dota 2, as the code that all games share sees it.

The steps import what they use when they are taken, so that a run with nothing due starts quickly.
"""

from datetime import date
from typing import TYPE_CHECKING, Literal

import msgspec

from matchlake.dota.ingest import load
from matchlake.dota.tables import GAME, MATCHES, PICKS_BANS
from matchlake.game import Feed, Game, Retrain, Section
from matchlake.intake.request import Request
from matchlake.lake.derived.derivation import Derivation
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality.suites import Suite

if TYPE_CHECKING:
    from matchlake.dota.ingest.opendota import Client
    from matchlake.dota.ingest.routes import Scope
    from matchlake.quality.observer import Observer


class DotaRetrain(Retrain, kw_only=True):
    recipe: Literal["default", "blog"] = "default"


class Fetch(Section, kw_only=True):
    patches: list[str] = msgspec.field(default_factory=list)
    since: date | None = None
    until: date | None = None
    leagues: list[int] = msgspec.field(default_factory=list)
    teams: list[int] = msgspec.field(default_factory=list)
    route: Literal["explorer", "matches"] = "explorer"
    # None for the public service.
    api_url: str | None = None

    def __post_init__(self) -> None:
        # Each refuses a mistake, which should show before a run begins.
        self.scope()
        self.client()

    def scope(self) -> "Scope":
        from matchlake.dota.ingest.routes import Scope

        return Scope.of(self.patches, self.since, self.until, self.leagues, self.teams)

    def client(self) -> "Client":
        from matchlake.dota.ingest.opendota import PUBLIC_URL, Client

        return Client(self.api_url or PUBLIC_URL)


class DotaFeed(Feed, kw_only=True):
    apply_step = "check"
    quarantine_window = 200

    fetch: Fetch | None = None
    retrain: DotaRetrain | None = None

    @property
    def service(self) -> str | None:
        return self.fetch.client().url if self.fetch else None

    def fetch_new(self, lake: Lake, suite: Suite) -> Summary:
        from matchlake.dota.ingest.fetch import fetch

        assert self.fetch is not None
        return fetch(lake, self.fetch.client(), self.fetch.scope(), self.dataset, self.fetch.route, suite)

    def ingest(self, lake: Lake, request: Request) -> Summary:
        return load.ingest(lake, request)

    def observer(self, lake: Lake) -> "Observer":
        from matchlake.dota.observer import DotaObserver

        return DotaObserver(lake)

    def count_labelled(self, lake: Lake) -> int:
        if len(set(self.training_datasets)) == 1:
            return lake.count(MATCHES, dataset=self.dataset)
        return len(lake.read_arrow(MATCHES, ["match_id"], dataset=self.training_datasets)["match_id"].unique())

    def train(self, lake: Lake) -> Summary:
        from matchlake.dota.training.train import train

        retrain = self.retrain or DotaRetrain()
        return train(lake, self.training_datasets, None, retrain.recipe, retrain.seed, scheduled=True)


DOTA = Game(
    name=GAME,
    records=load.MATCH_FILES,
    derivation=Derivation(
        source=MATCHES,
        target=PICKS_BANS,
        inputs=("match_id", "picks_bans"),
        compute=load.steps_of,
        faults=load.faults_of,
    ),
    ingest=load.ingest,
    feed=DotaFeed,
    items="heroes",
    rows="matches",
    dataset_folder=load.inbox_of,
)
