from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import ModelId, Output, Top
from matchlake.dota.analysis.advice import Adviser
from matchlake.dota.analysis.answers import similar_heroes
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.tables import GAME
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    hero: Annotated[list[str], typer.Argument(help="A hero's name, the start of it, or its id.")],
    top: Top = 10,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """List the heroes whose embeddings are nearest to one hero's."""
    adviser = Adviser(DraftModel.load(registry.use(lake, GAME, model)), Roster.of(lake))
    return similar_heroes(adviser, " ".join(hero), top).printed_as(output)


if __name__ == "__main__":
    launch(run)
