from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.lake import queries
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(lake: Lake, prefix: Annotated[str, typer.Option(help="Put before each schema's name.")] = "") -> Summary:
    """Add the tables to Spark's catalog (its Hive metastore), so that spark-sql sees them by name."""
    lake.session_defaults["spark.sql.catalogImplementation"] = "hive"
    with writing(lake, "register"):
        names = queries.register(lake, prefix)
    return Summary(f"Registered {', '.join(names)}", {"tables": names})


if __name__ == "__main__":
    launch(run)
