from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import ModelId, Output, Top
from matchlake.dota.analysis.advice import Adviser
from matchlake.dota.analysis.answers import similar_heroes
from matchlake.lake.folder import LakeFolder
from matchlake.lake.summary import Summary


def run(
    lake: LakeFolder,
    hero: Annotated[list[str], typer.Argument(help="A hero's name, the start of it, a nickname, or its id.")],
    top: Top = 10,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """List the heroes whose embeddings are nearest to one hero's."""
    return similar_heroes(Adviser.of(lake, model, datasets=None, fresh=False), " ".join(hero), top, output)


if __name__ == "__main__":
    launch(run)
