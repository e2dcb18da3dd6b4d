"""`hearthstone predict`: a line for each record of some files, written as they are read."""

import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.hearthstone.serving.server import HearthstoneServer
from matchlake.hearthstone.tables import ID
from matchlake.intake import chunks
from matchlake.intake.files.sources import FileSplit, Source
from matchlake.intake.tally import SKIPPED, Tally
from matchlake.lake.errors import DataRefused
from matchlake.lake.summary import CONTROL_CHARACTER, Summary
from matchlake.quality.rules import is_null

log = logging.getLogger(__name__)

IDENTITY = [ID, "game_id", "game_step", "turn"]
HEADING = f"{ID:>19}  turn  win probability"


def predict(server: HearthstoneServer, sources: Sequence[Source], output: str, stream: TextIO) -> Summary:
    """An invalid record keeps its line, with the reason. The command fails once all the others are answered."""
    tally = Tally()
    scored = invalid = 0
    first_fault = ""
    for chunk in chunks.in_chunks(_records(sources, tally)):
        answers = _answers(server, chunk)
        if output == "table" and not tally.records:
            print(HEADING, file=stream)
        tally.records.update(chunk["source"].to_pylist())
        stream.writelines(f"{json.dumps(answer) if output == 'json' else _table_line(answer)}\n" for answer in answers)
        faults = [answer for answer in answers if "reason" in answer and not answer["reason"].startswith(SKIPPED)]
        if faults and not invalid:
            first_fault = _describe_fault(faults[0])
        invalid += len(faults)
        scored += sum("reason" not in answer for answer in answers)
    stream.flush()

    for name, cause in tally.left_out.items():
        log.warning("%s holds no records (%s)", name, cause)
    if invalid:
        raise DataRefused(f"{invalid:,} of {tally.records.total():,} records are invalid; the first is {first_fault}")
    if not tally.records:
        raise DataRefused("the input holds no snapshots; are these the right files?")
    return Summary("", {"model_id": server.id, "scored": scored})


def _records(sources: Sequence[Source], tally: Tally) -> Iterator[pa.Table]:
    for source in sources:
        tables = chunks.records_of(SNAPSHOT_FILES, FileSplit(source), tally)
        yield from (table for table in tables if "text" in table.column_names)  # The others tell of whole games.


def _answers(server: HearthstoneServer, chunk: pa.Table) -> list[dict[str, Any]]:
    parsed = chunks.parse(SNAPSHOT_FILES, chunk)
    probability, has_unseen_cards, reasons = server.score(parsed)
    answers = parsed.rows.select(IDENTITY).to_pylist()
    for answer, chance, is_unseen in zip(answers, probability.tolist(), has_unseen_cards.tolist(), strict=True):
        answer |= {"win_probability": chance, "has_unseen_cards": is_unseen}
    for index in np.flatnonzero(~is_null(reasons)).tolist():
        place = {"source": chunk["source"][index].as_py(), "line": chunk["line"][index].as_py()}
        answers[index] |= {"win_probability": None, "has_unseen_cards": None, "reason": reasons[index]} | place
    return answers


def _table_line(answer: dict[str, Any]) -> str:
    if "reason" in answer:
        result = _describe_fault(answer)
    else:
        result = f"{answer['win_probability']:.1%}".rjust(6) + (
            "  (unseen cards)" if answer["has_unseen_cards"] else ""
        )
    record_id, turn = ("" if answer[name] is None else answer[name] for name in (ID, "turn"))
    return f"{record_id:>19}  {turn:>4}  {result}"


def _describe_fault(answer: dict[str, Any]) -> str:
    line = f", line {answer['line']}" if answer["line"] else ""
    return CONTROL_CHARACTER.sub(" ", f"in {answer['source']}{line}: {answer['reason']}")
