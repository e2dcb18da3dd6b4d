from datetime import datetime
from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Dataset, Patches, Suite
from matchlake.dota.ingest.fetch import Download
from matchlake.dota.ingest.fetch_options import PUBLIC_URL, Fetch, Route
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
    public: Annotated[bool, typer.Option("--public", help="Fetch public matches, not league drafts.")] = False,
    min_rank: Annotated[str | None, typer.Option(help="A medal such as divine, or a tier such as 70.")] = None,
    max_rank: Annotated[str | None, typer.Option(help="The highest rank of the public matches.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="How many of the newest to list. Default: 10,000.")] = None,
) -> Summary:
    """Download the heroes, patches, teams and matches that the dataset lacks. A key is read from OPENDOTA_API_KEY."""
    check_dataset_name(dataset)
    options = Fetch(
        patches=patch or [],
        since=since,
        until=until,
        leagues=league or [],
        teams=team or [],
        route=route,
        public=public,
        min_rank=min_rank,
        max_rank=max_rank,
        limit=limit,
        api_url=api_url,
    )
    validity = suites.load("dota_validity", suite)
    download = Download.run(lake, options, dataset)
    with writing(lake, "dota fetch", dataset):
        return download.store(validity)


if __name__ == "__main__":
    launch(run)
