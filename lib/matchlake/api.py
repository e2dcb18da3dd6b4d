"""matchlake from Python. docs/python.md, docs/plugins.md and docs/serving.md have examples.

Importing it brings no Spark: the names that need it are imported when they are first used.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.plugins import PluginName, Plugins, feature, member
from matchlake.serving import servers

if TYPE_CHECKING:
    from matchlake.command.notebook import Lake, feature_matrix, measure, predict, run, sql

__all__ = [
    "Lake",
    "MatchlakeError",
    "feature",
    "feature_matrix",
    "load_model",
    "measure",
    "member",
    "predict",
    "run",
    "sql",
]


def load_model(
    lake: "LakeFolder | str | os.PathLike[str] | None" = None,
    model: str | None = None,
    *,
    dataset: str | None = None,
    plugins: PluginName | Sequence[PluginName] | None = None,
    suite: str | None = None,
) -> Any:
    """A model that scores plain records, with no Spark, JVM or TensorFlow.

    `model` is an id, or a game's name for its current model; with `dataset`, for that dataset's champion. `suite` is
    the path of a validity suite to judge snapshots by.
    """
    if not isinstance(lake, LakeFolder):
        lake = LakeFolder(lake)
        lake.plugins = Plugins.of(plugins)
    with lake.with_plugins(plugins):
        return servers.load(lake, model, dataset, suite)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from matchlake.command import notebook

    return getattr(notebook, name)


def __dir__() -> list[str]:
    return __all__
