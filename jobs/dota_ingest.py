from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Dataset, Suite
from matchlake.dota.ingest.load import ingest
from matchlake.dota.ingest.matches import MATCH_FILES
from matchlake.intake import sources
from matchlake.intake.datasets import check_dataset_name
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake,
    paths: Annotated[list[str], typer.Argument(help="Files, folders or globs; may be URIs.")],
    dataset: Dataset,
    suite: Suite = None,
) -> Summary:
    """Store drafts, heroes, teams and patches from JSON or CSV files."""
    check_dataset_name(dataset)
    files = sources.find(paths, MATCH_FILES.kinds, lake.root)
    validity = suites.load("dota_validity", suite)
    with writing(lake, "dota ingest", dataset):
        return ingest(lake, files, dataset, validity)


if __name__ == "__main__":
    launch(run)
