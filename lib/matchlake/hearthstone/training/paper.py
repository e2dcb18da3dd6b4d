"""The `paper` recipe: Deja's two-layer stack and conditional model."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import linalg

from matchlake.hearthstone.features.encoder import States
from matchlake.hearthstone.model.members import Member, View
from matchlake.hearthstone.model.win_model import Route, first_layer
from matchlake.hearthstone.training import boosting, calibration, tuning
from matchlake.hearthstone.training.plans import (
    Plan,
    Settings,
    Trained,
    fit_across_executors,
    fit_in_tasks,
    in_order_of_part,
)
from matchlake.hearthstone.training.sample import Block, Sample
from matchlake.lake.lake import Lake

log = logging.getLogger(__name__)

SAMPLE_ROWS = 1_000_000
SHARD_ROWS = 200_000
HELD_OUT_ROWS = 150_000
A, B, C = (0,), (1, 2, 3, 4), 5
TOP_FEATURES = 100
TUNING_TREES = 20
_FOREST: tuning.Ranges = {"min_samples_leaf": (2, 200), "max_features": (0.03, 0.3)}
RANGES: dict[str, tuning.Ranges] = {
    "random_forest": _FOREST,
    "extra_trees": _FOREST,
    "xgboost": {
        "learning_rate": (0.02, 0.5),
        "colsample_bytree": (0.2, 1.0),
        "subsample": (0.4, 1.0),
        "max_depth": (2, 12),
        "min_child_weight": (1.0, 300.0),
    },
    "lightgbm": {
        "learning_rate": (0.02, 0.3),
        "num_leaves": (4, 1000),
        "min_data_in_leaf": (5, 500),
        "feature_fraction": (0.2, 1.0),
    },
    "logistic": {"l1": (0.003, 1.0), "C": (0.001, 1.0)},
}
CONSERVATIVE = {"num_iterations": 400, "learning_rate": 0.1, "num_leaves": 10, "max_bin": 63}
SECOND_LAYER = {"num_iterations": 100, "learning_rate": 0.05, "num_leaves": 8}


def sample_rows(settings: Settings) -> int:
    return settings.max_rows or SAMPLE_ROWS


def train(lake: Lake, sample: Sample, settings: Settings) -> Trained:
    space, seed = sample.space, settings.seed
    log.info("Pruning and scaling columns")
    (view,) = sample.fit(
        [(sample.rows(tuning.LARGE_ROWS, A), lambda block: pruned_and_scaled(space.matrix(block.states)))]
    )
    log.info("Tuning five members on the %d columns that remain, %d trials each", len(view.columns), settings.trials)
    plans, trials = _tuned(sample, view, settings)

    everything = sample.rows(sample.population, A)
    shards = everything.shards(-(-sample.size(everything) // SHARD_ROWS))
    for name in ("random_forest", "extra_trees"):
        plans[name] = replace(
            plans[name], parameters=plans[name].parameters | {"n_estimators": -(-settings.trees // len(shards))}
        )
    log.info("Fitting the forests, XGBoost and the logistic regression on A, in %d shard(s) each", len(shards))
    members = fit_in_tasks(sample, [(plan, shards) for name, plan in plans.items() if name != "lightgbm"], seed)
    log.info("Fitting a second forest on the first's %d most important columns", TOP_FEATURES)
    top = view.narrowed(np.sort(np.argsort(members[0].importance)[-TOP_FEATURES:]))
    members += fit_in_tasks(
        sample, [(replace(plans["random_forest"], name="top_features_forest", view=top), shards)], seed
    )
    members.append(fit_across_executors(sample, plans["lightgbm"], everything, seed))
    conservative = fit_across_executors(sample, Plan("conservative", "lightgbm", CONSERVATIVE, view), everything, seed)

    held = in_order_of_part(sample.collect(sample.rows(HELD_OUT_ROWS, (*B, C))))
    logits = first_layer([*members, conservative], space, held.states)
    log.info("Fitting the second layer on B")
    # C alone may be two or three groups, so each part of B takes a turn as C too. The one fitted on B is shipped.
    second = {part: _second_layer(lake, logits[:, :-1], held, part, seed) for part in {*held.part.tolist(), C}}

    def stacked(states: States, part: int) -> np.ndarray:
        return second[part].matrix_logits(logits[held.part == part, :-1])[:, None]

    names = [member.name for member in members]
    routes = {
        "known": (Route(names, second_layer="second_layer"), stacked),
        "unseen": (Route(["conservative"]), lambda states, part: first_layer([conservative], space, states)),
    }
    leaderboard = dict(zip([*names, "conservative"], logits.T, strict=True))
    validation = calibration.validate(space, held, routes, seed, leaderboard)  # type: ignore[arg-type]
    return Trained([*members, conservative, second[C]], validation, trials)


def pruned_and_scaled(matrix: np.ndarray) -> View:
    """Drop the columns that are constant, correlated above 0.95 with an earlier one, or a linear mix of others."""
    varying = np.flatnonzero(np.ptp(matrix, axis=0) > 0)
    correlation = np.atleast_2d(np.corrcoef(matrix[:, varying], rowvar=False))
    kept: list[int] = []
    for column in range(len(varying)):
        if np.all(np.abs(correlation[column, kept]) <= 0.95):
            kept.append(column)
    _, triangle, order = linalg.qr(correlation[np.ix_(kept, kept)], pivoting=True)
    columns = varying[np.sort(np.array(kept)[order[np.abs(np.diag(triangle)) > 1e-7]])]
    chosen = matrix[:, columns].astype(float)
    return View(columns.tolist(), chosen.mean(axis=0).tolist(), chosen.std(axis=0).tolist())


def _tuned(sample: Sample, view: View, settings: Settings) -> tuple[dict[str, Plan], pd.DataFrame]:
    plans = [
        Plan("random_forest", "forest", {"n_estimators": TUNING_TREES}, view),
        Plan("extra_trees", "forest", {"n_estimators": TUNING_TREES, "extra": True}, view),
        Plan("xgboost", "xgboost", {"n_estimators": 200, "max_bin": 64}, view),
        Plan("lightgbm", "lightgbm", {"num_iterations": 200, "max_bin": 63}, view),
        Plan("logistic", "linear", {}, view),
    ]
    space, by_row, rows = sample.space, settings.split == "rows", sample.rows(tuning.LARGE_ROWS * 4 // 3, A)
    tasks = [
        (
            rows,
            lambda block, plan=plan: tuning.tune(
                plan, RANGES[plan.name], space, block, settings.trials, by_row, settings.seed
            ),
        )
        for plan in plans
    ]
    results = sample.fit(tasks)  # type: ignore[arg-type]
    tuned = {
        plan.name: replace(plan, parameters=plan.parameters | best)
        for plan, (_, best) in zip(plans, results, strict=True)
    }
    return tuned, pd.DataFrame([row for trials, _ in results for row in trials])


def _second_layer(lake: Lake, logits: np.ndarray, held: Block, left_out: int, seed: int) -> Member:
    is_in = held.part != left_out
    # Whole games share a leaf if it is small, and the layer then learns their outcomes.
    plan = Plan("second_layer", "lightgbm", SECOND_LAYER | {"min_data_in_leaf": max(5, int(is_in.sum()) // 100)})
    examples = lake.frame(pa.table(boosting.examples(logits[is_in], held.won[is_in])))
    return plan.member([boosting.fit(examples, int(is_in.sum()), plan.parameters, seed)], boosting.engine())
