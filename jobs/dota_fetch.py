from datetime import datetime
from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Dataset, Patches, Suite
from matchlake.dota.ingest.fetch import Route, fetch
from matchlake.dota.ingest.opendota import PUBLIC_URL, Client
from matchlake.dota.ingest.routes import Scope
from matchlake.intake.datasets import check_dataset_name
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake,
    dataset: Dataset,
    patch: Patches = None,
    since: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The first day (UTC).")] = None,
    until: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The last day (UTC).")] = None,
    league: Annotated[list[int] | None, typer.Option(help="A league's id; may be given more than once.")] = None,
    team: Annotated[list[int] | None, typer.Option(help="A team's id; may be given more than once.")] = None,
    route: Annotated[Route, typer.Option(help="`matches` costs a call for each match.")] = "explorer",
    api_url: Annotated[str, typer.Option(help="A self-hosted server.")] = PUBLIC_URL,
    suite: Suite = None,
) -> Summary:
    """Download the heroes, patches, teams and drafts that the dataset lacks. A key is read from OPENDOTA_API_KEY."""
    check_dataset_name(dataset)
    scope, client = Scope.of(patch or [], since, until, league or [], team or []), Client(api_url)
    validity = suites.load("dota_validity", suite)
    with writing(lake, "dota fetch", dataset):
        return fetch(lake, client, scope, dataset, route, validity)


if __name__ == "__main__":
    launch(run)
