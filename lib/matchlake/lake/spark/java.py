"""The JVM that matchlake launches: which one it is, and the options that suit short jobs."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import pyspark

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import cache_folder

OPTIONS = [
    "-XX:+UseParallelGC",
    # The optimising compiler would take a core for most of a short job; these keep it to the loops over rows.
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=20000",
    "-XX:Tier4CompileThreshold=200000",
    "-XX:Tier4BackEdgeThreshold=400000",
]
FIRST_JAVA_THAT_RENEWS_ARCHIVES = 19


def version(supported: Sequence[int]) -> int:
    """The version of the Java that Spark would use. One that is not supported is refused."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    remedy = f"install JDK {supported[-1]} and point JAVA_HOME at it"
    if not java:
        where = f" in JAVA_HOME ({home})" if home else ""
        raise MatchlakeError(f"no Java found{where}; {remedy}")
    reply = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', reply)
    if not found or int(found[1]) not in supported:
        description = f"Java {found[1]}" if found else "not a working Java"
        needed = " or ".join(map(str, supported))
        raise MatchlakeError(f"{java} is {description}, and Spark {pyspark.__version__} needs Java {needed}; {remedy}")
    return int(found[1])


def class_archive_options(java_version: int, may_write: bool) -> list[str]:
    """Class data sharing: the JVM maps Spark's classes from a file, and does not parse and verify each one again.

    It passes over an archive that is damaged, or of another Java or Spark. If it may, it then writes one as it exits.
    """
    if java_version < FIRST_JAVA_THAT_RENEWS_ARCHIVES:
        return []
    archive = Path(cache_folder().path, "spark-classes.jsa")
    shared = f"-XX:SharedArchiveFile={archive}"
    if may_write:
        with contextlib.suppress(OSError):  # A container may have no home.
            archive.parent.mkdir(parents=True, exist_ok=True)
        if os.access(archive.parent, os.W_OK):
            return [shared, "-XX:+AutoCreateSharedArchive"]
    return [shared] if os.access(archive, os.R_OK) else []
