"""The files that each dataset has taken in, so that an unchanged one is skipped."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from matchlake.intake.batch import Batch
from matchlake.intake.files.sources import Source
from matchlake.intake.request import Request
from matchlake.lake.folder import FORMAT_VERSION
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


def only_due(lake: Lake, game: str, request: Request, read_again: Collection[str] = ()) -> Request:
    """The request without the files that are unchanged, but for those that are named to be read again."""
    if request.replace or request.is_retry:
        return request
    names = {source.name for source in new_or_changed(lake, game, request.dataset, request.sources)} | set(read_again)
    due = [source for source in request.sources if source.name in names]
    return replace(request, sources=due, may_hold_nothing=request.may_hold_nothing or len(due) < len(request.sources))


def older_than(lake: Lake, game: str, dataset: str, lake_format: int) -> set[str]:
    """The names of the files that were last read by the code of an earlier lake format."""
    rows = lake.read_arrow(FILES, ["source", "lake_format"], game=game, dataset=dataset).to_pylist()
    return {row["source"] for row in rows if (row["lake_format"] or 1) < lake_format}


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
            "lake_format": FORMAT_VERSION,
            "run_id": batch.lake.run.id,
        }
        for source in batch.request.sources
        if source.kind != "records"
    ]
    batch.lake.writer(FILES).upsert(rows)
