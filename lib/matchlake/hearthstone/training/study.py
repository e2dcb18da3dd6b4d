"""The paper's Tables II and III: LightGBM at learning rate 1 over a grid of tree sizes, under both kinds of split."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pyspark import Broadcast
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.profiling import fit_encoder, profile_of
from matchlake.hearthstone.tables import STUDY
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.learners import require_both_outcomes
from matchlake.hearthstone.training.sample import Sample
from matchlake.hearthstone.validation import splits
from matchlake.hearthstone.validation.survey import survey
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary

log = logging.getLogger(__name__)

# The grid's two axes.
LEAVES = (10, 100, 1000, 10_000)
MIN_ROWS_IN_LEAF = (1, 10, 100, 1000, 10_000)
MAX_ROUNDS = 3000
PATIENCE = 10
TEST_ROWS = 100_000
TABLE_TITLES = {"holdout_auc": "Table II: AUC on B and C", "test_auc": "Table III: AUC on the test dataset"}
SPLIT_TITLES = {"games": "split by game", "rows": "split by row (leaky)"}
# One point of the grid: a row of `hearthstone.study`.
Cell = dict[str, Any]


def study(lake: Lake, datasets: Sequence[str], test: str | None, max_rows: int, seed: int) -> Summary:
    """Fit the grid under both splits, store it in `hearthstone.study`, and show it as the paper's tables."""
    if test in datasets:
        raise UsageError("--test must be another dataset than those trained on")
    labelled = splits.labelled_rows(lake, datasets)
    by_matchup = survey(labelled).by_matchup
    split_by_game, population = splits.split(labelled, splits.PAPER_SHARES, "games", seed, by_matchup)
    split_by_row, _ = splits.split(labelled, splits.PAPER_SHARES, "rows", seed, by_matchup)
    encoder = fit_encoder(profile_of(lake, split_by_game, population))
    test_batch = lake.spark.sparkContext.broadcast(_collect_test_rows(lake, encoder, test, seed))

    cells = []
    for split, rows in (("games", split_by_game), ("rows", split_by_row)):
        log.info("Fitting %d cells, split by %s", len(LEAVES) * len(MIN_ROWS_IN_LEAF), split)
        # A is three quarters of the sample.
        with Sample.draw(lake, encoder, rows, population, max_rows * 4 // 3, splits.PAPER_SHARES) as sample:
            cells += _fit_grid(sample, test_batch, split, seed)

    context = {"dataset": ", ".join(datasets), "test": test or ""}
    table = pd.DataFrame(cells).astype({"test_auc": float})
    lake.writer(STUDY).replace(table.assign(run_id=lake.run.id, **context), **context)
    return Summary(_format_tables(table), {"cells": cells})


def _collect_test_rows(lake: Lake, encoder: FeatureEncoder, dataset: str | None, seed: int) -> LabelledBatch | None:
    """A sample of the test dataset, if there is one and it has labels."""
    if not dataset:
        return None
    rows = splits.labelled_rows(lake, [dataset])
    row_count = rows.count()
    if not row_count:
        return None
    sample_key = splits.uniform_hash("gamestate_id", seed=seed)
    in_one_part = rows.withColumns({"group": splits.group(), "part": F.lit(0), "sample_key": sample_key})
    with Sample.draw(lake, encoder, in_one_part, row_count, TEST_ROWS, shares=[1.0]) as sample:
        batch = LabelledBatch.concat(sample.collect(sample.subset(row_count), lambda batch: batch))
    require_both_outcomes(batch.labels)
    return batch


def _fit_grid(sample: Sample, test_batch: Broadcast, split: str, seed: int) -> list[Cell]:
    """All the cells for one split. Each number of leaves is a task."""
    by_row = split == "rows"
    whole_sample = sample.subset(sample.population)
    fit_cells = partial(_fit_cells, encoder=sample.encoder, test_batch=test_batch, by_row=by_row, seed=seed)
    results = sample.run_tasks([(whole_sample, partial(fit_cells, leaves=leaves)) for leaves in LEAVES])
    return [cell | {"split": split, "is_leaky": by_row} for cells in results for cell in cells]


def _fit_cells(
    batch: LabelledBatch, leaves: int, encoder: FeatureEncoder, test_batch: Broadcast, by_row: bool, seed: int
) -> list[Cell]:
    """The cells with this number of leaves. Early stopping validates on a quarter of A, so B and C stay unseen."""
    import lightgbm

    is_in_a = batch.parts == 0
    training, validation = batch.take(is_in_a).inner_split(by_row)
    holdout = batch.take(~is_in_a)
    for rows in (training, validation, holdout):
        require_both_outcomes(rows.labels)
    # Without the pre-filter, one dataset serves every `min_data_in_leaf`.
    dataset_parameters = {"feature_pre_filter": False, "max_bin": 63, "verbose": -1}
    training_set = lightgbm.Dataset(encoder.matrix(training.snapshots), training.labels, params=dataset_parameters)
    validation_set = training_set.create_valid(encoder.matrix(validation.snapshots), validation.labels)
    holdout_matrix = encoder.matrix(holdout.snapshots)
    test = test_batch.value
    test_matrix = None if test is None else encoder.matrix(test.snapshots)

    cells = []
    for min_rows in MIN_ROWS_IN_LEAF:
        booster = _fit_until_no_gain(training_set, validation_set, leaves, min_rows, seed)
        cells.append(
            {
                "leaves": leaves,
                "min_rows_in_leaf": min_rows,
                "training_rows": len(training),
                "rounds": booster.best_iteration,
                "holdout_auc": _auc(booster, holdout_matrix, holdout.labels),
                "test_auc": None if test_matrix is None else _auc(booster, test_matrix, test.labels),
                "converged": booster.best_iteration + PATIENCE <= MAX_ROUNDS,
            }
        )
    return cells


def _fit_until_no_gain(training_set: Any, validation_set: Any, leaves: int, min_rows_in_leaf: int, seed: int) -> Any:
    import lightgbm

    parameters = {
        "objective": "binary",
        "metric": "auc",
        "learning_rate": 1,
        "num_leaves": leaves,
        "min_data_in_leaf": min_rows_in_leaf,
        "seed": seed,
        "verbose": -1,
    }
    early_stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
    return lightgbm.train(parameters, training_set, MAX_ROUNDS, [validation_set], callbacks=[early_stopping])


def _auc(booster: Any, matrix: np.ndarray, labels: np.ndarray) -> float:
    return roc_auc_score(labels, booster.predict(matrix, raw_score=True))


def _format_tables(cells: pd.DataFrame) -> str:
    cells = cells.assign(split=cells.split.map(SPLIT_TITLES))
    footnote_marks = np.where(cells.converged, "", "*")
    paragraphs = []
    for column, title in TABLE_TITLES.items():
        if cells[column].notna().any():
            formatted = cells.assign(auc=cells[column].map("{:.3f}".format) + footnote_marks)
            grid = formatted.pivot(index="min_rows_in_leaf", columns=["split", "leaves"], values="auc")
            paragraphs.append(f"{title}\n{grid.to_string()}")
    if not cells.converged.all():
        paragraphs.append(f"* not converged in {MAX_ROUNDS:,} rounds")
    if cells.test_auc.isna().all():
        paragraphs.append("Table III needs a --test dataset with labels.")
    return "\n\n".join(paragraphs)
