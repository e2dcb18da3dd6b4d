import sys
from typing import Annotated

import typer

from matchlake.lake import printing, queries
from matchlake.lake.job import Summary, launch
from matchlake.lake.tables import Lake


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
