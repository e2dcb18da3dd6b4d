"""Predictions, in a pandas UDF; and submission files."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone import shift
from matchlake.hearthstone.features import FEATURE_CACHE
from matchlake.hearthstone.model import WinModel
from matchlake.hearthstone.numbering import ID, Places
from matchlake.hearthstone.sample import model_columns, states_of
from matchlake.hearthstone.tables import FEATURES, PREDICTIONS
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.job import Summary
from matchlake.lake.location import Location
from matchlake.lake.registry import StoredModel
from matchlake.lake.tables import Lake
from matchlake.quality import profile, suites

log = logging.getLogger(__name__)
# What a submission says for a record that was quarantined: it needs its line, and nothing is known of it.
NO_OPINION = 0.5


def predict(features: DataFrame, stored: StoredModel) -> DataFrame:
    """Rows of `hearthstone.predictions` for rows of `hearthstone.features`."""
    model = WinModel.load(stored)
    if lacking := set(model.space.features) - set(features.columns):
        raise MatchlakeError(
            f"model {stored.id} needs the feature {lacking.pop()}, which this version lacks; train anew"
        )
    shared = features.sparkSession.sparkContext.broadcast(model)

    def each(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frame in frames:
            packed = pa.record_batch(
                {name: pa.array(frame[name]) for name in ("numeric", "card_stats")}
                | {"card_names": pa.array(frame.card_names, pa.list_(pa.string()))}
            )
            states = states_of(shared.value.space, packed)
            is_unseen = states.has_unseen_cards
            scores = {"win_probability": shared.value.predict(states), "has_unseen_cards": is_unseen}
            yield frame[["dataset", ID]].assign(**scores, route=np.where(is_unseen, "unseen", "known"))

    schema = f"dataset string, {ID} long, win_probability double, has_unseen_cards boolean, route string"
    scored = features.select("dataset", ID, *model_columns(model.space)).mapInPandas(each, schema)
    return scored.withColumn("model_id", F.lit(stored.id))


def unscored(lake: Lake, dataset: str, stored: StoredModel) -> tuple[DataFrame, int]:
    """A snapshot's content never changes and nor does a model, so a prediction once made stands."""
    FEATURE_CACHE.refresh(lake)
    features, count = lake.read(FEATURES, dataset=dataset), lake.require(FEATURES, [dataset])[dataset]
    done = lake.read(PREDICTIONS, dataset=dataset, model_id=stored.id).select(ID)
    scored = done.count() if lake.version(PREDICTIONS) >= 0 else 0
    return features.join(done, ID, "left_anti") if scored else features, count - scored


def score(
    lake: Lake, dataset: str, stored: StoredModel, suite: suites.Suite, fail_on_shift: bool, only_new: bool = False
) -> Summary:
    """Check the dataset (or only its unscored rows) against the model's training data, then score what is due."""
    features, count = unscored(lake, dataset, stored)
    total = count if only_new else lake.require(FEATURES, [dataset])[dataset]
    details = {"model_id": stored.id, "scored": count}
    lake.run.details.update(details)
    if not total:
        return Summary(f"{dataset}: nothing new to score", details)
    log.info("Checking %s snapshots against the model's training data", f"{total:,}")
    checked = features if only_new else lake.read(FEATURES, dataset=dataset)
    found = shift.check(lake, dataset, checked, total, profile.of_model(stored), suite, fail_on_shift)
    if count:
        log.info("Scoring %s snapshots", f"{count:,}")
        lake.append(PREDICTIONS, predict(features, stored))
    earlier = f" ({total - count:,} had been already)" if total > count else ""
    return Summary(
        f"{found.text}\n{dataset}: scored {count:,} snapshots with model {stored.id}{earlier}", found.details | details
    )


def write_submission(lake: Lake, dataset: str, stored: StoredModel, out: Location) -> int:
    """One probability a line, in id order. It is streamed, so the driver never holds it all."""
    places = Places.stored(lake, dataset)
    is_ordered, without_id = places.survey()
    if without_id and not is_ordered:
        raise MatchlakeError(
            f"{without_id:,} record(s) came with no {ID} and the rest are not in id order, so their lines "
            "cannot be placed; read hearthstone.predictions instead"
        )
    predictions = lake.read(PREDICTIONS, dataset=dataset, model_id=stored.id)
    lines = places.lines_by_id().join(predictions, ID, "left")
    text = F.format_string("%.6f", F.coalesce("win_probability", F.lit(NO_OPINION)))
    pages = lines.groupBy(F.floor(F.col("line") / 100_000).alias("page")).agg(
        F.sort_array(F.collect_list(F.struct("line", text.alias("text")))).alias("lines")
    )
    count = 0
    with out.create() as stream:
        for page, size in (
            pages.orderBy("page").select(F.array_join("lines.text", "\n"), F.size("lines")).toLocalIterator()
        ):
            stream.write(page.encode() + b"\n")
            count += size
    return count
