from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import AnyDataset
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing, registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    which: Annotated[str | None, typer.Argument(help="A game or a pinned model's id, if both games have one.")] = None,
    dataset: AnyDataset = None,
) -> Summary:
    """Make the newest model the current one again. With --dataset, have that dataset follow the current model."""
    pins = {
        game: registry.champions(lake, game).get(dataset) if dataset else registry.pinned(lake, game)
        for game in registry.games(lake)
    }
    games = [game for game, model_id in pins.items() if model_id and which in (None, game, model_id)]
    if not games:
        raise UsageError("no such model is pinned; see `matchlake models list`")
    if len(games) > 1:
        raise UsageError(f"say which game: {' or '.join(games)}")
    (game,) = games
    with writing(lake, "models unpin"):
        sharing = [name for name, champion in registry.champions(lake, game).items() if champion == pins[game]]
        publishing.pin_for(lake, game, [dataset] if dataset else sharing, None)
        if not dataset:
            publishing.pin(lake, game, None)
    current = registry.current_id(lake, game)
    if dataset:
        return Summary(f"{dataset} now follows the current {game} model, {current}", {"model_id": current})
    return Summary(f"{current}, the newest, is now the current {game} model", {"model_id": current})


if __name__ == "__main__":
    launch(run)
