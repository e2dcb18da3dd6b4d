import codecs
import json
import sys
from typing import Annotated

import typer
from tabulate import tabulate

from matchlake.command.launch import launch
from matchlake.command.options import ModelId, Output, Top
from matchlake.dota.analysis.advice import Adviser, Request, listed, parse_draft
from matchlake.dota.heroes import Roster, team_names
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.tables import GAME
from matchlake.intake.sources import one_file
from matchlake.lake.errors import UsageError
from matchlake.lake.models import registry
from matchlake.lake.store import Store
from matchlake.lake.summary import Summary


def run(
    lake: Store,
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
    if sum(map(bool, (allies or enemies or bans, draft, file))) > 1 or (file and (ban or team or opponent)):
        raise UsageError("give one of: --allies, --enemies and --bans; --draft; or --file, whose lines say the rest")
    adviser = Adviser(DraftModel.load(registry.use(lake, GAME, model)), Roster.of(lake))
    if file:
        content = sys.stdin.buffer.read() if file == "-" else one_file(file).open().read()
        answers = list(adviser.answer_lines(content.removeprefix(codecs.BOM_UTF8).splitlines(), top, role))
    else:
        request = (
            Request(picks_bans=parse_draft(draft))
            if draft
            else Request(None, listed(allies), listed(enemies), listed(bans))
        )
        request.team, request.is_pick = 0, not ban
        request.radiant_team_id, request.dire_team_id = (
            adviser.team(typed, team_names(lake)) for typed in (team, opponent)
        )
        answers = [(None, adviser.suggest(request, top, role))]
    texts = []
    for question, heroes in answers:
        if output == "json":
            chances = {} if file else {"probabilities": [hero["probability"] for hero in heroes]}
            texts.append(json.dumps({"id": question, "heroes": [hero["hero_id"] for hero in heroes]} | chances))
        else:
            rows = [(hero["name"], hero["probability"], ", ".join(hero["roles"])) for hero in heroes]
            verb = "chosen" if file else "banned" if ban else "picked"
            texts.append(
                tabulate(rows, [str(question) if file else "hero", f"chance of being {verb}", "roles"], floatfmt=".1%")
            )
    return Summary("\n".join(texts), {"answers": [heroes for _, heroes in answers]})


if __name__ == "__main__":
    launch(run)
