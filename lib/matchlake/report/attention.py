"""The report's lead: what shifted, and what else a person should look at."""

import re
from typing import Any

import pandas as pd
from pyspark.sql import Window
from pyspark.sql import functions as F

from matchlake.lake.lake import Lake
from matchlake.lake.spark.frames import collect
from matchlake.report import charts

ENDINGS = {"failed": "failed", "blocked": "was blocked", "killed": "was killed"}
COMPARISONS_SHOWN, NOTES_OF_A_KIND, BARS = 4, 5, 12


def comparisons(lake: Lake) -> list[dict[str, Any]]:
    """The latest check of each dataset, newest first."""
    drift = lake.read("ops.drift").where("is_shifted OR kind IN ('affected', 'unseen', 'rate')")
    drift = drift.withColumn("newest", F.max("run_id").over(Window.partitionBy("game", "dataset")))
    age = F.dense_rank().over(Window.orderBy(F.desc("run_id")))
    latest = collect(drift.where("run_id = newest").withColumn("age", age).where(F.col("age") <= COMPARISONS_SHOWN))
    return [_comparison(rows) for _, rows in latest.groupby("age")]


def notes(
    lake: Lake, runs: pd.DataFrame, compared: list[dict[str, Any]], models: dict[str, dict[str, Any]]
) -> list[str]:
    found = []
    latest = runs.drop_duplicates(["job", "dataset"])
    for run in latest[latest.status != "succeeded"].head(NOTES_OF_A_KIND).itertuples():
        job = f"{run.job} of {run.dataset}" if pd.notna(run.dataset) else run.job
        found.append(f"The latest {job} {ENDINGS[run.status]}" + (f": {run.error}" if pd.notna(run.error) else "."))
    current = [f"model {model['model_id']}" for model in models.values()]
    for check in compared:
        is_replaced = re.fullmatch(r"model \d{8}T\S+", check["reference"]) and check["reference"] not in current
        if check["flagged"] and not is_replaced:
            unseen = (
                f": {len(check['unseen']):,} unseen {check['things']}, in {check['affected']:.0%} of {check['rows']}"
            )
            shifted = f"{check['game'].title()} dataset {check['dataset']} has shifted from {check['reference']}"
            found.append(f"{shifted}{unseen if check['unseen'] else ''}. Retrain on the newer games.")
    found += [
        f"The current {game} model was validated on a split by row, so its figures are leaky."
        for game, model in models.items()
        if model["is_leaky"]
    ]
    reason = F.regexp_replace("reason", '": .*$', '"').alias("reason")
    rejected = lake.read("ops.quarantine").groupBy("game", "dataset", reason).count().orderBy(F.desc("count"))
    return found + [
        f"{count:,} quarantined from {game} dataset {dataset}: {why}."
        for game, dataset, why, count in rejected.take(NOTES_OF_A_KIND)
    ]


def _comparison(rows: pd.DataFrame) -> dict[str, Any]:
    check = rows.iloc[0][["game", "dataset", "reference"]].to_dict()
    rates = rows.assign(move=(rows.value - rows.reference_value).abs())[rows.kind == "rate"].nlargest(BARS, "move")
    others = rows[rows.is_shifted & ~rows.kind.isin(["unseen", "rate"])]
    others = others.sort_values(["kind", "effect"], ascending=[True, False])
    unseen = rows[rows.kind == "unseen"].groupby("item")["count"].sum().sort_values(ascending=False)
    things, unit = ("cards", "rows") if check["game"] == "hearthstone" else ("heroes", "matches")
    return check | {
        "things": things,
        "rows": unit,
        "flagged": int(rows.is_shifted.sum()),
        "unseen": unseen.index.tolist(),
        "affected": rows.value[(rows.kind == "affected") & (rows.item == "rows")].sum(),
        "others": others.groupby("kind").head(4).to_dict("records"),
        "movers": charts.movers(rates, unit) if len(rates) else None,
    }
