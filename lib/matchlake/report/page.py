"""Fills in the page. A section whose tables are empty is left out."""

import json
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from matchlake.hearthstone.tables import GAME as HEARTHSTONE
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import MODELS
from matchlake.lake.runs import RUNS
from matchlake.report import attention, models

RUNS_READ = 500
RUNS_SHOWN = 25


def render(lake: Lake, game_id: str | None = None) -> str:
    """The report's HTML. `game_id` names the Hearthstone game to chart."""
    runs = lake.read_arrow(RUNS).sort_by([("run_id", "descending")])[:RUNS_READ].to_pandas()
    runs["seconds"] = (runs.ended_at - runs.started_at).dt.total_seconds()
    current = {model["game"]: model for model in lake.read_records(MODELS) if model["is_current"]}
    comparisons = attention.comparisons(lake)
    content: dict[str, Any] = {
        "lake": str(lake.root),
        "now": datetime.now(UTC),
        "runs": runs.dropna(subset="started_at").head(RUNS_SHOWN).to_dict("records"),
        "comparisons": comparisons,
        "models": current,
        "is_synthetic": bool((runs.job == "demo").any()) or any(run.details.get("synthetic") for run in lake.runs),
        "attention": attention.notes(lake, runs, comparisons, current),
        "study": models.study(lake),
    }
    for game, model in current.items():
        content[game] = models.SECTIONS[game](lake, model["model_id"])
    if HEARTHSTONE in current or game_id:
        content["game"] = models.game(lake, current.get(HEARTHSTONE, {}).get("model_id", ""), game_id)
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["figure"] = lambda figure: json.loads(figure.to_json())
    pages.tests["known"] = pd.notna
    template = pages.from_string((files("matchlake.report") / "page.html").read_text(encoding="utf-8"))
    return template.render(plotly=Markup(get_plotlyjs()), **content)
