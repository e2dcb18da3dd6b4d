from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Datasets, Seed
from matchlake.hearthstone.training.study import study
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    dataset: Datasets,
    test: Annotated[str | None, typer.Option(help="A labelled dataset of other games, for Table III.")] = None,
    max_rows: Annotated[int, typer.Option(min=200, help="Rows of A to use; the paper used 1,000,000.")] = 200_000,
    seed: Seed = 0,
) -> Summary:
    """Reproduce the paper's Tables II and III, with the split by row beside the split by game."""
    with writing(lake, "hearthstone study", dataset):
        return study(lake, dataset, test, max_rows, seed)


if __name__ == "__main__":
    launch(run)
