"""Hearthstone's part in watching a model: which snapshots are new to it, and how it did on them."""

from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.analysis.shift import CARDS
from matchlake.hearthstone.features.encoder import HERO_COLUMNS
from matchlake.hearthstone.features.profiling import ROWS_PER_GAME, profile_of
from matchlake.hearthstone.model import own_features
from matchlake.hearthstone.scoring import predictions
from matchlake.hearthstone.tables import FEATURES
from matchlake.hearthstone.validation import binning, leakage, metrics, splits
from matchlake.hearthstone.validation.leakage import exclude_training_games
from matchlake.lake.derived.arrivals import Arrivals
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.lake.tables.batches import regroup
from matchlake.quality.drift import GameTerms
from matchlake.quality.observer import MAX_GAME_IDS, Metric, NewRows, Observer, Outcomes, Size, by_bucket
from matchlake.quality.profile import Profile
from matchlake.quality.sequential import Mean

LABEL = "decision"
# A change counts as learnt once a model has been trained on so many games that show it.
NEWEST_GAMES = 1000


class HearthstoneObserver(Observer):
    table = FEATURES
    loss_title = "log loss"
    metric = Metric("log loss", "loss", {"member": "stack", "slice": "all", "metric": "log_loss"}, False)
    rows_per_game = ROWS_PER_GAME

    def since_training(self, model: StoredModel, datasets: Sequence[str]) -> Arrivals | None:
        if arrived := super().since_training(model, datasets):
            return arrived
        stored = leakage.stored_rows(self.lake.spark, model)
        if stored is None or not set(datasets) <= set(model.manifest["datasets"]):
            return None
        return Arrivals(FEATURES.key, self.lake.scan(FEATURES, addresses=True, dataset=list(datasets)), stored)

    def terms(self) -> GameTerms:
        return CARDS

    def new_to(self, model: StoredModel, dataset: str) -> NewRows:
        rows = self.lake.scan(FEATURES, addresses=True, dataset=dataset)
        labelled = self._labelled_new_to(model, dataset)
        if dataset not in model.manifest["datasets"]:
            return NewRows(rows, _ready(labelled))
        # Games that were never labelled would otherwise count against every model for ever.
        earlier = self._earlier_model(model, dataset)
        if arrived := earlier and self.since_training(earlier, [dataset]):
            rows = arrived.rows()
        return NewRows(_ready(rows.where(F.isnull(LABEL)).unionByName(labelled)), _ready(labelled))

    def new_among(self, arrived: Arrivals, model: StoredModel) -> NewRows:
        labelled = exclude_training_games(arrived.rows(LABEL), model, came_later=True)
        return NewRows(arrived.rows() if arrived.lost is None else _ready(arrived.rows()), _ready(labelled))

    def newest_trained(self, model: StoredModel, dataset: str) -> DataFrame | None:
        """Snapshots have no times, so these are the rows that it has and an earlier model lacks."""
        earlier = self._earlier_model(model, dataset)
        since_earlier = earlier and self.since_training(earlier, [dataset])
        later = self.since_training(model, [dataset])
        if not since_earlier or not later:
            return None
        return _ready(
            since_earlier.rows(LABEL).join(later.rows(LABEL).select(*FEATURES.key), FEATURES.key, "left_anti")
        )

    def test_rows(self, datasets: Sequence[str], champion: StoredModel, challenger: StoredModel) -> DataFrame:
        parts = [self._test_rows(dataset, champion, challenger) for dataset in dict.fromkeys(datasets)]
        return _ready(reduce(DataFrame.unionByName, parts))

    def size(self, rows: DataFrame) -> Size:
        totals = rows.agg(F.count("*"), F.count("game_id"), F.count_distinct("game_id"))
        count, with_id, games_with_id = totals.collect()[0]
        ids = rows.where("game_id IS NOT NULL").select(F.xxhash64("game_id")).distinct()
        some_ids = [id_ for (id_,) in ids.limit(MAX_GAME_IDS).collect()] if with_id else []
        return Size(count, games_with_id + (count - with_id) / ROWS_PER_GAME, some_ids)

    def profile(self, rows: DataFrame, count: int, known: Collection[str], model: StoredModel) -> Profile:
        return profile_of(self.lake, rows, count, known, own_features.load(model, self.lake.plugins))

    def outcomes(self, rows: DataFrame, model: StoredModel) -> Outcomes:
        labels = rows.select(*FEATURES.key, LABEL, F.xxhash64(splits.group()).alias("group"))
        scored = predictions.predict(self.lake, rows, model).join(labels, FEATURES.key, "inner")
        probabilities = scored.select(F.col("win_probability").alias("probability"), LABEL, "group")
        return binning.outcomes_of(binning.bin_predictions_in_spark(probabilities, ["all"]))

    def figures(self, outcomes: Outcomes) -> dict[str, float]:
        buckets = by_bucket(outcomes)
        # The buckets stand in for the list of groups, which does not add up.
        group_list = buckets.reset_index(names="bin").assign(bucket=binning.GROUP_LIST)
        bins = pd.concat([outcomes.reset_index(), group_list]).assign(slice="all", slice_value="all")
        figures: dict[str, float] = {}
        for row in metrics.compute(bins).query("metric != 'accuracy'").itertuples():
            figures |= {row.metric: row.value, f"{row.metric}_low": row.low, f"{row.metric}_high": row.high}
        return figures | _overconfidence(outcomes).as_columns("overconfidence")

    def score(self, dataset: str, model: StoredModel) -> Summary | None:
        count = predictions.score_unscored(self.lake, dataset, model)
        return Summary(f"{dataset}: scored {count:,} snapshots with model {model.id}", {"scored": count})

    def _earlier_model(self, model: StoredModel, dataset: str) -> StoredModel | None:
        """The dataset's last model that had at least NEWEST_GAMES fewer games than this one."""
        if dataset not in model.manifest["datasets"]:
            return None
        most_rows = model.manifest["labelled_rows"] - NEWEST_GAMES * ROWS_PER_GAME
        for other in registry.newest_first(self.lake, model.game):
            is_earlier = other.id < model.id and other.manifest["labelled_rows"] <= most_rows
            if is_earlier and dataset in other.manifest["datasets"]:
                return other
        return None

    def _labelled_new_to(self, model: StoredModel, dataset: str) -> DataFrame:
        arrived = self.since_training(model, [dataset]) if dataset in model.manifest["datasets"] else None
        if arrived:
            return exclude_training_games(arrived.rows(LABEL), model, came_later=True)
        labelled = self.lake.scan(FEATURES, addresses=True, dataset=dataset).where(F.col(LABEL).isNotNull())
        return exclude_training_games(labelled, model)

    def _test_rows(self, dataset: str, champion: StoredModel, challenger: StoredModel) -> DataFrame:
        """The rows that came after both models, and the challenger's holdout among those that came between them."""
        after_both = self.since_training(challenger, [dataset])
        if not after_both:
            return exclude_training_games(self._labelled_new_to(champion, dataset), challenger)
        later_keys = after_both.rows(LABEL).select(*FEATURES.key)
        between = self._labelled_new_to(champion, dataset).join(later_keys, FEATURES.key, "left_anti")
        later = exclude_training_games(after_both.rows(LABEL), champion, came_later=True)
        held_out = exclude_training_games(between, challenger)
        return held_out.unionByName(exclude_training_games(later, challenger, came_later=True))


def _overconfidence(outcomes: Outcomes) -> Mean:
    """By how much the side that the model favours wins less often than it says."""
    favours_player = outcomes.index.get_level_values("bin") >= 0
    excess = (outcomes.probability - outcomes.wins) * np.where(favours_player, 1, -1)
    buckets = by_bucket(outcomes.assign(excess=excess))
    return Mean.of(buckets.excess, buckets.rows)


def _ready(rows: DataFrame) -> DataFrame:
    """The outcome of joins, computed once and ready for `map_batches`."""
    return regroup(rows, [*FEATURES.key, "game_id", LABEL, *HERO_COLUMNS]).localCheckpoint(eager=False)
