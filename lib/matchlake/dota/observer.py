"""Dota's part in watching a model: which matches are new to it, and how it did on them."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.dota import reading
from matchlake.dota.analysis import shift
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.history import RECENT_MATCHES
from matchlake.dota.selection import holding, select
from matchlake.dota.tables import MATCHES
from matchlake.dota.training import metrics
from matchlake.dota.training.seen import last_trained_id, trained_ids
from matchlake.lake.derived.arrivals import Arrivals
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.spark.frames import collect_arrow
from matchlake.quality.drift import GameTerms
from matchlake.quality.observer import Metric, NewRows, Observer, Outcomes, Size
from matchlake.quality.profile import Profile
from matchlake.quality.sequential import Mean

PUBLIC_LOSS = {"member": metrics.MODEL, "slice_value": metrics.PUBLIC_WINS, "metric": "log_loss"}


class DotaObserver(Observer):
    table = MATCHES
    loss_title = "1 - MRR"
    metric = Metric("top-5", "top_5", {"member": "model", "slice_value": "next_choice", "metric": "top_5"}, True)
    other_metrics = (Metric("log loss on public matches", "log_loss", PUBLIC_LOSS, False),)
    rows_per_game = 1

    def terms(self) -> GameTerms:
        return shift.terms(self.lake)

    def new_to(self, model: StoredModel, dataset: str) -> NewRows:
        matches = self._new_to(model, select(self.lake, [dataset]), [dataset])
        return NewRows(matches, matches)

    def new_among(self, arrived: Arrivals, model: StoredModel) -> NewRows:
        matches = self._not_trained_on(arrived.rows().select(*MATCHES.columns), model)
        return NewRows(matches, matches)

    def newest_trained(self, model: StoredModel, dataset: str) -> DataFrame | None:
        """Its profile is of its newest matches already, but may mix several datasets."""
        datasets = model.manifest["datasets"]
        if dataset not in datasets or len(datasets) == 1:
            return None
        matches = select(self.lake, [dataset]).where(~is_later_than(model))
        return matches.orderBy(F.desc("match_id")).limit(shift.PROFILED_MATCHES)

    def test_rows(self, datasets: Sequence[str], champion: StoredModel, challenger: StoredModel) -> DataFrame:
        datasets = holding(self.lake, MATCHES, datasets)
        matches = self._new_to(challenger, select(self.lake, datasets), datasets)
        return self._not_trained_on(matches, champion).localCheckpoint(eager=False)

    def size(self, rows: DataFrame) -> Size:
        count = rows.count()
        return Size(count, count)

    def profile(self, rows: DataFrame, count: int, known: Collection[str], model: StoredModel) -> Profile:
        return shift.profile_of(rows, known)

    def outcomes(self, rows: DataFrame, model: StoredModel) -> Outcomes:
        """Each match is predicted as `dota evaluate` does it: with fresh rates, from earlier matches alone."""
        newest = collect_arrow(rows.orderBy(F.desc("match_id")).limit(reading.MAX_MATCHES))
        asked = reading.drafts_of(newest)
        datasets = [*newest["dataset"].unique().to_pylist(), *model.manifest["datasets"]]
        draft_model = DraftModel.load(model)
        stored = reading.read_drafts(self.lake, datasets, newest=len(asked) + RECENT_MATCHES)
        drafts = asked.union(draft_model.recent).union(stored)
        return metrics.outcomes(draft_model, drafts, np.flatnonzero(np.isin(drafts.match_id, asked.match_id)))

    def figures(self, outcomes: Outcomes) -> dict[str, float]:
        figures: dict[str, float] = {}
        for name in ("log_loss", "top_5"):
            figures |= Mean.of(outcomes[name], outcomes.rows).as_columns(name)
        return figures

    def _new_to(self, model: StoredModel, matches: DataFrame, datasets: Sequence[str]) -> DataFrame:
        """Those that were played after its training data, and those that came late, with a lower id or none."""
        later = matches.where(is_later_than(model))
        arrived = self.since_training(model, datasets)
        if not arrived:
            return later
        late = matches.where(~is_later_than(model)).join(arrived.rows().select("match_id"), "match_id", "left_semi")
        return later.unionByName(self._not_trained_on(late, model))

    def _not_trained_on(self, matches: DataFrame, model: StoredModel) -> DataFrame:
        """A match that is new to one dataset may have been in another."""
        ids = trained_ids(model)
        if ids is None:
            return matches.where(is_later_than(model))
        return matches.join(F.broadcast(self.lake.to_spark(pa.table({"match_id": ids}))), "match_id", "left_anti")


def is_later_than(model: StoredModel) -> Column:
    return F.col("match_id") > last_trained_id(model)
