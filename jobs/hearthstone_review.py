from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import AnyDataset, ModelId, Output
from matchlake.hearthstone.analysis.review import Player, review
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    game_id: Annotated[str, typer.Argument(help="A game's id, from hearthstone.games.")],
    dataset: AnyDataset = None,
    player: Annotated[Player | None, typer.Option(help="Whose view, if both players recorded the game.")] = None,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """List a game's decisions, each with the win probability before and after it, and the main causes."""
    lake.require_existing()
    return review(lake, game_id, dataset, player, model).printed_as(output)


if __name__ == "__main__":
    launch(run)
