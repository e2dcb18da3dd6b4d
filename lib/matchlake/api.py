"""matchlake from a notebook, on your own SparkSession. docs/python.md has examples."""

import typing
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.command.cli import COMMANDS
from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.scoring import predictions as scoring
from matchlake.hearthstone.tables import GAME
from matchlake.hearthstone.training import boosting
from matchlake.hearthstone.training import train as training
from matchlake.hearthstone.validation import metrics as measures
from matchlake.hearthstone.validation import splits
from matchlake.lake import wide
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.queries import query as sql
from matchlake.lake.summary import Summary

__all__ = ["Lake", "MatchlakeError", "feature_matrix", "measure", "predict", "run", "sql"]


def run(lake: Lake, command: str, **options: Any) -> Summary:
    """Run a job by its command's name. Where the job takes several values, one may be given without a list."""
    if command not in COMMANDS:
        raise UsageError(f"there is no command {command!r}; the commands are {', '.join(COMMANDS)}")
    job = import_module(f"matchlake.jobs.{command.replace(' ', '_')}").run
    for name, kind in typing.get_type_hints(job).items():
        if name in options and "list[" in str(kind) and not isinstance(options[name], list | tuple | None):
            options[name] = [options[name]]
    return job(lake, **options)


def feature_matrix(lake: Lake, dataset: str | Sequence[str], seed: int = 0) -> tuple[DataFrame, list[str]]:
    """The labelled rows as `train` sees them, and the names of the values in `features`.

    The other columns are `dataset`, `gamestate_id`, `decision`, `group` and `fold`. No game crosses a fold, and for
    the same seed the folds are those of the leaderboard.
    """
    labelled = training.labelled_rows(lake, [dataset] if isinstance(dataset, str) else dataset)
    rows, count = splits.split(labelled, splits.FOLDS, "games", seed)
    space = training.space_of(shift.profile_of(rows, count))
    rows, carried = rows.withColumnRenamed("part", "fold"), ["dataset", "gamestate_id", "decision", "group", "fold"]

    def expand(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            examples = boosting.examples(space.matrix(space.states(batch)), batch["decision"].to_numpy())
            yield batch.select(carried).append_column("features", examples["features"])

    schema = "dataset string, gamestate_id long, decision int, group string, fold int, features array<float>"
    return wide.map_batches(rows, space.inputs, carried, expand, schema), space.columns


def measure(predictions: DataFrame) -> pd.DataFrame:
    """The leaderboard's figures for your own held-out predictions: columns `probability`, `decision` and `group`."""
    rows = predictions.select("probability", "decision", F.xxhash64("group").alias("group"))
    return measures.metrics(measures.binned_in_spark(rows, ["all"])).drop(columns=["slice", "slice_value"])


def predict(lake: Lake, features: DataFrame, model: str | None = None) -> DataFrame:
    """Win probabilities for rows of `hearthstone.features`. Nothing is written."""
    return scoring.predict(features, registry.use(lake, GAME, model))
