from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Dataset, Replace, Suite
from matchlake.dota.ingest.load import MATCH_FILES, ingest
from matchlake.intake.datasets import check_dataset_name
from matchlake.intake.files.finding import find
from matchlake.intake.request import Request
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake,
    paths: Annotated[list[str], typer.Argument(help="Files, folders or globs; may be URIs.")],
    dataset: Dataset,
    suite: Suite = None,
    replace: Replace = False,
) -> Summary:
    """Store drafts, public matches, heroes, teams and patches from JSON, CSV or Parquet files, or Delta tables."""
    check_dataset_name(dataset)
    files = find(paths, MATCH_FILES.kinds, lake)
    validity = suites.load("dota_validity", suite)
    with writing(lake, "dota ingest", dataset):
        return ingest(lake, Request(dataset, files, validity, replace))


if __name__ == "__main__":
    launch(run)
