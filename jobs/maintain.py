from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.lake import upkeep
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary

WEEK = upkeep.MIN_RETENTION_HOURS


def run(
    lake: Lake, retain_hours: Annotated[int, typer.Option(min=WEEK, help="Keep replaced files this long.")] = WEEK
) -> Summary:
    """Merge small files, and delete files that no version within the retention needs."""
    lake.require_existing()
    with writing(lake, "maintain"):
        removed = upkeep.compact(lake)
        upkeep.vacuum(lake, retain_hours)
    return Summary(
        f"{sum(removed.values()):,} fewer files; kept {retain_hours} hours of history", {"fewer_files": removed}
    )


if __name__ == "__main__":
    launch(run)
