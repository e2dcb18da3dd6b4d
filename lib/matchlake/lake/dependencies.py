"""What plugins import, so that it can go with them: to the executors, or into an exported model."""

import ast
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

from matchlake.lake.plugins import Plugin


@dataclass
class Dependencies:
    # The names of packages from an index.
    packages: set[str] = field(default_factory=set)
    # The user's own modules, which no index has, by path. Only code: a folder may hold secrets too.
    own_code: dict[str, bytes] = field(default_factory=dict)


def of_plugins(plugins: Collection[Plugin]) -> Dependencies:
    found, seen = Dependencies(), {"matchlake", *sys.stdlib_module_names}
    for plugin in plugins:
        plugin.parts()  # Once it has run, the modules beside it can be found.
    sources = [plugin.source for plugin in plugins]
    while sources:
        for module in sorted(_imported_by(sources.pop()) - seen):
            seen.add(module)
            if packages := packages_of(module):
                found.packages.update(packages)
            else:
                code = _code_of(module)
                found.own_code |= code
                sources += [content for path, content in code.items() if path.endswith(".py")]
    return found


def packages_of(module: str) -> list[str]:
    """Those that provide a top-level module, unless they were installed from a folder or a URL."""
    return [name for name in _packages_by_module().get(module, []) if not metadata.distribution(name).origin]


@cache
def _packages_by_module() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _code_of(module: str) -> dict[str, bytes]:
    spec = find_spec(module)
    if not spec:  # It is imported only if it is there.
        return {}
    top = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
    paths = {file.relative_to(top.parent).as_posix(): file for file in [top, *top.rglob("*")] if file.is_file()}
    return {
        path: file.read_bytes()
        for path, file in sorted(paths.items())
        if path.endswith((".py", *EXTENSION_SUFFIXES)) and "/." not in path
    }


def _imported_by(source: bytes) -> set[str]:
    modules = []
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Python will say so, if it is ever imported.
        return set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}
