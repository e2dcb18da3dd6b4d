from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Output, Patches, Top
from matchlake.dota.analysis.scouting import scout
from matchlake.dota.analysis.teams import team_names
from matchlake.dota.heroes import Roster
from matchlake.dota.tables import GAME, MATCHES
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    team: Annotated[list[str], typer.Argument(help="A team's name, the start of it, its tag, or its id.")],
    patch: Patches = None,
    dataset: Annotated[list[str] | None, typer.Option(help="Only this dataset; may be given more than once.")] = None,
    top: Top = 8,
    model: Annotated[str | None, typer.Option(help="Only the datasets that this model was trained on.")] = None,
    output: Output = "table",
) -> Summary:
    """Show a team's latest results, and what it picks, bans, opens with and has banned against it."""
    lake.require_existing()
    if model and not dataset:
        dataset = registry.load(lake, GAME, model).manifest["datasets"]
    else:
        lake.require(MATCHES, dataset or [])
    teams = team_names(lake)
    return scout(lake, teams.find(" ".join(team)), (teams, Roster.of(lake).names), dataset, patch, top).printed_as(
        output
    )


if __name__ == "__main__":
    launch(run)
