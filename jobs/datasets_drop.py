from typing import Annotated, Literal

import typer

from matchlake.command.launch import launch
from matchlake.dota.ingest.fetch import inbox_of
from matchlake.dota.tables import MATCHES, PICKS_BANS
from matchlake.hearthstone.tables import FEATURES, PREDICTIONS, SNAPSHOTS
from matchlake.intake import ledger
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality.drift import DRIFT

# The truth goes last, so that a drop that was killed can be run again.
TABLES = {"hearthstone": (PREDICTIONS, FEATURES, SNAPSHOTS), "dota": (PICKS_BANS, MATCHES)}


def run(
    lake: Lake,
    dataset: Annotated[str, typer.Argument(help="The dataset's name.")],
    game: Annotated[Literal["hearthstone", "dota"] | None, typer.Option(help="Needed if both games have it.")] = None,
) -> Summary:
    """Delete a dataset's rows. Models trained on it, and the history of runs, stay."""
    lake.require_existing()
    with writing(lake, "datasets drop", dataset):
        holders = [
            name
            for name, tables in TABLES.items()
            if game in (None, name) and (lake.count(tables[-1], dataset=dataset) or ledger.taken(lake, name, dataset))
        ]
        if len(holders) != 1:
            raise UsageError(
                f"both games have a dataset {dataset!r}; say which with --game"
                if holders
                else f"there is no dataset {dataset!r}; see `matchlake datasets list`"
            )
        for table in (ledger.FILES, QUARANTINE, DRIFT):
            lake.delete(table, game=holders[0], dataset=dataset)
        if holders == ["dota"]:
            inbox_of(lake, dataset).delete()
        for table in TABLES[holders[0]]:
            lake.delete(table, dataset=dataset)
    return Summary(f"Dropped the {holders[0]} dataset {dataset}", {"game": holders[0], "dataset": dataset})


if __name__ == "__main__":
    launch(run)
