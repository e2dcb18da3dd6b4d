import shutil
from pathlib import Path
from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.lake.spark import session
from matchlake.lake.spark.jars import jar_files
from matchlake.lake.spark.settings import given_settings
from matchlake.lake.store import Store
from matchlake.lake.summary import Summary


def run(
    lake: Store,
    s3: Annotated[bool, typer.Option("--s3", help="Include the S3A connector.")] = False,
    to: Annotated[Path | None, typer.Option(help="Copy them to this folder, for machines with no internet.")] = None,
) -> Summary:
    """Fetch the jars that matchlake needs, and print them as spark-submit's --jars takes them."""
    files = jar_files(given_settings(), s3)
    if not all(file.exists() for file in files):
        session.start(s3)
    if to:
        to.mkdir(parents=True, exist_ok=True)
        files = [Path(shutil.copy(file, to)).absolute() for file in files]
    return Summary(",".join(map(str, files)))


if __name__ == "__main__":
    launch(run)
