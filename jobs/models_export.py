from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import ModelArgument, Output, Suite
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import Summary
from matchlake.serving.export import export
from matchlake.serving.servers import validity_suite


def run(
    lake: LakeFolder,
    model_id: ModelArgument,
    mlflow: Annotated[str, typer.Option(help="MLflow's tracking URI: http://host:5000, or sqlite:///mlflow.db.")],
    name: Annotated[str | None, typer.Option(help="The registered model. Default: matchlake-GAME.")] = None,
    alias: Annotated[str | None, typer.Option(help="An alias to move to this version, such as champion.")] = None,
    suite: Suite = None,
    output: Output = "table",
) -> Summary:
    """Log a model to MLflow as a pyfunc, with its settings and metrics, and register it."""
    stored = registry.find(lake, model_id)
    return export(lake, stored, mlflow, name, alias, validity_suite(stored.game, suite)).printed_as(output)


if __name__ == "__main__":
    launch(run)
