"""The `default` recipe in numpy: the network's inputs and its forward pass.

The embeddings of the known heroes are sum-pooled by their relation to the question, and go through two dense layers.
One head then scores each hero directly. The other gives gates: a weight for each feature of the recent meta and of the
teams' habits. A hero's logit is its direct score plus its gated features.
"""

import numpy as np

from matchlake.dota.model.drafts import hero_index
from matchlake.dota.model.history import HABIT_FEATURES, History
from matchlake.dota.model.questions import ALLY, LATEST_ALLY, TASK_COUNT, Questions
from matchlake.dota.model.vectors import Weights, centre_and_normalise

# The features are many and alike, so their gates must move more slowly than the other weights.
GATE_SCALE = 0.1
# The number of heroes in a relation is encoded as "at least 1", ..., "at least 7".
COUNT_THRESHOLDS = np.arange(1, 8)
PUBLISHED_DIMENSIONS = 16


def inputs_of(questions: Questions, history: History, time: np.ndarray) -> dict[str, np.ndarray]:
    """The network's inputs, for training and serving alike. Each draft sees the history as of its `time`."""
    return {
        "hero": hero_index(history.heroes, questions.hero).astype(np.int32),
        "relations": questions.relations.astype(np.float32),
        "stage": _stage(questions),
        "is_dire": questions.side[..., None].astype(np.float32),
        "features": history.features(time, questions.teams),
    }


def forward(weights: Weights, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """(drafts, questions, heroes). It mirrors `DraftNetwork.call`, which trains the weights."""
    draft_count, question_count, _, step_count = inputs["relations"].shape
    pooled = inputs["relations"].reshape(draft_count, -1, step_count) @ weights["embedding"][inputs["hero"]]
    context = np.concatenate([pooled.reshape(draft_count, question_count, -1), inputs["stage"]], axis=2)
    hidden = _relu(context @ weights["first"] + weights["first_bias"])
    hidden += _relu(hidden @ weights["second"] + weights["second_bias"])

    gates = (hidden @ weights["gates"] + inputs["stage"] @ weights["stage_gates"]) * GATE_SCALE
    meta_gates, own_gates, enemy_gates = np.split(gates, [-2 * HABIT_FEATURES, -HABIT_FEATURES], axis=2)
    # The features list Radiant's habits and then Dire's, so the two teams' gates trade places when Dire chooses.
    swap = inputs["is_dire"] * (enemy_gates - own_gates)
    gates = np.concatenate([meta_gates, own_gates + swap, enemy_gates - swap], axis=2)
    return hidden @ weights["output"] + gates @ inputs["features"]


def logits(weights: Weights, history: History, questions: Questions) -> np.ndarray:
    """(drafts, questions, heroes), for drafts that come after a history made by `History.latest`."""
    now = np.zeros(len(questions.hero), int)
    return forward(weights, inputs_of(questions, history, now))


def embeddings(weights: Weights) -> np.ndarray:
    """What each hero adds to the first layer as an ally, reduced to its principal components."""
    hero_vectors = weights["embedding"][:-1]
    dimensions = hero_vectors.shape[1]
    ally_weights = weights["first"][ALLY * dimensions : (ALLY + 1) * dimensions]
    effects = centre_and_normalise(hero_vectors @ ally_weights)
    left_vectors, singular_values, _ = np.linalg.svd(effects, full_matrices=False)
    return (left_vectors * singular_values)[:, :PUBLISHED_DIMENSIONS]


def _stage(questions: Questions) -> np.ndarray:
    """How far the draft has come, and the task. Counts stand in for the step, so no draft order is built in."""
    counts = questions.relations[:, :, :LATEST_ALLY].sum(axis=3)
    count_flags = (counts[..., None] >= COUNT_THRESHOLDS).reshape(*questions.task.shape, -1)
    task_one_hot = questions.task[..., None] == np.arange(TASK_COUNT)
    return np.concatenate([count_flags, task_one_hot], axis=2, dtype=np.float32)


def _relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)
