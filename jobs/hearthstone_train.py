from typing import Annotated, Any

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Datasets, Seed
from matchlake.hearthstone.game import HEARTHSTONE
from matchlake.hearthstone.training.settings import Settings, row_limit
from matchlake.hearthstone.training.train import train
from matchlake.hearthstone.validation.splits import Split
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline.experiments import train_and_tell


def run(
    lake: Lake,
    dataset: Datasets,
    recipe: Annotated[
        str, typer.Option(help="Which model to build: default, fast, paper, or a TOML file.")
    ] = "default",
    split: Annotated[Split, typer.Option(help="`rows` is the paper's split; its figures are leaky.")] = "games",
    max_rows: Annotated[
        Any,
        typer.Option(parser=str, metavar="N|all", help="Use about so many snapshots. Default: more with more slots."),
    ] = None,
    seed: Seed = 0,
    trees: Annotated[int, typer.Option(min=1, help="paper: trees in each forest.")] = Settings.trees,
    trials: Annotated[int, typer.Option(min=1, help="paper: tuning trials for each member.")] = Settings.trials,
    focus: Annotated[
        str | None, typer.Option(help="The dataset that the model is for; the others count only as far as they help.")
    ] = None,
) -> Summary:
    """Train a win model, and measure it on held-out games."""
    settings = Settings(str(recipe), split, row_limit(max_rows), seed, trees, trials, focus=focus)
    with writing(lake, "hearthstone train", dataset):
        return train_and_tell(lake, HEARTHSTONE, focus or dataset[0], lambda: train(lake, dataset, settings))


if __name__ == "__main__":
    launch(run)
