"""Hearthstone, as the code that all games share sees it.

The steps import what they use when they are taken, so that a run with nothing due starts quickly.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from matchlake.game import Feed, Game, Retrain
from matchlake.hearthstone.analysis import games, win_rates
from matchlake.hearthstone.features import extraction, kept_profiles
from matchlake.hearthstone.features.batch import STATE_COLUMNS
from matchlake.hearthstone.ingest import load, validity
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.tables import FEATURES, GAME, GAME_LOGS, PENDING_LABELS, PREDICTIONS, SNAPSHOTS
from matchlake.intake.request import Request
from matchlake.lake.derived.derivation import Derivation
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary

if TYPE_CHECKING:
    from matchlake.quality.observer import Observer


class HearthstoneRetrain(Retrain, kw_only=True):
    recipe: str = "default"
    max_rows: Annotated[int, msgspec.Meta(ge=200)] | Literal["all"] | None = None
    focus: bool = False


class HearthstoneFeed(Feed, kw_only=True):
    apply_step = "score"
    quarantine_window = 1000

    renumber: bool = False
    retrain: HearthstoneRetrain | None = None

    def prepare(self, lake: Lake, resolved: Callable[[str], str]) -> None:
        super().prepare(lake, resolved)
        if self.retrain:
            from matchlake.hearthstone.training import recipes

            if self.retrain.recipe not in recipes.BUILT_IN:
                self.retrain.recipe = resolved(self.retrain.recipe)
            recipes.load(self.retrain.recipe, lake.plugins)

    def ingest(self, lake: Lake, request: Request) -> Summary:
        return load.ingest(lake, request, renumber=self.renumber)

    def observer(self, lake: Lake) -> "Observer":
        from matchlake.hearthstone.observer import HearthstoneObserver

        return HearthstoneObserver(lake)

    def count_labelled(self, lake: Lake) -> int:
        return lake.count(SNAPSHOTS, not_null="decision", dataset=self.training_datasets)

    def train(self, lake: Lake) -> Summary:
        from matchlake.hearthstone.training.settings import Settings
        from matchlake.hearthstone.training.train import train

        retrain = self.retrain or HearthstoneRetrain()
        focus = self.dataset if retrain.focus else None
        settings = Settings(retrain.recipe, max_rows=retrain.max_rows, seed=retrain.seed, scheduled=True, focus=focus)
        return train(lake, self.training_datasets, settings)


HEARTHSTONE = Game(
    name=GAME,
    records=SNAPSHOT_FILES,
    derivation=Derivation(
        source=SNAPSHOTS,
        target=FEATURES,
        inputs=(*extraction.COPIED_COLUMNS, *STATE_COLUMNS),
        compute=extraction.compute,
        faults=validity.faults,
        copied=extraction.COPIED_COLUMNS[1:],
        results=(PREDICTIONS,),
        version=2,
        added=("extra_names", *FEATURES.columns[FEATURES.columns.index("player_secret_count") :]),
    ),
    ingest=load.ingest,
    feed=HearthstoneFeed,
    items="cards",
    rows="rows",
    dataset_folder=kept_profiles.folder_of,
    side_tables=(PENDING_LABELS, GAME_LOGS),
    rollups=(games.GAMES_ROLLUP, games.ACTIONS_ROLLUP, win_rates.MATCHUPS_ROLLUP, win_rates.CARD_STATS_ROLLUP),
)
