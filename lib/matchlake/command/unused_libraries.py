"""Spares a quick command the libraries that Arrow and LightGBM import only because they are installed."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matchlake.lake import plugin_modules

MARK = "unused_libraries"


def does_without[Job](*libraries: str) -> Callable[[Job], Job]:
    """Marks a job that never uses these."""

    def mark(run: Job) -> Job:
        setattr(run, MARK, libraries)
        return run

    return mark


def hide_from(run: object) -> None:
    """Call it only in a process that runs this job alone. A plugin that turns out to be needed sees them all."""
    if libraries := getattr(run, MARK, ()):
        sys.meta_path.insert(0, _NotInstalled(libraries))


@dataclass(frozen=True)
class _NotInstalled:
    libraries: Sequence[str]

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self.libraries and not plugin_modules.has_any_run():
            raise ModuleNotFoundError(f"this command does without {name}", name=name)
