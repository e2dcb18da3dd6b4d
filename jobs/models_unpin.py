from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing as models
from matchlake.lake.models import registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    which: Annotated[str | None, typer.Argument(help="A game or a pinned model's id, if both games have one.")] = None,
) -> Summary:
    """Make the newest model the current one again."""
    pins = {game: model for game in registry.GAMES if (model := registry.pinned(lake, game))}
    games = [game for game, model in pins.items() if which in (None, game, model)]
    if len(games) != 1:
        raise UsageError(
            "say which game: hearthstone or dota" if games else "no such model is pinned; see `matchlake models list`"
        )
    with writing(lake, "models unpin"):
        models.pin(lake, games[0], None)
    current = registry.current_id(lake, games[0])
    return Summary(f"{current}, the newest, is now the current {games[0]} model", {"model_id": current})


if __name__ == "__main__":
    launch(run)
