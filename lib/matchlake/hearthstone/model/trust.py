"""Which classes and functions a stored classifier may name, beyond those that skops trusts.

None is imported to tell.
"""

import io
import json
import sys
import zipfile
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.plugin_modules import PREFIX
from matchlake.lake.plugins import Part

# These of skops' loaders give an object its state. Any other may call what it names, with arguments from the file.
RESTORING_LOADERS = ("ObjectNode", "DictNode")
HARMLESS = (
    "builtins.slice",
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
)
HARMLESS_MODULES = ("sklearn.feature_selection.", "sklearn.metrics.", "sklearn._loss.", "scipy.interpolate._bsplines.")
# Nearly every plugin imports some of these, and they have classes that open or delete files.
GENERAL_LIBRARIES = {"matchlake", "numpy", "pandas", "pyarrow", "scipy", *sys.stdlib_module_names}


def require(names: Sequence[str], weights: bytes, part: Part) -> None:
    """Refuse a file unless the user's own code vouches for each of these names in it."""
    own_modules = [part.plugin.module, sys.modules[part.function.__module__]]
    called = _names_that_may_be_called(weights)
    for name in names:
        if _is_trusted(name, name in called, own_modules):
            continue
        if name.endswith("<lambda>"):
            raise MatchlakeError(f"{part} holds a lambda, which cannot be stored; use `def`, at the top of the file")
        module = name.partition(".")[0]
        if module.startswith(PREFIX) and module != part.plugin.module.__name__:
            file = f"{module.removeprefix(PREFIX)}.py"
            raise MatchlakeError(f"{part} was made of code in a plugin called {file!r}; give its file that name")
        raise MatchlakeError(
            f"{part} holds {name!r}, which is not trusted. For a library's class, import the library at the top of "
            f"{part.plugin.path}; for a function, call it from one that you define there"
        )


def _is_trusted(name: str, may_be_called: bool, own_modules: list[ModuleType]) -> bool:
    if name in HARMLESS:
        return True
    module, _, attribute = name.rpartition(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    if getattr(found, "__module__", None) != module:  # Such as `os.system`, by way of a module that imports it.
        return False
    if sys.modules[module] in own_modules or name.startswith(HARMLESS_MODULES):
        return True
    imported = {_library_of(value) for own in own_modules for value in vars(own).values()} - GENERAL_LIBRARIES
    return isinstance(found, type) and not may_be_called and _library_of(found) in {"sklearn", *imported}


def _names_that_may_be_called(weights: bytes) -> set[str]:
    names = set()

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if "__loader__" in node and node["__loader__"] not in RESTORING_LOADERS:
            names.add(f"{node.get('__module__')}.{node.get('__class__')}")
        return node

    json.loads(zipfile.ZipFile(io.BytesIO(weights)).read("schema.json"), object_hook=note)
    return names


def _library_of(value: object) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(module).partition(".")[0]
