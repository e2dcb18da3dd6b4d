from typing import Annotated, Literal

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Datasets, Seed
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.training.train import train
from matchlake.hearthstone.validation.splits import Split
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    dataset: Datasets,
    recipe: Annotated[Literal["default", "fast", "paper"], typer.Option(help="Which model to build.")] = "default",
    split: Annotated[Split, typer.Option(help="`rows` is the paper's split; its figures are leaky.")] = "games",
    max_rows: Annotated[int | None, typer.Option(min=200, help="Use at most about this many snapshots.")] = None,
    seed: Seed = 0,
    trees: Annotated[int, typer.Option(min=1, help="paper: trees in each forest.")] = Settings.trees,
    trials: Annotated[int, typer.Option(min=1, help="paper: tuning trials for each member.")] = Settings.trials,
    focus: Annotated[
        str | None, typer.Option(help="The dataset that the model is for; the others count only as far as they help.")
    ] = None,
) -> Summary:
    """Train a win model, and measure it on held-out games."""
    with writing(lake, "hearthstone train", dataset):
        return train(lake, dataset, Settings(recipe, split, max_rows, seed, trees, trials, focus=focus))


if __name__ == "__main__":
    launch(run)
