"""The paper's Tables II and III: LightGBM at learning rate 1 over tree sizes, under both kinds of split."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.extraction import FEATURE_CACHE
from matchlake.hearthstone.tables import STUDY
from matchlake.hearthstone.training import tuning
from matchlake.hearthstone.training.learners import require_both_outcomes
from matchlake.hearthstone.training.sample import Block, Sample
from matchlake.hearthstone.training.train import labelled_rows, space_of
from matchlake.hearthstone.validation import splits
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary

log = logging.getLogger(__name__)

LEAVES = (10, 100, 1000, 10_000)
ROWS_IN_LEAF = (1, 10, 100, 1000, 10_000)
MOST_ROUNDS, PATIENCE = 3000, 10
TEST_ROWS = 100_000


def study(lake: Lake, datasets: Sequence[str], test: str | None, max_rows: int, seed: int) -> Summary:
    if test in datasets:
        raise UsageError("--test must be another dataset than those trained on")
    FEATURE_CACHE.refresh(lake)
    labelled = labelled_rows(lake, datasets)
    splits_made = {by: splits.split(labelled, splits.A_B_C, by, seed) for by in ("games", "rows")}  # type: ignore[arg-type]
    rows, population = splits_made["games"]
    space = space_of(shift.profile_of(rows, population))
    judged = lake.spark.sparkContext.broadcast(_test_block(lake, space, test, seed))
    cells = []
    for by, (rows, _) in splits_made.items():
        log.info("Fitting %d cells, split by %s", len(LEAVES) * len(ROWS_IN_LEAF), by)
        sample = Sample.draw(space, rows, population, max_rows * 4 // 3, splits.A_B_C)
        tasks = [
            (
                sample.rows(population),
                lambda block, leaves=leaves, by=by: _cells(space, block, judged.value, leaves, by == "rows", seed),
            )
            for leaves in LEAVES
        ]
        cells += [cell | {"split": by, "is_leaky": by == "rows"} for found in sample.fit(tasks) for cell in found]  # type: ignore[arg-type]
        sample.blocks.unpersist()
    context = {"dataset": ", ".join(datasets), "test": test or ""}
    table = pd.DataFrame(cells).astype({"test_auc": float})
    lake.replace(STUDY, table.assign(run_id=lake.run.id, **context), **context)
    return Summary(_tables(table), {"cells": cells})


def _test_block(lake: Lake, space: FeatureEncoder, test: str | None, seed: int) -> Block | None:
    rows = labelled_rows(lake, [test]) if test else None
    if rows is None or not (count := rows.count()):
        return None
    ranked = rows.withColumns(
        {"group": splits.group(), "part": F.lit(0), "rank": splits.chance("gamestate_id", seed=seed)}
    )
    sample = Sample.draw(space, ranked, count, TEST_ROWS, [1.0])
    block = sample.collect(sample.rows(count))
    sample.blocks.unpersist()
    require_both_outcomes(block.won)
    return block


def _cells(
    space: FeatureEncoder, block: Block, test: Block | None, leaves: int, by_row: bool, seed: int
) -> list[dict[str, Any]]:
    """Early stopping watches a part of A, so that B and C stay untouched."""
    import lightgbm

    a, held = block.take(block.part == 0), block.take(block.part != 0)
    is_watched = tuning.inner_split(a, by_row)
    fitting, watched = a.take(~is_watched), a.take(is_watched)
    for rows in (fitting, watched, held):
        require_both_outcomes(rows.won)
    data = lightgbm.Dataset(
        space.matrix(fitting.states), fitting.won, params={"feature_pre_filter": False, "max_bin": 63, "verbose": -1}
    )
    watch = data.create_valid(space.matrix(watched.states), watched.won)
    scored = {"holdout_auc": held, "test_auc": test}
    matrices = {name: space.matrix(rows.states) for name, rows in scored.items() if rows}
    cells = []
    for least in ROWS_IN_LEAF:
        parameters = {
            "objective": "binary",
            "metric": "auc",
            "learning_rate": 1,
            "num_leaves": leaves,
            "min_data_in_leaf": least,
        }
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        booster = lightgbm.train(
            parameters | {"seed": seed, "verbose": -1}, data, MOST_ROUNDS, [watch], callbacks=[stop]
        )
        aucs = {
            name: rows and roc_auc_score(rows.won, np.asarray(booster.predict(matrices[name], raw_score=True)))
            for name, rows in scored.items()
        }
        cell = {
            "leaves": leaves,
            "min_rows_in_leaf": least,
            "training_rows": len(fitting),
            "rounds": booster.best_iteration,
        }
        cells.append(cell | aucs | {"converged": booster.best_iteration + PATIENCE <= MOST_ROUNDS})
    return cells


def _tables(cells: pd.DataFrame) -> str:
    titles = {"holdout_auc": "Table II: AUC on B and C", "test_auc": "Table III: AUC on the test dataset"}
    cells = cells.assign(split=cells.split.map({"games": "split by game", "rows": "split by row (leaky)"}))
    texts = []
    for column, title in titles.items():
        if cells[column].notna().any():
            shown = cells.assign(auc=cells[column].map("{:.3f}".format) + np.where(cells.converged, "", "*"))
            grid = shown.pivot(index="min_rows_in_leaf", columns=["split", "leaves"], values="auc")
            texts.append(f"{title}\n{grid.to_string()}")
    texts += ["* not converged in 3,000 rounds"] * (not cells.converged.all())
    return "\n\n".join(texts + ["Table III needs a --test dataset with labels."] * bool(cells.test_auc.isna().all()))
