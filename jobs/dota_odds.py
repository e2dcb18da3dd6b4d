from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Level, MetaDatasets, ModelId, Output, Questions, Rank
from matchlake.dota.analysis.answers import odds_for_file, odds_for_matchup, read_questions
from matchlake.dota.analysis.draft_requests import Matchup, comma_separated, team_ids, tier_of
from matchlake.dota.analysis.teams import team_names
from matchlake.dota.analysis.win_levels import oddsmaker_for
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    radiant: Annotated[
        list[str] | None, typer.Option(help="Up to five heroes, by name, nickname or id, with commas between.")
    ] = None,
    dire: Annotated[list[str] | None, typer.Option(help="Dire's heroes.")] = None,
    radiant_team: Annotated[str | None, typer.Option(help="Radiant's team, by name or id.")] = None,
    dire_team: Annotated[str | None, typer.Option(help="Dire's team.")] = None,
    level: Level = None,
    rank: Rank = None,
    file: Questions = None,
    dataset: MetaDatasets = None,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """Give the chance that Radiant wins, what each hero adds to it, and how far the model can be trusted."""
    if bool(file) == any([radiant, dire, radiant_team, dire_team, rank]):
        raise UsageError(
            "give either --radiant and --dire, with any teams and rank; or --file, whose lines say all that"
        )
    if file:
        matchups = read_questions(file, Matchup)
        return odds_for_file(oddsmaker_for(lake, model, dataset, level, matchups.values()), matchups, output)
    if bool(radiant_team) != bool(dire_team):
        raise UsageError("give both --radiant-team and --dire-team, or neither")
    teams = team_names(lake)
    matchup = Matchup(comma_separated(radiant), comma_separated(dire), avg_rank_tier=tier_of(rank))
    matchup.radiant_team_id, matchup.dire_team_id = team_ids(teams, radiant_team, dire_team)
    return odds_for_matchup(oddsmaker_for(lake, model, dataset, level, [matchup]), matchup, teams, output)


if __name__ == "__main__":
    launch(run)
