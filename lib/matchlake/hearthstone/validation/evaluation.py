"""A model's figures on labelled games that it was not trained on."""

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.scoring.predictions import score_unscored
from matchlake.hearthstone.tables import CURVES, FEATURES, PREDICTIONS
from matchlake.hearthstone.validation import binning, leakage, metrics, splits
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import METRICS
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary


def evaluate(lake: Lake, datasets: Sequence[str], model: StoredModel) -> Summary:
    """Score what is not yet scored, measure the model, and store its figures and curves."""
    name = ", ".join(datasets)
    labelled = splits.labelled_rows(lake, datasets)
    labelled_count = lake.count(FEATURES, not_null="decision", dataset=list(datasets))
    if not labelled_count:
        raise MatchlakeError(
            f"{name} has no labels; add them with `matchlake hearthstone ingest --labels FILE --dataset ...`"
        )
    test_rows = _test_rows(labelled, model)
    test_count = test_rows.count()
    if not test_count:
        raise MatchlakeError(
            f"model {model.id} was trained on the games in {name}, so they are no test of it; "
            "evaluate on other games, or see the validation figures in ops.metrics"
        )
    for dataset in dict.fromkeys(datasets):
        score_unscored(lake, dataset, model)

    predictions = lake.scan(PREDICTIONS, dataset=list(datasets), model_id=model.id)
    scored = test_rows.join(predictions, FEATURES.key, "inner").withColumnRenamed("win_probability", "probability")
    bins = binning.bin_predictions_in_spark(scored.select("probability", "decision", "group", *binning.SLICE_COLUMNS))
    figures = metrics.compute(bins)
    context = {"model_id": model.id, "stage": "test", "dataset": name}
    for table, rows in ((METRICS, figures.assign(member="stack")), (CURVES, metrics.curves(bins))):
        lake.writer(table).replace(rows.assign(run_id=lake.run.id, is_leaky=False, **context), **context)

    details = {"model_id": model.id, "rows": test_count} | metrics.overall(figures)
    lake.run.details.update(details)
    return Summary(_describe(f"Model {model.id} on {name}:", figures, labelled_count - test_count), details)


def _test_rows(labelled: DataFrame, model: StoredModel) -> DataFrame:
    """The rows of other games than the model's own, with the columns that the figures are sliced by."""
    hero, group = F.col("player_hero_card_id").alias("hero"), F.xxhash64(splits.group()).alias("group")
    rows = leakage.exclude_training_games(labelled, model)
    return rows.select(*FEATURES.key, "decision", "turn", hero, group).localCheckpoint()


def _describe(heading: str, figures: pd.DataFrame, left_out: int) -> str:
    lines = [heading, f"  {'all':14}{metrics.headline(figures)}"]
    for route in figures.slice_value[figures.slice == "route"].unique():
        lines.append(f"  {route + ' cards':14}{metrics.headline(figures, 'route', route)}")
    if left_out:
        lines.append(f"  Left out {left_out:,} rows that may come from games that the model was trained on.")
    return "\n".join(lines)
