from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Datasets, ModelId, Output, Patches
from matchlake.dota.analysis import models
from matchlake.dota.training.evaluation import evaluate
from matchlake.dota.training.seen import UPDATE_MATCHES
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    dataset: Datasets,
    patch: Patches = None,
    model: ModelId = None,
    update_every: Annotated[int, typer.Option(min=0, help="Matches between updates; 0 for none.")] = UPDATE_MATCHES,
    output: Output = "table",
) -> Summary:
    """Walk forward through later matches than a model was trained on, and measure it frozen, fresh and updated."""
    with writing(lake, "dota evaluate", dataset):
        return evaluate(lake, dataset, patch, models.for_datasets(lake, model, dataset), update_every).printed_as(
            output
        )


if __name__ == "__main__":
    launch(run)
