"""Takes quarantined records out, to be judged again."""

import re
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from matchlake.intake.decoding import NOT_UTF8
from matchlake.intake.files.finding import source_of
from matchlake.intake.files.sources import Source
from matchlake.intake.format import Format
from matchlake.intake.ledger import FILES
from matchlake.intake.quarantine import of_format
from matchlake.intake.readers import record_files
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location


def quarantined_sources(lake: Lake, record_format: Format, dataset: str) -> tuple[list[Source], list[str]]:
    """What to read again, and the logs that would be needed but are gone.

    A record is read from its row in quarantine. A game has none, since logs name the players; so its file is read.
    """
    context: dict[str, Any] = {"game": record_format.game, "dataset": dataset}
    rows = of_format(lake, record_format, dataset)
    records = rows.where(F.col("position").isNotNull())
    sources = record_files.write(records, partial(_as_records, record_format.id_pattern), lake.scratch)

    logs = [row.source for row in rows.where(F.isnull("position")).select("source").distinct().collect()]
    ingested = set(lake.read_arrow(FILES, ["source"], **context)["source"].to_pylist())
    gone = []
    for name in sorted({_file_of(log, ingested) for log in logs}):
        if source := _find_again(name):
            sources.append(source)
        else:
            gone.append(name)
    return sources, gone


def _as_records(id_pattern: re.Pattern[str], rows: pa.Table) -> pa.Table:
    texts, reasons = [], []
    for row in rows.select(["record", "record_id", "reason"]).to_pylist():
        text = row["record"] or ""
        # --renumber raised the id after the text was read.
        if (given_id := id_pattern.search(text)) and row["record_id"] is not None:
            text = f"{text[: given_id.start(1)]}{row['record_id']}{text[given_id.end(1) :]}"
        texts.append(text.encode() + b"\n")
        reasons.append(NOT_UTF8 if row["reason"] == NOT_UTF8 else None)  # The row has only an escaped copy.
    place = {name: rows[name] for name in ("source", "position", "line")}
    return pa.table(place | {"piece": pa.repeat(0, len(rows)), "text": texts, "reason": pa.array(reasons, pa.string())})


def _file_of(name: str, ingested: set[str]) -> str:
    """The file itself, or the archive that holds it."""
    outer = name
    while outer and outer not in ingested:
        outer = outer.rpartition("/")[0]
    return outer or name


def _find_again(name: str) -> Source | None:
    """A replay goes by another name than its file's, so look among its neighbours."""
    location = Location.of(name)
    files = {location: location.info()} if location.exists() else location.parent.listing()
    sources = (source_of(file, info) for file, info in files.items() if info.is_file)
    return next((source for source in sources if source.name == name), None)
