"""What plugins import, so that it can go with them: to the executors, or into an exported model."""

import ast
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from matchlake.lake.plugins import Plugin


@dataclass
class Dependencies:
    # The names of packages from an index.
    packages: set[str] = field(default_factory=set)
    # The files and folders of the user's own modules, which no index has.
    own_code: list[Path] = field(default_factory=list)


def of_plugins(plugins: Iterable[Plugin]) -> Dependencies:
    found, seen = Dependencies(), {"matchlake", *sys.stdlib_module_names}
    sources = [plugin.source for plugin in plugins]
    while sources:
        for module in sorted(_imported_by(sources.pop()) - seen):
            seen.add(module)
            if packages := packages_of(module):
                found.packages.update(packages)
            elif spec := find_spec(module):
                path = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
                found.own_code.append(path)
                sources += [file.read_bytes() for file in [path, *path.rglob("*")] if file.suffix == ".py"]
    return found


def packages_of(module: str) -> list[str]:
    """Those that provide a top-level module, unless they were installed from a folder or a URL."""
    return [name for name in _packages_by_module().get(module, []) if not metadata.distribution(name).origin]


@cache
def _packages_by_module() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _imported_by(source: bytes) -> set[str]:
    modules = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}
