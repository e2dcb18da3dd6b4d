"""Stores and serves a user's classifier, in skops' format.

Such a file names the classes that it is made of. Only those that her own code vouches for are loaded.
"""

import sys
import zipfile
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.plugins import Part

# Their classes are trusted, beside those of any library that her plugin imports.
USUAL_LIBRARIES = ("sklearn", "scipy", "numpy")
# A library's function could do anything with its arguments, so only these are trusted, beside her own.
HARMLESS = (
    "builtins.slice",
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "sklearn.utils.validation.check_array",
)
HARMLESS_MODULES = ("sklearn.feature_selection.", "sklearn.metrics.")


def dump(classifier: Any) -> bytes:
    import skops.io

    return skops.io.dumps(classifier, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def load(weights: bytes, part: Part) -> Callable[[np.ndarray], np.ndarray]:
    """A function from a matrix to each row's probability of a win."""
    import skops.io

    with part.blamed():
        names = skops.io.get_untrusted_types(data=weights)
        if doubtful := [name for name in names if not _is_trusted(name, part)]:
            raise MatchlakeError(
                f"{part} holds {doubtful[0]!r}, which is not loaded unless {part.plugin.path} vouches for it: "
                "a class, by defining it or importing its library at the top; a function, by defining it with `def`"
            )
        classifier = skops.io.loads(weights, trusted=names)
    return lambda matrix: win_probability(classifier, matrix, part)


def win_probability(classifier: Any, matrix: np.ndarray, part: Part) -> np.ndarray:
    matrix = matrix.copy()  # The other members read it too.
    with part.blamed():
        if hasattr(classifier, "predict_proba"):
            probability = np.asarray(classifier.predict_proba(matrix), float)[:, 1]
        else:
            probability = special.expit(np.asarray(classifier.decision_function(matrix), float))
    if probability.shape != (len(matrix),) or not np.isfinite(probability).all():
        raise MatchlakeError(f"{part} must predict a number for each row, and has not")
    return probability


def _is_trusted(name: str, part: Part) -> bool:
    """Nothing is imported to find out."""
    plugin = part.plugin.module
    if name in HARMLESS:
        return True
    module, _, attribute = name.rpartition(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    if getattr(found, "__module__", None) != module:  # Such as `os.system`, by way of a module that imports it.
        return False
    if module in (plugin.__name__, part.function.__module__) or name.startswith(HARMLESS_MODULES):
        return True
    imported = {_library_of(value) for value in vars(plugin).values()} - {"matchlake", *sys.stdlib_module_names}
    return isinstance(found, type) and _library_of(found) in (*USUAL_LIBRARIES, *imported)


def _library_of(value: object) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(module).partition(".")[0]
