from typing import Annotated

import typer
from tabulate import tabulate

from matchlake.command.launch import launch
from matchlake.command.options import ModelId, Output, Top
from matchlake.dota.analysis.advice import Adviser
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.tables import GAME
from matchlake.lake.models import registry
from matchlake.lake.store import Store
from matchlake.lake.summary import Summary


def run(
    lake: Store,
    hero: Annotated[list[str], typer.Argument(help="A hero's name, the start of it, or its id.")],
    top: Top = 10,
    model: ModelId = None,
    output: Output = "table",
) -> Summary:
    """List the heroes whose embeddings are nearest to one hero's."""
    roster = Roster.of(lake)
    found, nearest = Adviser(DraftModel.load(registry.use(lake, GAME, model)), roster).similar(" ".join(hero), top)
    rows = [(row["name"], row["similarity"], ", ".join(row["roles"])) for row in nearest]
    text = tabulate(rows, [f"nearest to {roster.names[found]}", "cosine", "roles"], floatfmt=".2f")
    return Summary(text, {"hero_id": found, "nearest": nearest}).printed_as(output)


if __name__ == "__main__":
    launch(run)
