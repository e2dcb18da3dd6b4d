"""The part of `matchlake.api` that works on Spark."""

import os
import typing
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from matchlake.command.commands import COMMANDS, job_of
from matchlake.games import DERIVATIONS, DIGESTS, ROLLUPS
from matchlake.hearthstone.features.from_snapshots import fit_features, map_encodable
from matchlake.hearthstone.features.profiling import fit_encoder, profile_of
from matchlake.hearthstone.scoring import predictions as scoring
from matchlake.hearthstone.tables import GAME
from matchlake.hearthstone.training import boosting
from matchlake.hearthstone.validation import binning, metrics, splits
from matchlake.hearthstone.validation.survey import survey
from matchlake.lake import lake as lakes
from matchlake.lake.errors import UsageError
from matchlake.lake.models import registry
from matchlake.lake.plugins import PluginName, Plugins
from matchlake.lake.queries import query
from matchlake.lake.summary import Summary

sql = query


class Lake(lakes.Lake):
    """The lake at this URI; by default $MATCHLAKE_LAKE, else ./lake. Without a session, it starts one when needed."""

    def __init__(
        self,
        uri: "str | os.PathLike[str] | None" = None,
        spark: SparkSession | None = None,
        plugins: PluginName | Sequence[PluginName] | None = None,
    ) -> None:
        super().__init__(uri, spark, DERIVATIONS, ROLLUPS, DIGESTS)
        self.plugins = Plugins.of(plugins)


def run(lake: Lake, command: str, **options: Any) -> Summary:
    """Run a job by its command's name. Where the job takes several values, one may be given without a list."""
    if command not in COMMANDS:
        raise UsageError(f"there is no command {command!r}; the commands are {', '.join(COMMANDS)}")
    job = job_of(command)
    for name, kind in typing.get_type_hints(job).items():
        if name in options and "list[" in str(kind) and not isinstance(options[name], list | tuple | None):
            options[name] = [options[name]]
    with lake.with_plugins(options.pop("plugin", None)):
        return job(lake, **options)


def feature_matrix(lake: Lake, dataset: str | Sequence[str], seed: int = 0) -> tuple[DataFrame, list[str]]:
    """The labelled rows as `train` sees them, and the names of the values in `features`.

    The other columns are `dataset`, `gamestate_id`, `decision`, `group` and `fold`. No game crosses a fold, and for
    the same seed the folds are those of the leaderboard.
    """
    labelled = splits.labelled_rows(lake, [dataset] if isinstance(dataset, str) else dataset)
    rows, count = splits.split(labelled, splits.FOLD_SHARES, "games", seed, survey(labelled).by_matchup)
    own, _ = fit_features(lake, rows, list(lake.plugins.parts("feature").values()))
    encoder = fit_encoder(profile_of(lake, rows, count), own)
    kept = ["dataset", "gamestate_id", "decision", "group", "fold"]

    def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            features = boosting.as_lists(encoder.matrix(encoder.encode(batch)))
            yield batch.select(kept).append_column("features", features)

    schema = "dataset string, gamestate_id long, decision int, group string, fold int, features array<float>"
    matrix = map_encodable(lake, rows.withColumnRenamed("part", "fold"), encoder, kept, encode, schema)
    return matrix, encoder.matrix_columns


def measure(predictions: DataFrame) -> pd.DataFrame:
    """The leaderboard's figures for your own held-out predictions: columns `probability`, `decision` and `group`."""
    rows = predictions.select("probability", "decision", F.xxhash64("group").alias("group"))
    return metrics.compute(binning.bin_predictions_in_spark(rows, ["all"])).drop(columns=["slice", "slice_value"])


def predict(lake: Lake, features: DataFrame, model: str | None = None) -> DataFrame:
    """Win probabilities for rows of `hearthstone.features`. Nothing is written."""
    return scoring.predict(lake, features, registry.use(lake, GAME, model))
