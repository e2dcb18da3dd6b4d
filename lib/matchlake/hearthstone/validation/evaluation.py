"""A model's figures on labelled games that it was not trained on."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from matchlake.hearthstone.scoring import predictions as scoring
from matchlake.hearthstone.tables import CURVES, FEATURES, PREDICTIONS
from matchlake.hearthstone.training.train import labelled_rows
from matchlake.hearthstone.validation import leakage, splits
from matchlake.hearthstone.validation import metrics as measures
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import METRICS
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary


def evaluate(lake: Lake, datasets: Sequence[str], stored: StoredModel) -> Summary:
    name = ", ".join(datasets)
    pending = [scoring.unscored(lake, dataset, stored) for dataset in dict.fromkeys(datasets)]
    labelled = labelled_rows(lake, datasets)
    if not (available := labelled.count()):
        raise MatchlakeError(
            f"{name} has no labels; add them with `matchlake hearthstone ingest --labels FILE --dataset ...`"
        )
    columns: list[Column | str] = [
        "dataset",
        "gamestate_id",
        "decision",
        "turn",
        F.col("player_hero_card_id").alias("hero"),
        F.xxhash64(splits.group()).alias("group"),
    ]
    fresh = leakage.untouched(labelled, stored).select(*columns).localCheckpoint()
    if not (measured := fresh.count()):
        raise MatchlakeError(
            f"model {stored.id} was trained on the games in {name}, so they are no test of it; "
            "evaluate on other games, or see the validation figures in ops.metrics"
        )
    for features, count in pending:
        if count:
            lake.append(PREDICTIONS, scoring.predict(features, stored))
    predictions = lake.read(PREDICTIONS, dataset=list(datasets), model_id=stored.id)
    joined = fresh.join(predictions, FEATURES.key, "inner").withColumnRenamed("win_probability", "probability")
    bins = measures.binned_in_spark(joined.select("probability", "decision", "group", *measures.SLICES[1:]))
    figures = measures.metrics(bins)
    context = {"model_id": stored.id, "stage": "test", "dataset": name}
    for table, rows in ((METRICS, figures.assign(member="stack")), (CURVES, measures.curves(bins))):
        lake.replace(table, rows.assign(run_id=lake.run.id, is_leaky=False, **context), **context)

    lines = [f"Model {stored.id} on {name}:", f"  {'all':14}{measures.headline(figures)}"]
    lines += [
        f"  {route + ' cards':14}{measures.headline(figures, 'route', route)}"
        for route in figures.slice_value[figures.slice == "route"].unique()
    ]
    if measured < available:
        lines.append(
            f"  Left out {available - measured:,} rows that may come from games that the model was trained on."
        )
    details = {"model_id": stored.id, "rows": measured} | measures.overall(figures)
    lake.run.details.update(details)
    return Summary("\n".join(lines), details)
