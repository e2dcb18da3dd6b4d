"""The report's lead: what shifted, and what else a person should look at."""

import json
from collections import Counter
from typing import Any

import pandas as pd

from matchlake.games import GAMES
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.lake import Lake
from matchlake.pipeline import alerts
from matchlake.pipeline.notes import load_all
from matchlake.quality.drift import DRIFT
from matchlake.quality.profile import model_id_of
from matchlake.report import charts

ENDINGS = {"failed": "failed", "blocked": "was blocked", "killed": "was killed"}
MAX_COMPARISONS = 4
MAX_NOTES_OF_A_KIND = 5
MAX_BARS = 12
# A row of `ops.models`, by game.
CurrentModels = dict[str, dict[str, Any]]


def comparisons(lake: Lake) -> list[dict[str, Any]]:
    """The latest check of each dataset, newest first."""
    checks = lake.read_arrow(DRIFT, ["game", "dataset", "run_id"])
    latest = checks.group_by(["game", "dataset"]).aggregate([("run_id", "max")])["run_id_max"].to_pylist()
    run_ids = sorted(set(latest), reverse=True)[:MAX_COMPARISONS]
    return [_comparison(lake.read_arrow(DRIFT, run_id=run_id).to_pandas()) for run_id in run_ids]


def notes(lake: Lake, runs: pd.DataFrame, compared: list[dict[str, Any]], models: CurrentModels) -> list[str]:
    """What needs attention, a sentence each."""
    leaky = [
        f"The current {game} model was validated on a split by row, so its figures are leaky."
        for game, model in models.items()
        if model["is_leaky"]
    ]
    open_alerts = alerts.still_open(lake.read_records(alerts.ALERTS))
    alerted = [f"{alerts.title(alert)}. {alert['message']}" for alert in open_alerts]
    # Where a pipeline runs, its alerts tell what still holds.
    watched = {(noted.game, noted.dataset) for noted in load_all(lake)}
    unwatched = [check for check in compared if (check["game"], check["dataset"]) not in watched]
    failed = _failed_runs(runs, bool(watched), bool(open_alerts))
    return alerted + failed + _shifts(unwatched, models) + leaky + _quarantined(lake)


def _failed_runs(runs: pd.DataFrame, has_pipelines: bool, has_alerts: bool) -> list[str]:
    latest = runs.dropna(subset="job").drop_duplicates(["job", "dataset"])
    if has_pipelines:
        is_step = latest.details.fillna("{}").map(lambda details: "is_step" in json.loads(details))
        latest = latest[~is_step.astype(bool)]
    if has_alerts:  # A run that fails before its steps begin raises none.
        latest = latest[latest.job != "run"]
    sentences = []
    for run in latest[latest.status != "succeeded"].head(MAX_NOTES_OF_A_KIND).itertuples():
        job = f"{run.job} of {run.dataset}" if pd.notna(run.dataset) else run.job
        cause = f": {run.error}" if pd.notna(run.error) else "."
        sentences.append(f"The latest {job} {ENDINGS[run.status]}{cause}")
    return sentences


def _shifts(compared: list[dict[str, Any]], models: CurrentModels) -> list[str]:
    current_ids = [model["model_id"] for model in models.values()]
    sentences = []
    for check in compared:
        model_id = model_id_of(check["reference"])
        is_against_replaced_model = model_id is not None and model_id not in current_ids
        if not check["flagged"] or is_against_replaced_model:
            continue
        sentence = f"{check['game'].title()} dataset {check['dataset']} has shifted from {check['reference']}"
        if check["unseen"]:
            sentence += (
                f": {len(check['unseen']):,} unseen {check['things']}, in {check['affected']:.0%} of {check['rows']}"
            )
        sentences.append(f"{sentence}. Retrain on the newer games.")
    return sentences


def _quarantined(lake: Lake) -> list[str]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for rejected in lake.read_batches(QUARANTINE, ["game", "dataset", "reason"]):
        rules = rejected.assign(reason=rejected.reason.str.replace('": .*$', '"', regex=True))
        counts.update(rules.value_counts().to_dict())
    return [
        f"{count:,} quarantined from {game} dataset {dataset}: {reason}."
        for (game, dataset, reason), count in counts.most_common(MAX_NOTES_OF_A_KIND)
    ]


def _comparison(rows: pd.DataFrame) -> dict[str, Any]:
    """What the page shows of one check's rows of `ops.drift`."""
    check = rows.iloc[0][["game", "dataset", "reference"]].to_dict()
    game = GAMES[check["game"]]
    moves = rows.assign(move=(rows.value - rows.reference_value).abs())
    rates = moves[rows.kind == "rate"].nlargest(MAX_BARS, "move")
    others = rows[rows.is_shifted & ~rows.kind.isin(["unseen", "rate"])]
    others = others.sort_values(["kind", "effect"], ascending=[True, False])
    unseen = rows[rows.kind == "unseen"].groupby("item")["count"].sum().sort_values(ascending=False)
    return check | {
        "things": game.items,
        "rows": game.rows,
        "flagged": int(rows.is_shifted.sum()),
        "unseen": unseen.index.tolist(),
        "affected": rows.value[(rows.kind == "affected") & (rows.item == "rows")].sum(),
        "others": others.groupby("kind").head(4).to_dict("records"),
        "movers": charts.movers(rates, game.rows) if len(rates) else None,
    }
