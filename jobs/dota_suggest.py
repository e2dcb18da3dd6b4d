import sys
from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import ModelId, Output, Top
from matchlake.dota.analysis.advice import Adviser
from matchlake.dota.analysis.answers import suggest_for_draft, suggest_for_file
from matchlake.dota.analysis.draft_requests import DraftOptions
from matchlake.dota.heroes import Roster, team_names
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.tables import GAME
from matchlake.intake.files.finding import one_file
from matchlake.intake.files.streams import read_all
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    allies: Annotated[str, typer.Option(help="Your picks, by name or id, with commas between.")] = "",
    enemies: Annotated[str, typer.Option(help="The enemy's picks.")] = "",
    bans: Annotated[str, typer.Option(help="Both teams' bans.")] = "",
    draft: Annotated[
        str, typer.Option(help="Or the draft in order: ban:Axe,enemy-ban:Io,pick:Lina,enemy-pick:Sven")
    ] = "",
    ban: Annotated[bool, typer.Option("--ban", help="Rank bans instead of picks.")] = False,
    role: Annotated[str | None, typer.Option(help="Only heroes with this role, such as Support.")] = None,
    team: Annotated[str | None, typer.Option(help="The team that chooses, by name or id.")] = None,
    opponent: Annotated[str | None, typer.Option(help="The team that it faces.")] = None,
    file: Annotated[str | None, typer.Option(help="Many questions, a JSON line each; - for standard input.")] = None,
    top: Top = 10,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """Rank the heroes by how likely they are to be chosen next. That is not how likely they are to win."""
    options = DraftOptions(allies, enemies, bans, draft, ban, team, opponent)
    options.check(has_file=bool(file))
    adviser = Adviser(DraftModel.load(registry.use(lake, GAME, model)), Roster.of(lake))
    if file:
        content = sys.stdin.buffer.read() if file == "-" else read_all(one_file(file))
        return suggest_for_file(adviser, content, top, role, output)
    return suggest_for_draft(adviser, options, team_names(lake), top, role, output)


if __name__ == "__main__":
    launch(run)
