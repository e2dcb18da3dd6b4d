from typing import Annotated, Literal

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Datasets, Patches, Seed
from matchlake.dota.game import DOTA
from matchlake.dota.training.train import train
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline.experiments import train_and_tell


def run(
    lake: Lake,
    dataset: Datasets,
    recipe: Annotated[Literal["default", "blog"], typer.Option(help="Which model to build.")] = "default",
    patch: Patches = None,
    seed: Seed = 0,
) -> Summary:
    """Train hero embeddings, a draft model and win chances, and measure them on the newest matches."""
    with writing(lake, "dota train", dataset):
        return train_and_tell(lake, DOTA, dataset[0], lambda: train(lake, dataset, patch, recipe, seed))


if __name__ == "__main__":
    launch(run)
