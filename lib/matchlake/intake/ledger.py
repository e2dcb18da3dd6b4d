"""The files that each dataset has taken in, so that an unchanged one is skipped."""

from collections.abc import Sequence
from datetime import UTC, datetime

from matchlake.intake.batch import Batch
from matchlake.intake.sources import Source
from matchlake.lake.lake import Lake
from matchlake.lake.tables.schema import Table

FILES = Table("ops.files")


def new_or_changed(lake: Lake, game: str, dataset: str, sources: Sequence[Source]) -> list[Source]:
    """The files that the dataset has not taken in as they are now."""
    if not sources:
        return []
    rows = lake.read_arrow(FILES, ["source", "size", "modified"], game=game, dataset=dataset)
    ingested = set(zip(*rows.to_pydict().values(), strict=True))
    due = {source for source in sources if (source.name, source.size, source.modified) not in ingested}
    # A CSV of matches and one of picks mean something only together.
    if any(source.kind == "csv" for source in due):
        due |= {source for source in sources if source.kind == "csv"}
    return [source for source in sources if source in due]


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
            "records": batch.tally.records[source.name],
            "ingested_at": now,
            "run_id": batch.lake.run.id,
        }
        for source in batch.sources
    ]
    batch.lake.writer(FILES).upsert(rows)
