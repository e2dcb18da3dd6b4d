from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Dataset, Replace, Suite
from matchlake.hearthstone.ingest import labels as label_files
from matchlake.hearthstone.ingest import load
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.intake.datasets import check_dataset_name
from matchlake.intake.files.finding import find, one_file
from matchlake.intake.request import Request
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake,
    dataset: Dataset,
    paths: Annotated[list[str] | None, typer.Argument(help="Files, folders or globs; may be URIs.")] = None,
    labels: Annotated[str | None, typer.Option(help="Labels: one a line, or a CSV with gamestate_id.")] = None,
    label_order: Annotated[
        label_files.Order | None, typer.Option(help="What one-a-line labels follow, if records are not in id order.")
    ] = None,
    renumber: Annotated[bool, typer.Option("--renumber", help="Take files whose ids each start at 1.")] = False,
    suite: Suite = None,
    replace: Replace = False,
) -> Summary:
    """Store snapshots from JSON, Parquet, Delta, Power.log or HSReplay; or, with --labels alone, label stored ones."""
    check_dataset_name(dataset)
    if not paths and not labels:
        raise UsageError("give the files to ingest, or --labels for snapshots that are already stored")
    files = find(paths or [], SNAPSHOT_FILES.kinds, lake, required=bool(paths))
    given = label_files.read(one_file(labels)) if labels else None
    validity = suites.load("hearthstone_validity", suite)
    with writing(lake, "hearthstone ingest", dataset):
        if given is not None and not files:
            summary = load.label_stored(lake, dataset, given, label_order, replace)
        else:
            summary = load.ingest(lake, Request(dataset, files, validity, replace), given, label_order, renumber)
        lake.refresh_rollups()
        return summary


if __name__ == "__main__":
    launch(run)
