from typing import Annotated, Literal

import typer

from matchlake.dota.training import train
from matchlake.lake.job import Datasets, Patches, Seed, Summary, launch
from matchlake.lake.preloading import preloading
from matchlake.lake.runs import writing
from matchlake.lake.tables import Lake


def run(
    lake: Lake,
    dataset: Datasets,
    recipe: Annotated[Literal["default", "blog"], typer.Option(help="Which model to build.")] = "default",
    patch: Patches = None,
    seed: Seed = 0,
) -> Summary:
    """Train hero embeddings and a draft model, and measure them on the newest matches."""
    with writing(lake, "dota train", dataset), preloading("matchlake.lake.networks"):
        return train(lake, dataset, patch, recipe, seed)


if __name__ == "__main__":
    launch(run)
