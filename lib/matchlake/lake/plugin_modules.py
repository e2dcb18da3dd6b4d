"""Runs plugins' source, and keeps their modules apart: two may each have a `helpers.py` beside them."""

import os
import sys
from types import ModuleType

# Keeps a file such as `random.py` from taking the place of another module.
PREFIX = "matchlake_plugin_"
# By a plugin's path and source: its module and those that it imported from beside it, by name.
_loaded: dict[tuple[str, bytes], dict[str, ModuleType]] = {}


def has_any_run() -> bool:
    return any(name.startswith(PREFIX) for name in list(sys.modules))


def module_of(name: str, path: str, source: bytes) -> ModuleType:
    """An edited plugin is another one: notebooks and Spark's workers outlive an edit."""
    if (path, source) not in _loaded:
        _loaded[path, source] = _run(PREFIX + name, path, source)
    sys.modules.update(_loaded[path, source])  # That is where a stored classifier's classes are looked up.
    return sys.modules[PREFIX + name]


def _run(name: str, path: str, source: bytes) -> dict[str, ModuleType]:
    for of_another in {name for modules in _loaded.values() for name in modules}:
        sys.modules.pop(of_another, None)
    before = set(sys.modules)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    folder = os.path.dirname(path)
    # Beside an installed plugin lie installed packages, which are not hers.
    is_own_folder = os.path.isdir(folder) and not any(entry.endswith(".dist-info") for entry in os.listdir(folder))
    if is_own_folder:
        sys.path.insert(0, folder)  # As for a script.
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        if is_own_folder:
            sys.path.remove(folder)
    if is_own_folder and folder not in sys.path:
        sys.path.append(folder)  # A function may import later.
    beside = [other for other in set(sys.modules) - before if is_own_folder and _is_in(folder, other)]
    return {name: module} | {other: sys.modules[other] for other in beside}


def _is_in(folder: str, module_name: str) -> bool:
    file = getattr(sys.modules[module_name], "__file__", None) or ""
    return file.startswith(os.path.join(folder, module_name.partition(".")[0]))
