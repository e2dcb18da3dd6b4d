from typing import Annotated

import typer

from matchlake.dota.ingest import ingest
from matchlake.dota.matches import MATCH_FILES
from matchlake.lake.job import Dataset, Suite, Summary, launch
from matchlake.lake.preloading import preloading
from matchlake.lake.runs import writing
from matchlake.lake.tables import Lake
from matchlake.quality import sources, suites


def run(
    lake: Lake,
    paths: Annotated[list[str], typer.Argument(help="Files, folders or globs; may be URIs.")],
    dataset: Dataset,
    suite: Suite = None,
) -> Summary:
    """Store drafts, heroes, teams and patches from JSON or CSV files."""
    files = sources.find(paths, MATCH_FILES.kinds, lake.root)
    validity = suites.load("dota_validity", suite)
    with preloading(suites.LIBRARY), writing(lake, "dota ingest", dataset):
        return ingest(lake, files, dataset, validity)


if __name__ == "__main__":
    launch(run)
