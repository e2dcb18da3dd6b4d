from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.game import Game
from matchlake.games import GAMES
from matchlake.intake.ledger import FILES
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality.drift import DRIFT


def run(
    lake: Lake,
    dataset: Annotated[str, typer.Argument(help="The dataset's name.")],
    game: Annotated[str | None, typer.Option(help=f"Needed if several games have it: {', '.join(GAMES)}.")] = None,
) -> Summary:
    """Delete a dataset's rows. Models trained on it, and the history of runs, stay."""
    if game and game not in GAMES:
        raise UsageError(f"there is no game {game!r}; the games are {', '.join(GAMES)}")
    lake.require_existing()
    with writing(lake, "datasets drop", dataset):
        holder = _holder(lake, dataset, [GAMES[game]] if game else list(GAMES.values()))
        of_dataset = {"dataset": dataset}
        # The source table goes last, so that a drop that was killed can be run again.
        deletions = [(table, of_dataset | {"game": holder.name}) for table in (FILES, QUARANTINE, DRIFT)]
        deletions += [(table, of_dataset) for table in holder.dataset_tables]
        for table, rows in deletions:
            lake.writer(table).require_deletable(**rows)
        if holder.dataset_folder:
            holder.dataset_folder(lake, dataset).delete()
        for table, rows in deletions:
            lake.writer(table).delete(**rows)
    return Summary(f"Dropped the {holder.name} dataset {dataset}", {"game": holder.name, "dataset": dataset})


def _holder(lake: Lake, dataset: str, games: list[Game]) -> Game:
    holders = [
        game
        for game in games
        if lake.count(game.records.table, dataset=dataset) or lake.count(FILES, game=game.name, dataset=dataset)
    ]
    if not holders:
        raise UsageError(f"there is no dataset {dataset!r}; see `matchlake datasets list`")
    if len(holders) > 1:
        raise UsageError(f"several games have a dataset {dataset!r}; say which with --game")
    return holders[0]


if __name__ == "__main__":
    launch(run)
