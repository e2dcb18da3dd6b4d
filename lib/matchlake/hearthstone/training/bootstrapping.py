"""Bootstrapped targets, the λ-returns of temporal-difference learning.

A game's result is a noisy target for its early states. What a model makes of the states that follow is less noisy,
so each row's target is mostly that, and the result counts for more the nearer the end is.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.win_model import member_logits
from matchlake.hearthstone.training.batches import LabelledBatch

# With each decision, this share of a target is passed on from later ones.
LAMBDA = 0.9


def with_targets(batch: LabelledBatch, encoder: FeatureEncoder, by_fold: Mapping[int, Member]) -> LabelledBatch:
    """Give a batch of whole games each fold's targets, by the model that was fitted without that fold.

    The final targets are by those models' mean.
    """
    values = special.expit(member_logits(list(by_fold.values()), encoder, batch.snapshots))
    returns = lambda_returns(np.column_stack([values, values.mean(axis=1)]), batch.metadata)
    return batch.with_targets(dict(zip([*by_fold, None], returns.T, strict=True)))


def lambda_returns(values: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    """A column of targets for each column of values. `rows` has `recording`, `step` and `decision`.

    A game's last row keeps its result, and so does a row whose step is negative. A sample may lack some steps.
    """
    steps = rows.step.to_numpy()
    in_order = rows.assign(row=np.arange(len(rows)))[steps >= 0].sort_values("step").groupby("recording").row
    chain = pd.DataFrame({"row": in_order.obj, "next": in_order.shift(-1), "left": in_order.cumcount(ascending=False)})
    targets = np.tile(rows.decision.to_numpy(float)[:, None], values.shape[1])
    # From the ends of all games backward.
    for _, links in chain.dropna().astype(int).groupby("left"):
        row, following = links.row.to_numpy(), links.next.to_numpy()
        passed_on = LAMBDA ** (steps[following] - steps[row])[:, None]
        targets[row] = (1 - passed_on) * values[following] + passed_on * targets[following]
    return targets
