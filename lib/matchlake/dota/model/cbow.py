"""The `blog` recipe in numpy: word2vec's CBOW, with a team as the sentence and its heroes as the words."""

import numpy as np

from matchlake.dota.model.drafts import hero_index
from matchlake.dota.model.questions import ALLY, Questions
from matchlake.dota.model.vectors import Weights


def logits(weights: Weights, heroes: np.ndarray, questions: Questions) -> np.ndarray:
    """(drafts, questions, heroes): each hero's dot product with the mean of the allies' embeddings."""
    is_ally = questions.relations[:, :, ALLY].astype(np.float32)
    step_embeddings = weights["embedding"][hero_index(heroes, questions.hero)]
    context = (is_ally @ step_embeddings) / is_ally.sum(axis=2, keepdims=True).clip(1)
    return context @ embeddings(weights).T


def embeddings(weights: Weights, *_: object) -> np.ndarray:
    return weights["embedding"][:-1]
