"""The report's sections on how the current models do."""

from typing import Any

import pandas as pd
from pyspark.sql import functions as F

from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.schema import Table
from matchlake.lake.spark.frames import collect
from matchlake.report import charts

FEATURES_SHOWN = 20
# Both players of a game may have recorded it.
VIEW = ["dataset", "game_id", "went_first"]


def win_model(lake: Lake, model_id: str) -> dict[str, Any]:
    figures, points = (_measured(lake, name, model_id) for name in ("ops.metrics", "ops.curves"))
    importances = collect(lake.read("ops.importances", model_id=model_id, member="lightgbm"))
    auc = figures[figures.metric == "auc"]
    board = figures[figures.slice == "all"].pivot(index=["series", "member"], columns="metric", values="value")
    board = board.reindex(columns=["auc", "log_loss", "accuracy"])
    board = board.join(auc[auc.slice == "all"].set_index(["series", "member"])[["low", "high", "rows", "groups"]])
    board = board.reset_index().assign(is_member=lambda rows: rows.member != "stack")
    return {
        "leaderboard": board.sort_values(["series", "is_member", "log_loss"]).to_dict("records"),
        "roc": charts.curve(points[points.curve == "roc"], "false positive rate", "true positive rate"),
        "calibration": charts.curve(
            points[points.curve == "calibration"], "predicted win probability", "share of rows won"
        ),
        "by_turn": charts.auc_by(auc[auc.slice == "turn"], "turn"),
        "by_route": charts.auc_by(auc[auc.slice == "route"], "route"),
        "importance": charts.importance(importances.nlargest(FEATURES_SHOWN, "importance")),
    }


def game(lake: Lake, model_id: str, game_id: str | None) -> dict[str, Any] | None:
    """The named game, or else the scored one whose probability ranged widest."""
    snapshots = lake.read("hearthstone.snapshots", **({"game_id": game_id} if game_id else {}))
    predictions = lake.read("hearthstone.predictions", model_id=model_id)
    scored = snapshots.where("game_step IS NOT NULL AND game_id IS NOT NULL").join(
        predictions, ["dataset", "gamestate_id"], "inner"
    )
    steps = F.collect_list(F.struct("game_step", "turn", "decision", "win_probability")).alias("steps")
    games = scored.groupBy(*VIEW).agg(F.stddev("win_probability").alias("spread"), steps)
    widest = collect(games.orderBy(F.desc("spread"), *VIEW).limit(1).select(*VIEW, F.inline("steps")))
    if len(widest):
        in_order = widest.sort_values("game_step", ignore_index=True)
        return in_order.iloc[0].to_dict() | {"chart": charts.game(in_order)}
    if game_id:
        raise UsageError(f"the current model has scored no game {game_id!r}; game ids are in hearthstone.snapshots")
    return None


def study(lake: Lake) -> dict[str, Any] | None:
    """The latest one."""
    cells = lake.rows(Table("hearthstone.study")).to_pandas()
    latest = cells[cells.run_id == cells.run_id.max()]
    return latest.iloc[0].to_dict() | {"chart": charts.study(latest)} if len(latest) else None


def draft_model(lake: Lake, model_id: str) -> dict[str, Any]:
    figures = _measured(lake, "ops.metrics", model_id).sort_values("stage")
    is_roles = figures.metric == "role_accuracy"
    ranking = figures[~is_roles].pivot(index=["series", "slice_value", "member"], columns="metric", values="value")
    return {
        "ranking": ranking.reset_index().to_dict("records"),
        "role_accuracy": figures.value[is_roles].tolist()[:1],
        "map": charts.hero_map(collect(lake.read("dota.hero_embeddings", model_id=model_id).drop("embedding"))),
    }


def _measured(lake: Lake, table: str, model_id: str) -> pd.DataFrame:
    """A model's rows, with a `series` that says what they were measured on."""
    validation = F.when(F.col("is_leaky"), "validation (leaky)").otherwise("validation")
    series = F.when(F.col("stage") == "test", F.concat(F.lit("dataset "), "dataset")).otherwise(validation)
    return collect(lake.read(table, model_id=model_id).withColumn("series", series))
