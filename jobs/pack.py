from pathlib import Path
from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.lake import dependencies
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.spark.packing import pack
from matchlake.lake.summary import Summary


def run(lake: LakeFolder, archive: Annotated[Path, typer.Argument(help="The .tar file to write.")]) -> Summary:
    """Archive matchlake and the packages that its executors and any plugins need, for spark-submit's --archives."""
    if archive.suffix != ".tar":
        raise UsageError("the archive's name must end in .tar, which is how Spark knows to unpack it")
    packages = pack(archive, dependencies.of_plugins(lake.plugins.read()))
    return Summary(
        f"Wrote {archive}: {len(packages)} packages, {archive.stat().st_size / 1e6:.0f} MB", {"packages": packages}
    )


if __name__ == "__main__":
    launch(run)
