"""Predictions, made on the executors."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.features.from_snapshots import map_encodable
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.tables import FEATURES, ID, PREDICTIONS, SNAPSHOTS
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.lake.tables.batches import regroup
from matchlake.lake.tables.conditions import Between
from matchlake.lake.tables.reader import scan_files
from matchlake.quality import profile, suites

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Unscored:
    """The rows of `hearthstone.features` that a model has no prediction for."""

    features: DataFrame
    count: int


def predict(lake: Lake, features: DataFrame, stored: StoredModel) -> DataFrame:
    """Rows of `hearthstone.predictions` for rows of `hearthstone.features`."""
    model = WinModel.load(stored, lake.plugins)
    broadcast = features.sparkSession.sparkContext.broadcast(model)

    def predict_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            encoded = broadcast.value.encoder.encode(batch)
            scores = {"win_probability": broadcast.value.predict(encoded), "has_unseen_cards": encoded.has_unseen_cards}
            yield pa.record_batch({name: batch[name] for name in FEATURES.key} | scores)

    schema = f"dataset string, {ID} long, win_probability double, has_unseen_cards boolean"
    scored = map_encodable(lake, features, model.encoder, FEATURES.key, predict_batches, schema)
    route = F.when(F.col("has_unseen_cards"), "unseen").otherwise("known")
    return scored.withColumns({"route": route, "model_id": F.lit(stored.id)})


def unscored(lake: Lake, dataset: str, model: StoredModel) -> Unscored | None:
    """None if every row is scored. A prediction stands until its snapshot is changed or deleted, and then it goes."""
    total = lake.count(FEATURES, dataset=dataset)
    scored = lake.count(PREDICTIONS, dataset=dataset, model_id=model.id)
    if scored == total:
        return None
    if not scored:
        return Unscored(lake.scan(FEATURES, addresses=True, dataset=dataset), total)
    if newest := _newest_if_unscored(lake, dataset, model, total - scored):
        return Unscored(newest, total - scored)
    scored_ids = lake.scan(PREDICTIONS, dataset=dataset, model_id=model.id).select(ID)
    remaining = lake.scan(FEATURES, addresses=True, dataset=dataset).join(scored_ids, ID, "left_anti")
    count = remaining.count()
    return Unscored(regroup(remaining, FEATURES.key), count) if count else None


def _newest_if_unscored(lake: Lake, dataset: str, model: StoredModel, count: int) -> DataFrame | None:
    """The newest files' rows, if they are as many as lack a prediction, and none has one. Older rows stay unread."""
    stored = lake.open(FEATURES)
    files = sorted(stored.files_in({"dataset": dataset}), key=lambda file: -file.modified)
    totals = list(accumulate(file.rows or 0 for file in files))
    if not stored.is_plain() or count not in totals or any(file.rows is None for file in files):
        return None
    newest = files[: totals.index(count) + 1]
    rows = scan_files(lake.spark, stored, newest)
    nearby: dict[str, Any] = {"dataset": dataset, "model_id": model.id}
    if all(ID in file.ranges for file in newest):
        nearby[ID] = Between.spanning(np.array([file.ranges[ID] for file in newest]))
    if not lake.open(PREDICTIONS).files_in(nearby):
        return rows
    scored = lake.scan(PREDICTIONS, **nearby).join(rows.select(ID), ID, "left_semi")
    return None if scored.count() else rows


def score_unscored(lake: Lake, dataset: str, model: StoredModel) -> int:
    """Store the predictions that the dataset lacks, and give their number."""
    pending = unscored(lake, dataset, model)
    if not pending:
        return 0
    log.info("Scoring %s snapshots", f"{pending.count:,}")
    lake.writer(PREDICTIONS).append(predict(lake, pending.features, model))
    return pending.count


def score(lake: Lake, dataset: str, model: StoredModel, suite: suites.Suite, fail_on_shift: bool) -> Summary:
    """Check the dataset against the model's training data, then score what is due."""
    total = lake.require(SNAPSHOTS, [dataset])[dataset]
    lake.run.details["model_id"] = model.id
    own = WinModel.load(model, lake.plugins).encoder.own_features
    log.info("Checking %s snapshots against the model's training data", f"{total:,}")
    with suites.preloading(lake):
        check = shift.check(lake, [dataset], profile.of_model(model), own, suite, fail_on_shift)
    count = lake.run.details["scored"] = score_unscored(lake, dataset, model)
    earlier = f" ({total - count:,} had been already)" if total > count else ""
    text = f"{check.text}\n{dataset}: scored {count:,} snapshots with model {model.id}{earlier}"
    return Summary(text, check.details | {"model_id": model.id, "scored": count})
