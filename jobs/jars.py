import shutil
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlparse

import typer

from matchlake.command.launch import launch
from matchlake.lake.folder import LakeFolder
from matchlake.lake.spark import session
from matchlake.lake.spark.jars import local_jars
from matchlake.lake.spark.settings import spark_settings
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    s3: Annotated[bool, typer.Option("--s3", help="Include the S3A connector.")] = False,
    to: Annotated[Path | None, typer.Option(help="Copy them to this folder, for machines with no internet.")] = None,
) -> Summary:
    """Fetch the jars that matchlake needs, and print them as spark-submit's --jars takes them."""
    files = local_jars(spark_settings(), s3)
    if not files:
        resolved = session.start(s3).sparkContext.getConf().get("spark.jars", "").split(",")
        files = local_jars(spark_settings(), s3) or [Path(unquote(urlparse(uri).path)) for uri in resolved]
    if to:
        to.mkdir(parents=True, exist_ok=True)
        files = [Path(shutil.copy(file, to)).absolute() for file in files]
    return Summary(",".join(map(str, files)))


if __name__ == "__main__":
    launch(run)
