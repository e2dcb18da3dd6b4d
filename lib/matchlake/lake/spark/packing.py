"""An archive of matchlake and of the packages that its executors import, for `spark-submit --archives`."""

import tarfile
from importlib import metadata, resources
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Spark brings the first two. The others run on the driver alone, and are most of an installation's size.
LEFT_OUT = {"pyspark", "py4j", "tensorflow", "tensorflow-cpu", "keras", "great-expectations", "plotly", "synapseml"}


def pack(archive: Path) -> list[str]:
    """The installed files themselves, so executors get exactly the driver's versions."""
    packages = _installed_closure("matchlake", "replays")
    files = {
        Path(str(package.locate_file(file))): str(file)
        for name, package in packages.items()
        for file in package.files or []
        if name != "matchlake" and file.parts[0] != ".."
    }
    with tarfile.open(archive, "w", dereference=True) as tar:
        tar.add(str(resources.files("matchlake")), "matchlake")
        for path, name in files.items():
            if path.exists():
                tar.add(path, name)
    return sorted(packages)


def _installed_closure(root: str, extra: str) -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    pending = [root]
    while pending:
        name = canonicalize_name(pending.pop())
        if name in found or name in LEFT_OUT:
            continue
        for package in metadata.distributions(name=name):  # None, for an extra that is not installed.
            found[name] = package
            environment = {"extra": extra if name == root else ""}
            requirements = map(Requirement, package.requires or [])
            pending += [
                needed.name for needed in requirements if not needed.marker or needed.marker.evaluate(environment)
            ]
            break
    return found
