"""Dota 2, as the code that all games share sees it.

The steps import what they use when they are taken, so that a run with nothing due starts quickly.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from matchlake.dota import reading
from matchlake.dota.analysis import team_ratings
from matchlake.dota.ingest import load
from matchlake.dota.ingest.fetch_options import Fetch
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.tables import GAME, MATCHES, PICKS_BANS, TEAM_RATINGS
from matchlake.dota.training import seen
from matchlake.game import Feed, Game, Retrain
from matchlake.intake.request import Request
from matchlake.lake.derived.derivation import Derivation
from matchlake.lake.derived.digest import Digest
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.quality.suites import Suite

if TYPE_CHECKING:
    from matchlake.quality.observer import Observer


class DotaRetrain(Retrain, kw_only=True):
    recipe: Literal["default", "blog"] = "default"


class DotaFeed(Feed, kw_only=True):
    apply_step = "check"
    quarantine_window = 200

    # In matches; 0 for never.
    update_every: Annotated[int, msgspec.Meta(ge=0)] = seen.UPDATE_MATCHES
    fetch: Fetch | None = None
    retrain: DotaRetrain | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        # Updates wait while a contest is open, so it must end by the time that the next is due.
        if self.retrain and self.retrain.recipe == "default" and self.update_every:
            longest = max(self.update_every, self.retrain.min_test_games)
            self.retrain.max_test_games = min(self.retrain.max_test_games, longest)

    @property
    def service(self) -> str | None:
        return self.fetch.client().url if self.fetch else None

    def download(self, lake: Lake) -> Callable[[Suite], Summary]:
        from matchlake.dota.ingest.fetch import Download

        assert self.fetch is not None
        return Download.run(lake, self.fetch, self.dataset).store

    def ingest(self, lake: Lake, request: Request) -> Summary:
        return load.ingest(lake, request)

    def observer(self, lake: Lake) -> "Observer":
        from matchlake.dota.observer import DotaObserver

        return DotaObserver(lake)

    def count_labelled(self, lake: Lake) -> int:
        return reading.count_matches(lake, self.training_datasets)

    def train(self, lake: Lake) -> Summary:
        from matchlake.dota.training.train import train

        retrain = self.retrain or DotaRetrain()
        return train(lake, self.training_datasets, None, retrain.recipe, retrain.seed, scheduled=True)

    def can_watch(self, model: StoredModel) -> bool:
        return DraftModel.is_in(model)

    def reason_to_update(self, lake: Lake, model: StoredModel, delay: int = 0) -> str | None:
        if not self.update_every or model.manifest["recipe"] != "default":
            return None
        datasets = self._update_datasets(lake, model)
        of_drafts = seen.enough_new_drafts(lake, model, datasets, self.update_every + delay)
        return of_drafts if of_drafts or delay else seen.enough_new_public_matches(lake, model, datasets)

    def update(self, lake: Lake, model: StoredModel) -> Summary:
        from matchlake.dota.training.update import update

        seed = self.retrain.seed if self.retrain else 0
        return update(lake, model, self._update_datasets(lake, model), seed, scheduled=True)

    def _update_datasets(self, lake: Lake, model: StoredModel) -> list[str]:
        """Its own, and those that the model's public matches are from."""
        datasets = dict.fromkeys([*self.training_datasets, *seen.public_datasets(model)])
        return [dataset for dataset in datasets if DOTA.count_records(lake, dataset)]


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
    other_records=(load.PUBLIC_FILES,),
    digests=(Digest(TEAM_RATINGS, MATCHES, team_ratings.compute),),
    dataset_folder=load.inbox_of,
)
