from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.games import GAMES
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline import alerts, notes


def run(
    lake: Lake,
    dataset: Annotated[str, typer.Argument(help="The pipeline's dataset.")],
    game: Annotated[str | None, typer.Option(help=f"Needed if several games have it: {', '.join(GAMES)}.")] = None,
) -> Summary:
    """Close the alerts of a pipeline that no longer runs, and take it out of `status`. Its rows and models stay."""
    lake.require_existing()
    with writing(lake, "pipelines drop", dataset):
        games = [
            noted.game for noted in notes.load_all(lake) if noted.dataset == dataset and game in (None, noted.game)
        ]
        if not games:
            raise UsageError(f"no pipeline has the dataset {dataset!r}; see `matchlake status`")
        if len(games) > 1:
            raise UsageError(f"several games have a pipeline {dataset!r}; say which with --game")
        alerts.update(lake, games[0], dataset, [], dict.fromkeys(alerts.KINDS, "The pipeline was dropped."))
        notes.forget(lake, games[0], dataset)
    return Summary(f"Dropped the {games[0]} pipeline {dataset}", {"game": games[0], "dataset": dataset})


if __name__ == "__main__":
    launch(run)
