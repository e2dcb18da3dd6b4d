from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.games import GAMES, games_with
from matchlake.intake.ledger import FILES
from matchlake.intake.quarantine import QUARANTINE
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing
from matchlake.lake.models.registry import CONTESTS
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline import alerts, notes
from matchlake.quality.drift import DRIFT, DRIFT_HISTORY
from matchlake.quality.performance import PERFORMANCE


def run(
    lake: Lake,
    dataset: Annotated[str, typer.Argument(help="The dataset's name.")],
    game: Annotated[str | None, typer.Option(help=f"Needed if several games have it: {', '.join(GAMES)}.")] = None,
) -> Summary:
    """Delete a dataset's rows, and close its alerts. Models trained on it, and the history of runs, stay."""
    lake.require_existing()
    with writing(lake, "datasets drop", dataset):
        holder, *others = games_with(lake, dataset, game)
        if others:
            raise UsageError(f"several games have a dataset {dataset!r}; say which with --game")
        of_dataset = {"dataset": dataset}
        # The source table goes last, so that a drop that was killed can be run again.
        shared_tables = (FILES, QUARANTINE, DRIFT, DRIFT_HISTORY, PERFORMANCE, CONTESTS)
        deletions = [(table, of_dataset | {"game": holder.name}) for table in shared_tables]
        deletions += [(table, of_dataset) for table in holder.dataset_tables]
        for table, rows in deletions:
            lake.writer(table).require_deletable(**rows)
        alerts.update(lake, holder.name, dataset, [], dict.fromkeys(alerts.KINDS, "The dataset was dropped."))
        notes.forget(lake, holder.name, dataset)
        publishing.pin_for(lake, holder.name, [dataset], None)
        if holder.dataset_folder:
            holder.dataset_folder(lake, dataset).delete()
        for table, rows in deletions:
            lake.writer(table).delete(**rows)
    return Summary(f"Dropped the {holder.name} dataset {dataset}", {"game": holder.name, "dataset": dataset})


if __name__ == "__main__":
    launch(run)
