from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Datasets, FailOnShift, Patches, Suite
from matchlake.dota.analysis import shift
from matchlake.dota.selection import select, title
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake,
    dataset: Datasets,
    against: Annotated[list[str] | None, typer.Option(help="The reference dataset. Default: the same one.")] = None,
    patch: Patches = None,
    against_patch: Annotated[list[str] | None, typer.Option(help="Only these patches of the reference.")] = None,
    fail_on_shift: FailOnShift = False,
    suite: Suite = None,
) -> Summary:
    """Flag new heroes, shifts in pick and ban rates, and a changed draft order, between datasets or patches."""
    if not against and not against_patch:
        raise UsageError("say what to compare with: --against DATASET, or --against-patch PATCH")
    against = against or dataset
    expectations = suites.load("dota_shift", suite)
    with writing(lake, "dota check", dataset), suites.preloading(lake):
        reference = title(against, against_patch), shift.profile_of(select(lake, against, against_patch))
        return shift.check(
            lake, title(dataset, patch), select(lake, dataset, patch), reference, expectations, fail_on_shift
        )


if __name__ == "__main__":
    launch(run)
