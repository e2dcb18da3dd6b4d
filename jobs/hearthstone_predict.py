import sys
from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import ChampionOf, ModelId, Output, Suite
from matchlake.command.unused_libraries import does_without
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.serving import files
from matchlake.hearthstone.serving.server import HearthstoneServer
from matchlake.hearthstone.tables import GAME
from matchlake.intake.files.finding import find
from matchlake.intake.files.sources import StandardInput
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import Summary
from matchlake.serving.servers import validity_suite


@does_without("pandas", "sklearn")
def run(
    lake: LakeFolder,
    paths: Annotated[list[str], typer.Argument(help="Snapshots or game logs, as for ingest; - for standard input.")],
    model: ModelId = None,
    dataset: ChampionOf = None,
    suite: Suite = None,
    output: Output = "table",
) -> Summary:
    """Give each snapshot's win probability. It needs no Spark, and writes nothing to the lake."""
    stored = registry.champion_or_current(lake, GAME, model, dataset)
    server = HearthstoneServer.load(lake, stored, validity_suite(GAME, suite))
    sources = [StandardInput.read()] if paths == ["-"] else find(paths, SNAPSHOT_FILES.kinds, lake)
    return files.predict(server, sources, output, sys.stdout)


if __name__ == "__main__":
    launch(run)
