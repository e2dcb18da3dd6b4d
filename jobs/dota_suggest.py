from typing import Annotated, Literal

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Level, MetaDatasets, ModelId, Output, Questions, Rank, Top
from matchlake.dota.analysis.advice import Adviser
from matchlake.dota.analysis.answers import read_questions, suggest_for_draft, suggest_for_file
from matchlake.dota.analysis.draft_requests import DraftOptions, Request
from matchlake.dota.analysis.odds import Oddsmaker
from matchlake.dota.analysis.teams import team_names
from matchlake.dota.analysis.win_levels import oddsmaker_for
from matchlake.dota.names import Names
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    allies: Annotated[
        list[str] | None, typer.Option(help="Your picks, by name, nickname or id, with commas between.")
    ] = None,
    enemies: Annotated[list[str] | None, typer.Option(help="The enemy's picks.")] = None,
    bans: Annotated[list[str] | None, typer.Option(help="Both teams' bans.")] = None,
    draft: Annotated[
        list[str] | None, typer.Option(help="Or the draft in order: ban:Axe,enemy-ban:Io,pick:Lina,enemy-pick:Sven")
    ] = None,
    ban: Annotated[bool, typer.Option("--ban", help="Rank bans instead of picks.")] = False,
    role: Annotated[str | None, typer.Option(help="Only heroes with this role, such as Support.")] = None,
    team: Annotated[str | None, typer.Option(help="The team that chooses, by name or id.")] = None,
    opponent: Annotated[str | None, typer.Option(help="The team that it faces.")] = None,
    by: Annotated[Literal["choice", "win"], typer.Option(help="What is likely to be chosen, or what wins.")] = "choice",
    level: Level = None,
    rank: Rank = None,
    file: Questions = None,
    dataset: MetaDatasets = None,
    top: Top = 10,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """Rank the heroes by how likely they are to be chosen next, or by the chance of winning that they add."""
    options = DraftOptions(allies, enemies, bans, draft, ban, team, opponent, rank)
    options.check(has_file=bool(file))
    if (level or rank) and by != "win":
        raise UsageError("--level and --rank are for --by win")
    teams = team_names(lake) if team or opponent else Names("team", {})
    requests = read_questions(file, Request) if file else {0: options.request(teams)}
    adviser: Adviser | Oddsmaker
    if by == "win":
        adviser = oddsmaker_for(lake, model, dataset, level, requests.values())
    else:
        adviser = Adviser.of(lake, model, dataset)
    if file:
        return suggest_for_file(adviser, requests, top, role, output)
    return suggest_for_draft(adviser, requests[0], teams, top, role, output)


if __name__ == "__main__":
    launch(run)
