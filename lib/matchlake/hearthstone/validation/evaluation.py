"""A model's figures on labelled games that it was not trained on."""

import logging
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.scoring.predictions import score_unscored
from matchlake.hearthstone.tables import CURVES, FEATURES, PREDICTIONS
from matchlake.hearthstone.validation import binning, leakage, metrics, splits
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import METRICS, StoredModel
from matchlake.lake.summary import Summary

log = logging.getLogger(__name__)


def evaluate(lake: Lake, datasets: Sequence[str], model: StoredModel) -> Summary:
    """Score what is not yet scored, measure the model, and store its figures and curves."""
    name = ", ".join(datasets)
    labelled = splits.labelled_rows(lake, datasets)
    labelled_count = lake.count(FEATURES, not_null="decision", dataset=list(datasets))
    if not labelled_count:
        raise MatchlakeError(
            f"{name} has no labels; add them with `matchlake hearthstone ingest --labels FILE --dataset ...`"
        )
    log.info("Measuring it on the games that it was not trained on")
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
    slices = [*binning.SLICE_COLUMNS, "dataset"] if len(set(datasets)) > 1 else binning.SLICE_COLUMNS
    bins = binning.bin_predictions_in_spark(
        scored.select("probability", "decision", "group", *slices), ["all", *slices]
    )
    figures, tenths = metrics.compute(bins), metrics.calibration(bins)
    context = {"model_id": model.id, "stage": "test", "dataset": name}
    for table, rows in ((METRICS, figures.assign(member="stack")), (CURVES, metrics.curves(bins))):
        lake.writer(table).replace(rows.assign(run_id=lake.run.id, is_leaky=False, **context), **context)

    details = {"model_id": model.id, "rows": test_count} | metrics.overall(figures)
    details["calibration_error"] = _calibration_error(tenths)
    lake.run.details.update(details)
    text = _describe(f"Model {model.id} on {name}:", figures, labelled_count - test_count)
    return Summary(f"{text}\n{_describe_calibration(tenths)}", details | {"calibration": tenths.to_dict("records")})


def _test_rows(labelled: DataFrame, model: StoredModel) -> DataFrame:
    """The rows of other games than the model's own, with the columns that the figures are sliced by."""
    hero, group = F.col("player_hero_card_id").alias("hero"), F.xxhash64(splits.group()).alias("group")
    rows = leakage.exclude_training_games(labelled, model)
    return rows.select(*FEATURES.key, "decision", "turn", hero, group).localCheckpoint()


def _describe(heading: str, figures: pd.DataFrame, left_out: int) -> str:
    lines = [heading, f"  {'all':14}{metrics.headline(figures)}"]
    for route in figures.slice_value[figures.slice == "route"].unique():
        lines.append(f"  {route + ' cards':14}{metrics.headline(figures, 'route', route)}")
    for dataset in metrics.by_slice(figures, "dataset"):
        lines.append(f"  {'dataset ' + dataset:13} {metrics.headline(figures, 'dataset', dataset)}")
    if left_out:
        lines.append(f"  Left out {left_out:,} rows that may come from games that the model was trained on.")
    return "\n".join(lines)


def _calibration_error(tenths: pd.DataFrame) -> float:
    return float((tenths.predicted - tenths.won).abs() @ tenths.rows / tenths.rows.sum())


def _describe_calibration(tenths: pd.DataFrame) -> str:
    lines = [f"Calibration: a prediction is off by {100 * _calibration_error(tenths):.1f} points on average"]
    lines.append(f"  {'range':14}{'predicted':>9}{'won':>8}{'rows':>11}")
    for row in tenths.itertuples():
        lines.append(f"  {f'{row.low:.0%} to {row.low + 0.1:.0%}':14}{row.predicted:9.1%}{row.won:8.1%}{row.rows:11,}")
    return "\n".join(lines)
