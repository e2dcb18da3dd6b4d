"""An archive of matchlake and of the packages that its executors import, for `spark-submit --archives`."""

import io
import tarfile
from importlib import metadata, resources
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from matchlake.lake.dependencies import Dependencies

SPARKS_OWN = {"pyspark", "py4j"}
# The others run on the driver alone.
LEFT_OUT = SPARKS_OWN | {"great-expectations", "plotly", "synapseml", "botocore"}
# These serve only to compile against TensorFlow.
FOR_COMPILERS = ("tensorflow/include/", "clang/")

# Python runs this at start-up. It honours the packages' .pth files, as it would in site-packages: that
# is where PySpark 3.5 gets distutils.
SITECUSTOMIZE = b"import os, site\nsite.addsitedir(os.path.dirname(os.path.abspath(__file__)))\n"


def pack(archive: Path, of_plugins: Dependencies) -> list[str]:
    """Write the archive from the installed files, so executors get the driver's versions. Gives the packages' names."""
    packages = _installed_closure("matchlake", "replays", LEFT_OUT)
    for name in of_plugins.packages:
        packages |= _installed_closure(name, "", SPARKS_OWN)
    files = {
        Path(str(package.locate_file(file))): str(file)
        for name, package in packages.items()
        for file in package.files or []
        if name != "matchlake" and not str(file).startswith(("../", *FOR_COMPILERS))
    }
    with tarfile.open(archive, "w", dereference=True) as tar:
        tar.add(str(resources.files("matchlake")), "matchlake")
        for name, content in (of_plugins.own_code | {"sitecustomize.py": SITECUSTOMIZE}).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
        for path, name in files.items():
            if path.exists():
                tar.add(path, name)
    return sorted(packages)


def _installed_closure(root: str, extra: str, left_out: set[str]) -> dict[str, metadata.Distribution]:
    packages: dict[str, metadata.Distribution] = {}
    pending = [root]
    while pending:
        name = canonicalize_name(pending.pop())
        if name in packages or name in left_out:
            continue
        for package in metadata.distributions(name=name):  # None, for an extra that is not installed.
            packages[name] = package
            environment = {"extra": extra if name == root else ""}
            requirements = map(Requirement, package.requires or [])
            pending += [
                needed.name for needed in requirements if not needed.marker or needed.marker.evaluate(environment)
            ]
            break
    return packages
