"""The `default` recipe's network: its inputs and its forward pass, for training and serving alike.

The embeddings of the known heroes are sum-pooled by their relation to the question, and go through two dense layers.
One head then scores each hero directly. The others give gates: a weight for each feature of the history. A hero's logit
is its direct score plus its gated features.
"""

from typing import Any

import numpy as np

from matchlake.dota.model import habits, pairs, positions
from matchlake.dota.model.drafts import Drafts, hero_index
from matchlake.dota.model.history import History
from matchlake.dota.model.questions import ALLY, LATEST_ALLY, RELATION_COUNT, TASK_COUNT, UNAVAILABLE, Questions
from matchlake.dota.model.vectors import Weights, centre_and_normalise, principal_components

# The features are many and alike, so their gates must move more slowly than the other weights.
GATE_SCALE = 0.1
PRECEDENT_GATE_SCALE = 0.3
# (relations, features). A hero that is only known to be unavailable must not give away whether it was picked.
PAIR_MASK = np.ones((RELATION_COUNT, pairs.FEATURES), np.float32)
PAIR_MASK[UNAVAILABLE] = pairs.IS_BLIND_FEATURE
# The number of heroes in a relation is encoded as "at least 1", ..., "at least 7".
COUNT_THRESHOLDS = np.arange(1, 8)
STAGE_SIZE = LATEST_ALLY * len(COUNT_THRESHOLDS) + TASK_COUNT
PUBLISHED_DIMENSIONS = 8
# Arrays by name: numpy's in serving, and TensorFlow's in training.
type Arrays = dict[str, Any]


def inputs_of(questions: Questions, heroes: np.ndarray) -> Arrays:
    """The inputs that come from the questions. `History.inputs` has the others."""
    return {
        "hero": hero_index(heroes, questions.hero).astype(np.int32),
        "relations": questions.relations.astype(np.float32),
        "stage": _stage(questions),
        "is_dire": questions.side[..., None].astype(np.float32),
    }


def forward(weights: Arrays, inputs: Arrays, ops: Any = np) -> Any:
    """(drafts, questions, heroes). `ops` is numpy, or Keras' copy of it."""
    draft_count, question_count, _, step_count = inputs["relations"].shape
    # The dense layers take one row for each question.
    flat, by_draft = (draft_count * question_count, -1), (draft_count, question_count, -1)

    embeddings = ops.take(weights["embedding"], inputs["hero"], axis=0)
    pooled = ops.reshape(inputs["relations"], (draft_count, -1, step_count)) @ embeddings
    stage = ops.reshape(inputs["stage"], flat)
    context = ops.concatenate([ops.reshape(pooled, flat), stage], axis=1)
    hidden = ops.maximum(context @ weights["first"] + weights["first_bias"], 0.0)
    hidden = hidden + ops.maximum(hidden @ weights["second"] + weights["second_bias"], 0.0)
    hidden = hidden * inputs.get("dropout", 1.0)

    def gates(name: str) -> Any:
        return ops.reshape(hidden @ weights[name] + stage @ weights[f"stage_{name}"], by_draft)

    logits = ops.reshape(hidden @ weights["output"], by_draft)
    logits += _by_side(gates("gates") * GATE_SCALE, inputs["is_dire"], ops) @ inputs["features"]
    if "pairs" in inputs:  # A model from lake format 1 has neither pairs nor precedents.
        logits += _gated_pairs(gates("pair_gates") * GATE_SCALE, inputs, ops)
        logits += ops.sum(gates("precedent_gates")[..., None] * PRECEDENT_GATE_SCALE * inputs["precedents"], axis=2)
    return logits


def logits(weights: Weights, history: History, questions: Questions, time: np.ndarray) -> np.ndarray:
    return forward(weights, inputs_of(questions, history.heroes) | history.inputs(questions, time))


def with_heroes(weights: Weights, index: np.ndarray) -> Weights:
    """The weights for another vocabulary. `index` has each hero's old place; a new one starts as an average hero."""
    output = np.column_stack([weights["output"], weights["output"].mean(axis=1)])
    return weights | {"embedding": weights["embedding"][[*index, -1]], "output": output[:, index]}


def embeddings(weights: Weights, heroes: np.ndarray, recent: Drafts) -> np.ndarray:
    """What the network knows of each hero as an ally: in its weights, and from the line-ups of recent drafts."""
    halves = [ally_effects(weights), positions.recent(recent, heroes)]
    return principal_components(np.hstack([centre_and_normalise(half) for half in halves]), PUBLISHED_DIMENSIONS)


def ally_effects(weights: Weights) -> np.ndarray:
    """What each hero adds to the first layer as an ally."""
    hero_vectors = weights["embedding"][:-1]
    size = hero_vectors.shape[1]
    return hero_vectors @ weights["first"][ALLY * size : (ALLY + 1) * size]


def _by_side(gates: Any, is_dire: Any, ops: Any) -> Any:
    """The features end with Radiant's habits and then Dire's, so those gates trade places when Dire chooses."""
    count = habits.FEATURES
    of_meta, own, enemy = gates[..., : -2 * count], gates[..., -2 * count : -count], gates[..., -count:]
    swap = is_dire * (enemy - own)
    return ops.concatenate([of_meta, own + swap, enemy - swap], axis=2)


def _gated_pairs(gates: Any, inputs: Arrays, ops: Any) -> Any:
    """Each known step's pair features count by the gates of that step's relation to the question."""
    draft_count, question_count = gates.shape[:2]
    by_relation = ops.reshape(gates, (draft_count, question_count, *PAIR_MASK.shape)) * PAIR_MASK
    by_step = ops.swapaxes(inputs["relations"], 2, 3) @ by_relation
    features = ops.reshape(inputs["pairs"], (draft_count, -1, inputs["pairs"].shape[-1]))
    return ops.reshape(by_step, (draft_count, question_count, -1)) @ ops.array(features, dtype="float32")


def _stage(questions: Questions) -> np.ndarray:
    """How far the draft has come, and the task. Counts stand in for the step, so no draft order is built in."""
    counts = questions.relations[:, :, :LATEST_ALLY].sum(axis=3)
    count_flags = (counts[..., None] >= COUNT_THRESHOLDS).reshape(*questions.task.shape, -1)
    task_one_hot = questions.task[..., None] == np.arange(TASK_COUNT)
    return np.concatenate([count_flags, task_one_hot], axis=2, dtype=np.float32)
