import sys
from typing import Annotated

import typer

from matchlake.command import printing
from matchlake.command.launch import launch
from matchlake.lake import queries
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary


def run(
    lake: Lake,
    query: Annotated[str, typer.Argument(help="Spark SQL. Try: SHOW TABLES")],
    output: Annotated[printing.Output, typer.Option("--format", help="How to print the rows.")] = "table",
) -> Summary:
    """Query the lake's tables by name, such as hearthstone.snapshots."""
    lake.require_existing()
    printing.write(queries.query(lake, query), output, sys.stdout)
    return Summary("")


if __name__ == "__main__":
    launch(run)
