"""Predictions, made on the executors."""

import logging
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.features.extraction import FEATURE_CACHE, NUMERIC
from matchlake.hearthstone.ingest.numbering import ID
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.tables import FEATURES, PREDICTIONS
from matchlake.lake import wide
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.quality import profile, suites

log = logging.getLogger(__name__)


def predict(features: DataFrame, stored: StoredModel) -> DataFrame:
    """Rows of `hearthstone.predictions` for rows of `hearthstone.features`."""
    model = WinModel.load(stored)
    if lacking := set(model.space.features) - set(NUMERIC):
        raise MatchlakeError(
            f"model {stored.id} needs the feature {lacking.pop()}, which this version lacks; train anew"
        )
    shared = features.sparkSession.sparkContext.broadcast(model)

    def each(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            states = shared.value.space.states(batch)
            scores = {"win_probability": shared.value.predict(states), "has_unseen_cards": states.has_unseen_cards}
            yield pa.record_batch({name: batch[name] for name in FEATURES.key} | scores)

    schema = f"dataset string, {ID} long, win_probability double, has_unseen_cards boolean"
    scored = wide.map_batches(features, model.space.inputs, FEATURES.key, each, schema)
    route = F.when(F.col("has_unseen_cards"), "unseen").otherwise("known")
    return scored.withColumns({"route": route, "model_id": F.lit(stored.id)})


def unscored(lake: Lake, dataset: str, stored: StoredModel) -> tuple[DataFrame, int]:
    """A snapshot's content never changes and nor does a model, so a prediction once made stands."""
    FEATURE_CACHE.refresh(lake)
    features, count = lake.locate(FEATURES, dataset=dataset), lake.require(FEATURES, [dataset])[dataset]
    if scored := lake.count(PREDICTIONS, dataset=dataset, model_id=stored.id):
        done = lake.read(PREDICTIONS, dataset=dataset, model_id=stored.id).select(ID)
        features = wide.by_file(features.join(done, ID, "left_anti"))
    return features, count - scored


def score(
    lake: Lake, dataset: str, stored: StoredModel, suite: suites.Suite, fail_on_shift: bool, only_new: bool = False
) -> Summary:
    """Check the dataset (or only its unscored rows) against the model's training data, then score what is due."""
    features, count = unscored(lake, dataset, stored)
    total = count if only_new else lake.count(FEATURES, dataset=dataset)
    details = {"model_id": stored.id, "scored": count}
    lake.run.details.update(details)
    if not total:
        return Summary(f"{dataset}: nothing new to score", details)
    log.info("Checking %s snapshots against the model's training data", f"{total:,}")
    checked = features if only_new else lake.locate(FEATURES, dataset=dataset)
    found = shift.check(lake, dataset, checked, total, profile.of_model(stored), suite, fail_on_shift)
    if count:
        log.info("Scoring %s snapshots", f"{count:,}")
        lake.append(PREDICTIONS, predict(features, stored))
    earlier = f" ({total - count:,} had been already)" if total > count else ""
    return Summary(
        f"{found.text}\n{dataset}: scored {count:,} snapshots with model {stored.id}{earlier}", found.details | details
    )
