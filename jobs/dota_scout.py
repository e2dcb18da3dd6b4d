from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import ModelId, Output, Top
from matchlake.dota.analysis.scouting import TeamStats, scout
from matchlake.dota.heroes import Roster, team_names
from matchlake.dota.tables import GAME
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    team: Annotated[list[str], typer.Argument(help="A team's name, the start of it, or its id.")],
    top: Top = 8,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """Show what a team picks, bans, opens with and has banned against it, as of the model's training."""
    stats = TeamStats.load(registry.use(lake, GAME, model))
    teams = team_names(lake)
    team_id = teams.find(" ".join(team))
    return scout(stats, team_id, teams, Roster.of(lake).names, top).printed_as(output)


if __name__ == "__main__":
    launch(run)
