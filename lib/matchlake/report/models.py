"""The report's sections on how the current models do."""

from typing import Any

import pandas as pd

from matchlake.dota import tables as dota_tables
from matchlake.dota.tables import EMBEDDINGS
from matchlake.dota.training.metrics import TASKS, WIN_TITLES
from matchlake.hearthstone import tables as hearthstone_tables
from matchlake.hearthstone.tables import CURVES, ID, IMPORTANCES, PREDICTIONS, SNAPSHOTS, STUDY
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import METRICS
from matchlake.lake.tables.schema import Table
from matchlake.report import charts

FEATURES_SHOWN = 20
GAMES_COMPARED = 200
ROWS_LOOKED_UP = 8000
# Both players of a game may have recorded it.
RECORDING = ["dataset", "game_id", "went_first"]


def win_model(lake: Lake, model_id: str) -> dict[str, Any]:
    """The leaderboard and the charts of a Hearthstone model."""
    figures = _measured(lake, METRICS, model_id)
    points = _measured(lake, CURVES, model_id)
    importances = lake.read_arrow(IMPORTANCES, model_id=model_id, member="lightgbm").to_pandas()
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
    """The named game, or else the one among some scored games whose probability ranged widest."""
    steps = _scored_steps(lake, model_id, game_id)
    if len(steps):
        by_recording = steps.groupby(RECORDING, dropna=False).win_probability
        widest = by_recording.ngroup()[by_recording.transform("std").fillna(0).idxmax()]
        in_order = steps[by_recording.ngroup() == widest].sort_values("game_step", ignore_index=True)
        return in_order.iloc[0].to_dict() | {"chart": charts.game(in_order)}
    if game_id:
        raise UsageError(f"the current model has scored no game {game_id!r}; game ids are in hearthstone.snapshots")
    return None


def study(lake: Lake) -> dict[str, Any] | None:
    """The latest `hearthstone study`, if there is one."""
    cells = lake.read_arrow(STUDY).to_pandas()
    latest = cells[cells.run_id == cells.run_id.max()]
    return latest.iloc[0].to_dict() | {"chart": charts.study(latest)} if len(latest) else None


def draft_model(lake: Lake, model_id: str) -> dict[str, Any]:
    """The figures and the hero map of a Dota model."""
    figures = _measured(lake, METRICS, model_id).sort_values("stage")
    is_roles = figures.metric == "role_accuracy"
    ranking = figures[figures.slice_value.isin(list(TASKS))].pivot(
        index=["series", "slice_value", "member"], columns="metric", values="value"
    )
    of_wins = figures[figures.slice_value.isin(list(WIN_TITLES))]
    wins = of_wins.assign(figure=of_wins.member + "_" + of_wins.metric).pivot(
        index=["series", "slice_value", "rows"], columns="figure", values="value"
    )
    return {
        "ranking": ranking.reset_index().to_dict("records"),
        "wins": wins.reset_index().replace({"slice_value": WIN_TITLES}).to_dict("records"),
        "role_accuracy": figures.value[is_roles].tolist()[:1],
        "map": charts.hero_map(lake.read_arrow(EMBEDDINGS, model_id=model_id).to_pandas()),
    }


def _scored_steps(lake: Lake, model_id: str, game_id: str | None) -> pd.DataFrame:
    """The decisions of the named game, or of some scored ones, with the model's predictions. It takes no JVM."""
    scored = sorted(lake.open(PREDICTIONS).datasets())
    datasets = [name for name in scored if lake.count(SNAPSHOTS, not_null="game_step", dataset=name)]
    if not datasets:
        return pd.DataFrame()
    game_ids = [game_id] if game_id else _some_scored_games(lake, model_id, datasets)
    columns = [*RECORDING, ID, "game_step", "turn", "decision"]
    steps = lake.read_arrow(SNAPSHOTS, columns, dataset=datasets, game_id=game_ids).to_pandas()
    steps = steps.dropna(subset="game_step").sort_values([*RECORDING, ID])
    if steps.empty:
        return steps
    of_steps = {"dataset": datasets, "model_id": model_id, ID: steps[ID].tolist()}
    return steps.merge(lake.read_arrow(PREDICTIONS, [*SNAPSHOTS.key, "win_probability"], **of_steps).to_pandas())


def _some_scored_games(lake: Lake, model_id: str, datasets: list[str]) -> list[str]:
    for dataset in datasets:
        for scored in lake.read_batches(PREDICTIONS, [ID], dataset=dataset, model_id=model_id):
            ids = scored[ID].head(ROWS_LOOKED_UP).tolist()
            steps = lake.read_arrow(SNAPSHOTS, ["game_id", "game_step"], dataset=dataset, gamestate_id=ids).drop_null()
            if len(steps):
                return sorted(steps["game_id"].unique().to_pylist())[:GAMES_COMPARED]
    return []


def _measured(lake: Lake, table: Table, model_id: str) -> pd.DataFrame:
    """A model's rows, with a `series` that says what they were measured on."""
    rows = lake.read_arrow(table, model_id=model_id).to_pandas()
    validation = rows.is_leaky.map({True: "validation (leaky)", False: "validation"})
    return rows.assign(series=validation.mask(rows.stage == "test", "dataset " + rows.dataset))


# What the page shows of each game's current model.
SECTIONS = {hearthstone_tables.GAME: win_model, dota_tables.GAME: draft_model}
