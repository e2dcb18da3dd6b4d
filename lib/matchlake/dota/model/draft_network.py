"""The default model's inputs and its numpy forward pass.

Heroes are summed by their relation to the question. From those sums the network scores each hero directly, and also
decides how much each feature of the recent meta and of the teams' habits should count just now.
"""

import numpy as np

from matchlake.dota.model.drafts import LATEST_ALLY, Questions, index_in
from matchlake.dota.model.history import HABIT_HALF_LIVES, HABIT_KINDS, History

Weights = dict[str, np.ndarray]
HABITS = len(HABIT_HALF_LIVES) * HABIT_KINDS
# The features are many and alike, so their gates must move more slowly than the other weights.
GATE_SCALE = 0.1
# Counts of entries stand in for the step, so no draft order is built in.
COUNTS = np.arange(1, 8)


def inputs_of(questions: Questions, history: History, seen: np.ndarray) -> dict[str, np.ndarray]:
    counts = questions.relations[:, :, :LATEST_ALLY].sum(axis=3)
    stage = (counts[..., None] >= COUNTS).reshape(*counts.shape[:2], -1)
    return {
        "hero": index_in(history.heroes, questions.hero).astype(np.int32),
        "relations": questions.relations.astype(np.float32),
        "stage": np.concatenate([stage, questions.task[..., None] == np.arange(3)], axis=2, dtype=np.float32),
        "is_dire": questions.side[..., None].astype(np.float32),
        "features": history.features(seen, questions.teams),
    }


def logits(weights: Weights, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """(drafts, questions, heroes)"""
    drafts, questions, _, steps = inputs["relations"].shape
    sums = inputs["relations"].reshape(drafts, -1, steps) @ weights["embedding"][inputs["hero"]]
    known = np.concatenate([sums.reshape(drafts, questions, -1), inputs["stage"]], axis=2)
    hidden = np.maximum(known @ weights["first"] + weights["first_bias"], 0)
    hidden += np.maximum(hidden @ weights["second"] + weights["second_bias"], 0)
    gates = (hidden @ weights["gates"] + inputs["stage"] @ weights["stage_gates"]) * GATE_SCALE
    meta, own, other = np.split(gates, [-2 * HABITS, -HABITS], axis=2)
    swap = inputs["is_dire"] * (other - own)
    return hidden @ weights["output"] + np.concatenate([meta, own + swap, other - swap], axis=2) @ inputs["features"]
