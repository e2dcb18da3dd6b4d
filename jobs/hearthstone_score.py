from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Dataset, FailOnShift, ModelId, Suite
from matchlake.hearthstone.scoring import predictions, submission
from matchlake.hearthstone.tables import GAME
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.models import registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake,
    dataset: Dataset,
    model: ModelId = None,
    out: Annotated[
        str | None, typer.Option(help="Also write a submission: one probability a line, in id order.")
    ] = None,
    fail_on_shift: FailOnShift = False,
    suite: Suite = None,
) -> Summary:
    """Predict each snapshot's win probability, after checking the dataset against the model's training data."""
    expectations = suites.load("hearthstone_shift", suite)
    with writing(lake, "hearthstone score", dataset):
        stored = registry.use(lake, GAME, model, [dataset])
        summary = predictions.score(lake, dataset, stored, expectations, fail_on_shift)
        if not out:
            return summary
        lines = submission.write(lake, dataset, stored, Location.of(out))
        return Summary(f"{summary.text}\nWrote {lines:,} lines to {out}", summary.details)


if __name__ == "__main__":
    launch(run)
