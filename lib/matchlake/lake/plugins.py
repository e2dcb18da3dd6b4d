"""A user's own features and members, from the modules that she names. Nothing in a lake can name one."""

import contextlib
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Literal

from matchlake.lake import plugin_modules
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.location import Location

Kind = Literal["feature", "member"]
# A file's path, a module's name, or the module.
type PluginName = str | os.PathLike[str] | ModuleType
MARK = "matchlake_part"


def feature[Function](function: Function) -> Function:
    """Marks a function from a batch of snapshots to columns."""
    setattr(function, MARK, "feature")
    return function


def member[Function](function: Function) -> Function:
    """Marks a function from settings to a classifier in scikit-learn's style, or such a classifier's class."""
    setattr(function, MARK, "member")
    return function


@dataclass(frozen=True)
class Plugin:
    """One module. It holds its own source, and so reaches an executor with any task that uses it."""

    name: str
    path: str = field(compare=False)
    source: bytes = field(repr=False)

    @classmethod
    def named(cls, given: PluginName) -> "Plugin":
        name = given.__name__ if isinstance(given, ModuleType) else os.fspath(given)
        if name.endswith(".py") or "/" in name:
            return cls._of_file(Location.of_file(name))
        if os.path.isfile(f"{name}.py"):
            return cls._of_file(Location.of(f"{name}.py"))
        words = name.split(".")
        spec = find_spec(words[0]) if all(word.isidentifier() for word in words) else None
        if not spec:
            raise UsageError(f"there is no plugin {name!r}; give the path of a .py file, or an installed module's name")
        if spec.name == name and not spec.submodule_search_locations and str(spec.origin).endswith(".py"):
            return cls._of_file(Location.of(str(spec.origin)))
        return cls(name.replace(".", "_"), name, f"from {name} import *".encode())

    @classmethod
    def _of_file(cls, file: Location) -> "Plugin":
        return cls(file.name.removesuffix(".py").replace(".", "_"), str(file), file.read())

    @property
    def module(self) -> ModuleType:
        with self.blamed(f"the plugin {self.name}"):
            return plugin_modules.module_of(self.name, self.path, self.source)

    def parts(self) -> list["Part"]:
        marks = {name: getattr(value, "__dict__", {}).get(MARK) for name, value in vars(self.module).items()}
        parts = [Part(kind, name, self) for name, kind in marks.items() if kind]
        if not parts:
            raise UsageError(f"{self.path} has no feature or member; mark each with @api.feature or @api.member")
        return parts

    @contextlib.contextmanager
    def blamed(self, what: str) -> Iterator[None]:
        """Turn a failure in her code into one line that says where it was."""
        try:
            yield
        except MatchlakeError:
            raise
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.path]
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            text = f"{what} failed ({place}): {type(error).__name__}: {' '.join(str(error).split())[:400]}"
            if isinstance(error, ModuleNotFoundError):
                text += "; install it on the driver, and give it to the executors with `matchlake pack --plugin`"
            raise MatchlakeError(text) from error


@dataclass(frozen=True)
class Part:
    """A feature or a member of a plugin."""

    kind: Kind
    name: str
    plugin: Plugin

    def __str__(self) -> str:
        return f"the {self.kind} {self.name}"

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(self.plugin.module, self.name)

    @property
    def record(self) -> dict[str, str]:
        """What a model stores of it."""
        return {"kind": self.kind, "name": self.name, "plugin": self.plugin.name}

    def blamed(self) -> contextlib.AbstractContextManager[None]:
        return self.plugin.blamed(str(self))


@dataclass(frozen=True)
class Plugins:
    """The modules that a user has named. None is read before a part is asked for."""

    names: Sequence[PluginName] = ()

    @classmethod
    def of(cls, given: PluginName | Sequence[PluginName] | None) -> "Plugins":
        """By default, those in $MATCHLAKE_PLUGINS."""
        if given is None:
            return cls([name.strip() for name in os.environ.get("MATCHLAKE_PLUGINS", "").split(",") if name.strip()])
        return cls(given if isinstance(given, list | tuple) else [given])  # type: ignore[list-item]

    def read(self) -> list[Plugin]:
        return list(dict.fromkeys(map(Plugin.named, self.names)))

    def parts(self, kind: Kind) -> dict[str, Part]:
        """By name."""
        plugins = self.read()
        found: dict[str, Part] = {}
        for plugin in plugins:
            if sum(other.name == plugin.name for other in plugins) > 1:
                raise UsageError(f"two plugins are called {plugin.name}; rename one of the files")
            for part in plugin.parts():
                if part.kind == kind and found.setdefault(part.name, part) != part:
                    other = found[part.name].plugin
                    raise UsageError(f"{part} is in both {other.path} and {plugin.path}; rename one of them")
        return found

    def require(self, records: Sequence[dict[str, Any]], model_id: str) -> None:
        """Name the parts that a model has a record of, and that these lack. A record's plugin is never imported."""
        lacking = [record for record in records if record["name"] not in self.parts(record["kind"])]
        if not lacking:
            return
        parts = " and ".join("the {kind} {name!r} of the plugin {plugin!r}".format(**record) for record in lacking)
        if self.names:
            given = ", ".join(plugin.path for plugin in self.read())
            raise UsageError(f"model {model_id} needs {parts}; there is none in {given}")
        raise UsageError(
            f"model {model_id} needs {parts}; name its file with --plugin, `plugins` or $MATCHLAKE_PLUGINS"
        )

    def needed(self, record: dict[str, Any], model_id: str) -> Part:
        self.require([record], model_id)
        return self.parts(record["kind"])[record["name"]]
