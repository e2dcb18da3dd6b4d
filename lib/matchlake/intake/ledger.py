"""The files that each dataset has taken in, so that an unchanged one is skipped."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from matchlake.intake.batch import Batch
from matchlake.intake.files.sources import Source
from matchlake.intake.request import Request
from matchlake.lake.lake import Lake
from matchlake.lake.tables.schema import Table

FILES = Table("ops.files")


def new_or_changed(lake: Lake, game: str, dataset: str, sources: Sequence[Source]) -> list[Source]:
    """The files that the dataset has not taken in as they are now."""
    if not sources:
        return []
    rows = lake.read_arrow(FILES, ["source", "size", "modified"], game=game, dataset=dataset)
    ingested = set(zip(*rows.to_pydict().values(), strict=True))
    return [source for source in sources if (source.name, source.size, source.modified) not in ingested]


def only_due(lake: Lake, game: str, request: Request) -> Request:
    """The request without the files that need not be read again."""
    if request.replace or request.is_retry:
        return request
    due = new_or_changed(lake, game, request.dataset, request.sources)
    return replace(request, sources=due, may_hold_nothing=request.may_hold_nothing or len(due) < len(request.sources))


def read_before(batch: Batch) -> list[str]:
    """The names of the batch's files that the dataset has taken in before, in any state."""
    rows = batch.lake.read_arrow(FILES, ["source"], game=batch.format.game, dataset=batch.dataset)
    ingested = set(rows["source"].to_pylist())
    return [name for source in batch.request.sources if source.name in ingested for name in batch.names_within(source)]


def record(batch: Batch) -> None:
    """Note the batch's files. It is the last step of an ingest: from here on they are skipped."""
    now = datetime.now(UTC)
    rows = [
        {
            "game": batch.format.game,
            "dataset": batch.dataset,
            "source": source.name,
            "size": source.size,
            "modified": source.modified,
            "records": sum(batch.tally.records[name] for name in batch.names_within(source)),
            "ingested_at": now,
            "run_id": batch.lake.run.id,
        }
        for source in batch.request.sources
        if source.kind != "records"
    ]
    batch.lake.writer(FILES).upsert(rows)
