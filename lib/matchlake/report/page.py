"""Reads the tables and fills in the page. A section whose tables are empty is left out."""

import json
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from matchlake.lake.errors import UsageError
from matchlake.lake.schema import table_named
from matchlake.lake.tables import Lake, collect
from matchlake.report import charts

ENDINGS = {"failed": "failed", "blocked": "was blocked", "killed": "was killed"}
RUNS_SHOWN, COMPARISONS_SHOWN, BARS = 25, 4, 12


def render(lake: Lake, game_id: str | None = None) -> str:
    read = partial(_rows, lake)
    runs = read("ops.runs", lambda rows: rows.orderBy(F.desc("run_id")).limit(500))
    models = read("ops.models", lambda rows: rows.where("is_current")).set_index("game")
    ids = models.model_id.tolist()
    figures = read("ops.metrics", model_id=ids)
    comparisons = _comparisons(read("ops.drift", _latest_comparisons))
    content: dict[str, Any] = {
        "lake": str(lake.root),
        "now": datetime.now(UTC),
        "runs": runs.head(RUNS_SHOWN)
        .assign(seconds=(runs.ended_at - runs.started_at).dt.total_seconds())
        .to_dict("records"),
        "comparisons": comparisons,
        "models": {game: row.to_dict() for game, row in models.iterrows()},
        "is_synthetic": bool((runs.job == "demo").any()) or any(run.details.get("synthetic") for run in lake.runs),
        "attention": _attention(runs, comparisons, models, read("ops.quarantine", _by_reason)),
    }
    if "hearthstone" in models.index:
        model_id = models.model_id["hearthstone"]
        own = _with_series(figures[figures.model_id == model_id])
        points = _with_series(read("ops.curves", model_id=model_id))
        content["hearthstone"] = _win_model(own, points, read("ops.importances", model_id=model_id))
        content["game"] = _game(lake, model_id, game_id)
    if len(cells := read("hearthstone.study")):
        content["study"] = charts.study(cells[cells.run_id == cells.run_id.max()])
    if "dota" in models.index:
        model_id = models.model_id["dota"]
        own = _with_series(figures[figures.model_id == model_id])
        ranking = own[own.metric != "role_accuracy"].pivot(
            index=["series", "slice_value", "member"], columns="metric", values="value"
        )
        content["dota"] = {
            "ranking": ranking.reset_index().to_dict("records"),
            "role_accuracy": own.sort_values("stage").value[own.metric == "role_accuracy"].tolist()[:1],
            "map": charts.hero_map(
                read("dota.hero_embeddings", lambda rows: rows.drop("embedding"), model_id=model_id)
            ),
        }
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["figure"] = lambda figure: json.loads(figure.to_json())
    pages.tests["known"] = pd.notna
    template = pages.from_string((files("matchlake.report") / "page.html").read_text(encoding="utf-8"))
    return template.render(plotly=Markup(get_plotlyjs()), **content)


def _rows(lake: Lake, name: str, narrow: Any = lambda rows: rows, **equal: Any) -> pd.DataFrame:
    return collect(narrow(lake.read(table_named(name), **equal)))


def _by_reason(quarantine: DataFrame) -> DataFrame:
    reason = F.regexp_replace("reason", '": .*$', '"').alias("reason")
    return quarantine.groupBy("game", "dataset", reason).count().orderBy(F.desc("count")).limit(5)


def _latest_comparisons(drift: DataFrame) -> DataFrame:
    newest = F.max("run_id").over(Window.partitionBy("game", "dataset"))
    return (
        drift.withColumn("newest", newest)
        .where("run_id = newest")
        .where("is_shifted OR kind IN ('affected', 'unseen', 'rate')")
    )


def _comparisons(drift: pd.DataFrame) -> list[dict[str, Any]]:
    found = []
    for (_, game, dataset, reference), rows in list(drift.groupby(["run_id", "game", "dataset", "reference"]))[::-1][
        :COMPARISONS_SHOWN
    ]:
        rates = rows[rows.kind == "rate"].assign(move=(rows.value - rows.reference_value).abs()).nlargest(BARS, "move")
        others = rows[rows.is_shifted & ~rows.kind.isin(["unseen", "rate"])].sort_values(
            ["kind", "effect"], ascending=[True, False]
        )
        found.append(
            {
                "game": game,
                "dataset": dataset,
                "reference": reference,
                "things": "cards" if game == "hearthstone" else "heroes",
                "flagged": int(rows.is_shifted.sum()),
                "unseen": rows[rows.kind == "unseen"]
                .groupby("item")["count"]
                .sum()
                .sort_values(ascending=False)
                .index.tolist(),
                "affected": rows.value[(rows.kind == "affected") & (rows.item == "rows")].sum(),
                "others": others.groupby("kind").head(4).to_dict("records"),
                "movers": charts.movers(rates) if len(rates) else None,
            }
        )
    return found


def _attention(
    runs: pd.DataFrame, comparisons: list[dict[str, Any]], models: pd.DataFrame, rejected: pd.DataFrame
) -> list[str]:
    latest = runs.drop_duplicates(["job", "dataset"])
    notes = [
        f"The latest {run.job}{f' of {run.dataset}' if pd.notna(run.dataset) else ''} {ENDINGS[run.status]}"
        + (f": {run.error}" if pd.notna(run.error) else ".")
        for run in latest[latest.status != "succeeded"].head(5).itertuples()
    ]
    for found in comparisons:
        unseen = f": {len(found['unseen']):,} unseen {found['things']}, in {found['affected']:.0%} of rows" * bool(
            found["unseen"]
        )
        notes += [
            f"{found['game'].title()} dataset {found['dataset']} has shifted from {found['reference']}{unseen}."
        ] * bool(found["flagged"])
    notes += [
        f"The current {game} model was validated on a split by row, so its figures are leaky."
        for game in models.index[models.is_leaky]
    ]
    return notes + [
        f"{row['count']:,} quarantined from {row['game']} dataset {row['dataset']}: {row['reason']}."
        for row in rejected.to_dict("records")
    ]


def _with_series(rows: pd.DataFrame) -> pd.DataFrame:
    names = [
        f"test: {dataset}" if stage == "test" else "validation" + " (leaky)" * bool(is_leaky)
        for stage, dataset, is_leaky in zip(rows.stage, rows.dataset, rows.is_leaky, strict=True)
    ]
    return rows.assign(series=names)


def _win_model(figures: pd.DataFrame, points: pd.DataFrame, importances: pd.DataFrame) -> dict[str, Any]:
    overall, auc = figures[figures.slice == "all"], figures[figures.metric == "auc"]
    board = overall.pivot(index=["series", "member"], columns="metric", values="value").reindex(
        columns=["auc", "log_loss", "accuracy"]
    )
    board = board.join(auc[auc.slice == "all"].set_index(["series", "member"])[["low", "high", "rows", "groups"]])
    return {
        "leaderboard": board.reset_index().sort_values(["series", "log_loss"]).to_dict("records"),
        "roc": charts.curve(points[points.curve == "roc"], "false positive rate", "true positive rate"),
        "calibration": charts.curve(points[points.curve == "calibration"], "predicted", "won"),
        "by_turn": charts.auc_by(auc[auc.slice == "turn"], "turn"),
        "by_route": charts.auc_by(auc[auc.slice == "route"], "route"),
        "importance": charts.importance(importances[importances.member == "lightgbm"].nlargest(20, "importance")),
    }


def _game(lake: Lake, model_id: str, game_id: str | None) -> dict[str, Any] | None:
    """The named game, or else the scored one whose probability ranged widest."""
    snapshots = lake.read("hearthstone.snapshots", **({"game_id": game_id} if game_id else {})).where(
        "game_step IS NOT NULL"
    )
    scored = snapshots.join(
        lake.read("hearthstone.predictions", model_id=model_id), ["dataset", "gamestate_id"], "inner"
    )
    view = ["dataset", "game_id", "went_first"]
    scored = scored.select(*view, "game_step", "turn", "decision", "win_probability")
    widest = (
        scored.groupBy(*view).agg(F.stddev("win_probability").alias("spread")).orderBy(F.desc("spread"), *view).take(1)
    )
    if not widest and game_id:
        raise UsageError(f"the current model has scored no game {game_id!r}; game ids are in hearthstone.snapshots")
    if not widest:
        return None
    steps = collect(
        scored.where(
            F.struct(*view).eqNullSafe(
                F.struct(*(F.lit(widest[0][name]).cast(scored.schema[name].dataType).alias(name) for name in view))
            )
        )
    )
    steps = steps.sort_values("game_step", ignore_index=True)
    return steps.iloc[0].to_dict() | {"chart": charts.game(steps)}
