"""Stores and serves a user's classifier, in skops' format. `trust` decides what such a file may hold."""

import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from matchlake.hearthstone.model import trust
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.plugins import Part


def dump(classifier: Any, examples: np.ndarray, part: Part) -> bytes:
    """With some rows and what it predicts for them, by which `load` notices that its code has changed."""
    import skops.io

    content = {"classifier": classifier, "rows": examples, "expected": _win_probability(classifier, examples, part)}
    with part.blamed():
        return skops.io.dumps(content, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def load(weights: bytes, part: Part) -> Callable[[np.ndarray], np.ndarray]:
    """A function from a matrix to each row's probability of a win."""
    import skops.io

    with part.blamed():
        names = skops.io.get_untrusted_types(data=weights)
        trust.require(names, weights, part)
        content = skops.io.loads(weights, trusted=names)
    classifier = content["classifier"]
    if not np.allclose(_win_probability(classifier, content["rows"], part), content["expected"], atol=1e-5):
        raise UsageError(
            f"{part} of {part.plugin.path} does not predict what it did when it was fitted; restore its code and "
            "its libraries' versions, or train a model and pin it. It must keep all that it learns, and use no chance"
        )
    return lambda matrix: _win_probability(classifier, matrix, part)


def _win_probability(classifier: Any, matrix: np.ndarray, part: Part) -> np.ndarray:
    matrix = matrix.copy()  # The other members read it too.
    with part.blamed():
        if hasattr(classifier, "predict_proba"):
            probability = np.asarray(classifier.predict_proba(matrix), float)[:, 1]
        else:
            probability = special.expit(np.asarray(classifier.decision_function(matrix), float))
    if probability.shape != (len(matrix),) or not np.isfinite(probability).all():
        raise MatchlakeError(f"{part} must predict a number for each row, and has not")
    return probability
