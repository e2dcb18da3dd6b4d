from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.summary import Summary
from matchlake.report.page import render


def run(
    lake: Lake,
    out: Annotated[str, typer.Option(help="The file to write.")] = "report.html",
    game: Annotated[
        str | None, typer.Option(help="The game_id to chart. Default: a scored one with big swings.")
    ] = None,
) -> Summary:
    """Write one HTML page, which opens offline: what needs attention, what shifted, and how the models do."""
    lake.require_existing()
    file = Location.of(out)
    file.write(render(lake, game).encode())
    return Summary(f"Wrote {file}", {"file": str(file)})


if __name__ == "__main__":
    launch(run)
