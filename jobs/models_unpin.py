from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing, registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    which: Annotated[str | None, typer.Argument(help="A game or a pinned model's id, if both games have one.")] = None,
) -> Summary:
    """Make the newest model the current one again."""
    pins = {game: registry.pinned(lake, game) for game in registry.games(lake)}
    games = [game for game, model_id in pins.items() if model_id and which in (None, game, model_id)]
    if not games:
        raise UsageError("no such model is pinned; see `matchlake models list`")
    if len(games) > 1:
        raise UsageError(f"say which game: {' or '.join(games)}")
    with writing(lake, "models unpin"):
        publishing.pin(lake, games[0], None)
    current = registry.current_id(lake, games[0])
    return Summary(f"{current}, the newest, is now the current {games[0]} model", {"model_id": current})


if __name__ == "__main__":
    launch(run)
