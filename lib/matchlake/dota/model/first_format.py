"""The `default` network of lake format 1. Its folder holds the meta and habits of its last training match."""

import numpy as np

from matchlake.dota.model import draft_network
from matchlake.dota.model.habits import Habits
from matchlake.dota.model.questions import Questions
from matchlake.dota.model.vectors import Weights, principal_components

# Models of both recipes have their heroes there.
HISTORY_FILE = "history.npz"
EMBEDDING_DIMENSIONS = 16


def logits(arrays: Weights, heroes: np.ndarray, questions: Questions) -> np.ndarray:
    """`arrays` are the weights and those of HISTORY_FILE, where time 0 is just after the last match."""
    now = np.zeros(len(questions.hero), int)
    habits = Habits(arrays["teams"], arrays["habit_team"], arrays["habit_time"], arrays["habits"])
    features = np.concatenate([arrays["meta"][now], habits.features(now, questions.teams, arrays["field"][now])], 1)
    return draft_network.forward(arrays, draft_network.inputs_of(questions, heroes) | {"features": features})


def embeddings(weights: Weights, *_: object) -> np.ndarray:
    return principal_components(draft_network.ally_effects(weights), EMBEDDING_DIMENSIONS)
