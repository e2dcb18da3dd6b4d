"""Several models side by side, on the games that none of them was trained on."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.game import Comparison
from matchlake.hearthstone.features.profiling import ROWS_PER_GAME
from matchlake.hearthstone.scoring.predictions import predict
from matchlake.hearthstone.tables import FEATURES
from matchlake.hearthstone.validation.leakage import exclude_training_games
from matchlake.hearthstone.validation.splits import labelled_rows
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.tables.batches import regroup


def compare(lake: Lake, datasets: Sequence[str], models: Sequence[StoredModel], min_games: int) -> Comparison:
    rows = labelled_rows(lake, datasets)
    for model in models:
        rows = exclude_training_games(rows, model)
    rows = regroup(rows, [*FEATURES.key, "game_id", "decision"]).localCheckpoint()
    games_without_id = F.count(F.when(F.isnull("game_id"), 1)) / ROWS_PER_GAME
    games = rows.agg(F.count_distinct("game_id") + games_without_id).collect()[0][0]
    losses = [_log_loss(rows, model) for model in models] if games >= min_games else []
    return Comparison(int(games), "log loss", losses)


def _log_loss(rows: DataFrame, model: StoredModel) -> float:
    scored = predict(rows, model).join(rows.select(*FEATURES.key, "decision"), FEATURES.key, "inner")
    win_probability = F.col("win_probability")
    of_outcome = F.when(F.col("decision") == 1, win_probability).otherwise(1 - win_probability)
    return scored.agg(F.avg(-F.log(F.greatest(of_outcome, F.lit(1e-7))))).collect()[0][0]
