"""Each game's part in a scheduled run, behind one interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from pyspark.sql import functions as F

from matchlake.dota.analysis import shift as dota_shift
from matchlake.dota.ingest import load as dota_ingest
from matchlake.dota.ingest.matches import MATCH_FILES
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.selection import select
from matchlake.dota.training import metrics as dota_measures
from matchlake.dota.training import train as dota_training
from matchlake.dota.training.evaluation import later_than
from matchlake.hearthstone.analysis.shift import ROWS_PER_GAME
from matchlake.hearthstone.features.extraction import FEATURE_CACHE
from matchlake.hearthstone.ingest import load as ingest
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.scoring import predictions as scoring
from matchlake.hearthstone.tables import FEATURES
from matchlake.hearthstone.training import train as training
from matchlake.hearthstone.training.plans import Settings
from matchlake.hearthstone.validation import leakage
from matchlake.intake.sources import Source
from matchlake.intake.staging import Format
from matchlake.lake import wide
from matchlake.lake.derived import Derivation
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.quality import profile, suites


@dataclass(frozen=True)
class Contest:
    """Two models on the games that neither trained on. Lower scores are better; there are none if games are too few."""

    games: int
    metric: str
    scores: list[float]


class Game(Protocol):
    form: Format
    derivation: Derivation
    # What the step that applies the current model to new rows is called.
    applying: str

    def ingest(self, files: Sequence[Source], suite: suites.Suite) -> Summary: ...
    def apply(self, model: StoredModel, suite: suites.Suite, notes: dict[str, Any]) -> Summary: ...
    def labelled(self, datasets: list[str]) -> int: ...
    def train(self, datasets: list[str]) -> Summary: ...
    def contest(self, datasets: list[str], models: Sequence[StoredModel], least: int) -> Contest: ...


@dataclass
class Hearthstone:
    lake: Lake
    feed: Any
    form: Format = SNAPSHOT_FILES
    derivation: Derivation = FEATURE_CACHE
    applying: str = "score"

    def ingest(self, files: Sequence[Source], suite: suites.Suite) -> Summary:
        return ingest.ingest(self.lake, files, self.feed.dataset, suite, renumber=self.feed.renumber)

    def apply(self, model: StoredModel, suite: suites.Suite, notes: dict[str, Any]) -> Summary:
        return scoring.score(self.lake, self.feed.dataset, model, suite, self.feed.fail_on_shift, only_new=True)

    def labelled(self, datasets: list[str]) -> int:
        return self.lake.read(FEATURES, dataset=datasets).where("decision IS NOT NULL").count()

    def train(self, datasets: list[str]) -> Summary:
        policy = self.feed.retrain
        return training.train(
            self.lake, datasets, Settings(policy.recipe, "games", policy.max_rows, policy.seed, scheduled=True)
        )

    def contest(self, datasets: list[str], models: Sequence[StoredModel], least: int) -> Contest:
        rows = training.labelled_rows(self.lake, datasets)
        for model in models:
            rows = leakage.untouched(rows, model)
        rows = wide.by_file(rows.select(*FEATURES.key, "game_id", "decision", *wide.PLACE)).localCheckpoint()
        without_id = F.count(F.when(F.isnull("game_id"), 1)) / ROWS_PER_GAME
        games = rows.agg(F.count_distinct("game_id") + without_id).collect()[0][0]
        if games < least:
            return Contest(int(games), "log loss", [])
        chance = F.when(F.col("decision") == 1, F.col("win_probability")).otherwise(1 - F.col("win_probability"))
        labels = rows.select(*FEATURES.key, "decision")
        losses = [
            scoring.predict(rows, model)
            .join(labels, FEATURES.key, "inner")
            .agg(F.avg(-F.log(F.greatest(chance, F.lit(1e-7)))))
            for model in models
        ]
        return Contest(int(games), "log loss", [loss.collect()[0][0] for loss in losses])


@dataclass
class Dota:
    lake: Lake
    feed: Any
    form: Format = MATCH_FILES
    derivation: Derivation = dota_ingest.STEPS
    applying: str = "check"

    def ingest(self, files: Sequence[Source], suite: suites.Suite) -> Summary:
        return dota_ingest.ingest(self.lake, files, self.feed.dataset, suite)

    def apply(self, model: StoredModel, suite: suites.Suite, notes: dict[str, Any]) -> Summary:
        checked = max(model.manifest["newest_match_id"], notes.get("checked_match_id", 0))
        new = select(self.lake, [self.feed.dataset]).where(F.col("match_id") > checked)
        if (newest := new.agg(F.max("match_id")).collect()[0][0]) is None:
            return Summary(f"{self.feed.dataset}: no later match to check")
        found = dota_shift.check(
            self.lake, self.feed.dataset, new, profile.of_model(model), suite, self.feed.fail_on_shift
        )
        notes["checked_match_id"] = newest
        return found

    def labelled(self, datasets: list[str]) -> int:
        return self.lake.read(self.form.table, dataset=datasets).select("match_id").distinct().count()

    def train(self, datasets: list[str]) -> Summary:
        return dota_training.train(
            self.lake, datasets, None, self.feed.retrain.recipe, self.feed.retrain.seed, scheduled=True
        )

    def contest(self, datasets: list[str], models: Sequence[StoredModel], least: int) -> Contest:
        drafts = later_than(select(self.lake, datasets), *models)

        def score(model: DraftModel) -> float:
            ranks = [dota_measures.ranks(model.logits, model.heroes, drafts, task) for task in dota_measures.TASKS]
            return float(1 - np.mean([np.nanmean(1 / rank) for rank in ranks]))

        return Contest(
            len(drafts), "1 - MRR", [score(DraftModel.load(model)) for model in models] if len(drafts) >= least else []
        )
