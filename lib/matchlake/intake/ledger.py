"""The files that each dataset has taken in, so that an unchanged one is skipped."""

from collections.abc import Sequence
from datetime import UTC, datetime

import pyarrow.compute as pc

from matchlake.intake.batch import Batch
from matchlake.intake.sources import Source
from matchlake.lake.lake import Lake
from matchlake.lake.schema import Table
from matchlake.lake.summary import Summary

FILES = Table("ops.files")


def taken(lake: Lake, game: str, dataset: str) -> set[tuple[str, int, int]]:
    """Each file's name, size and time."""
    files = lake.rows(FILES).filter((pc.field("game") == game) & (pc.field("dataset") == dataset))
    return set(zip(*files.select(["source", "size", "modified"]).to_pydict().values(), strict=True))


def changed(lake: Lake, game: str, dataset: str, sources: Sequence[Source]) -> list[Source]:
    """The files that the dataset has not taken in as they are now."""
    known = taken(lake, game, dataset)
    is_due = {source: (source.name, source.size, source.modified) not in known for source in sources}
    # A CSV of matches and one of picks mean something only together.
    any_csv = any(due for source, due in is_due.items() if source.kind == "csv")
    return [source for source, due in is_due.items() if due or (any_csv and source.kind == "csv")]


def record(batch: Batch) -> None:
    """Last of all: from here on the files are skipped."""
    lake = batch.lake
    shared = {
        "game": batch.form.game,
        "dataset": batch.dataset,
        "run_id": lake.run.id,
        "ingested_at": datetime.now(UTC),
    }
    rows = [
        shared
        | {"source": file.name, "size": file.size, "modified": file.modified, "records": batch.tally.records[file.name]}
        for file in batch.sources
    ]
    lake.upsert(FILES, rows)


def nothing_new(lake: Lake, dataset: str, files: int) -> Summary:
    counts = dict.fromkeys(("records", "stored", "quarantined", "duplicates", "filled", "files"), 0)
    lake.run.details.update(counts, unchanged_files=files)
    return Summary(f"{dataset}: nothing new; {files:,} unchanged file(s) skipped", counts)
