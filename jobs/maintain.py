from typing import Annotated

import typer

from matchlake.dota.ingest import STEPS
from matchlake.hearthstone.features import FEATURE_CACHE
from matchlake.lake import upkeep
from matchlake.lake.job import Summary, launch
from matchlake.lake.runs import writing
from matchlake.lake.tables import Lake

WEEK = upkeep.LEAST_RETENTION_HOURS


def run(
    lake: Lake, retain_hours: Annotated[int, typer.Option(min=WEEK, help="Keep replaced files this long.")] = WEEK
) -> Summary:
    """Merge small files, and delete files that no version within the retention needs."""
    lake.require_existing()
    with writing(lake, "maintain"):
        removed = upkeep.compact(lake, [FEATURE_CACHE, STEPS])
        upkeep.vacuum(lake, retain_hours)
    return Summary(
        f"{sum(removed.values()):,} fewer files; kept {retain_hours} hours of history", {"fewer_files": removed}
    )


if __name__ == "__main__":
    launch(run)
