"""Fits LightGBM across the executors: briefly, and then for long enough that a worker can be killed meanwhile."""

import logging
import re

import lightgbm
import numpy as np

from matchlake.command.launch import launch
from matchlake.hearthstone.training import boosting
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary

ROWS = 40_000


def run(lake: Lake) -> Summary:
    def examples(batches):
        for batch in batches:
            matrix = np.random.default_rng(batch["id"][0].as_py()).random((ROWS // 4, 10), np.float32)
            yield boosting.examples(matrix, matrix[:, 0] + matrix[:, 1] / 2 > 0.75)

    rows = lake.spark.range(0, 4, 1, 4).mapInArrow(examples, boosting.EXAMPLES_SCHEMA)
    for trees in (10, 1500):
        fit = boosting.fit(rows, ROWS, {"num_iterations": trees, "learning_rate": 0.002}, seed=0)
        low, high = lightgbm.Booster(model_str=fit.weights.decode()).predict([[0.1] * 10, [0.9] * 10])
        machines = re.search(r"num_machines: (\d+)", fit.weights.decode())[1]
        logging.getLogger("matchlake").info(f"{trees} trees: {fit.rows} rows, learnt {low < high}, {machines} machines")
    return Summary("")


launch(run)
