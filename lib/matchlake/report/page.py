"""Fills in the page. A section whose tables are empty is left out."""

import json
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from pyspark.sql import functions as F

from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import MODELS
from matchlake.lake.spark.frames import collect
from matchlake.report import attention, models

RUNS_READ, RUNS_SHOWN = 500, 25


def render(lake: Lake, game_id: str | None = None) -> str:
    runs = collect(lake.read("ops.runs").orderBy(F.desc("run_id")).limit(RUNS_READ))
    runs["seconds"] = (runs.ended_at - runs.started_at).dt.total_seconds()
    current = {model["game"]: model for model in lake.rows(MODELS).to_pylist() if model["is_current"]}
    comparisons = attention.comparisons(lake)
    content: dict[str, Any] = {
        "lake": str(lake.root),
        "now": datetime.now(UTC),
        "runs": runs.head(RUNS_SHOWN).to_dict("records"),
        "comparisons": comparisons,
        "models": current,
        "is_synthetic": bool((runs.job == "demo").any()) or any(run.details.get("synthetic") for run in lake.runs),
        "attention": attention.notes(lake, runs, comparisons, current),
        "study": models.study(lake),
    }
    if model := current.get("hearthstone"):
        content["hearthstone"] = models.win_model(lake, model["model_id"])
    if model or game_id:
        content["game"] = models.game(lake, model["model_id"] if model else "", game_id)
    if model := current.get("dota"):
        content["dota"] = models.draft_model(lake, model["model_id"])
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["figure"] = lambda figure: json.loads(figure.to_json())
    pages.tests["known"] = pd.notna
    template = pages.from_string((files("matchlake.report") / "page.html").read_text(encoding="utf-8"))
    return template.render(plotly=Markup(get_plotlyjs()), **content)
