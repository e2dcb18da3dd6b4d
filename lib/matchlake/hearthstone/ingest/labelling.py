"""Gives records their labels as they are parsed, which spares them a second pass.

A CSV of labels names its ids. Labels that come one a line can be placed in advance only if the ids count up by one, as
they mostly do. Where that turns out to be wrong, the records are read again, and `labels.py` matches them.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.ingest.snapshots import MADE_UP_IDS, SNAPSHOT_FILES
from matchlake.hearthstone.tables import ID
from matchlake.intake import chunks, reading
from matchlake.intake.batch import Batch
from matchlake.intake.files.sources import FileSplit
from matchlake.intake.format import Parsed
from matchlake.intake.readers import structured
from matchlake.intake.request import Request
from matchlake.intake.tally import Tally
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake

log = logging.getLogger(__name__)

# Every task holds all the labels: a byte each, or nine with its id.
MAX_BYTES = 256 * 2**20
PEEKED_RECORDS = 1000


class Misfit(MatchlakeError):
    """The records are not what the labels were placed for."""


@dataclass(frozen=True)
class PlacedLabels:
    # Ascending.
    ids: np.ndarray | range
    labels: np.ndarray

    def parse(self, records: pa.Array) -> Parsed:
        """The format's parser, with the labels filled in."""
        parsed = SNAPSHOT_FILES.parse(records)
        labels = self._labels_of(parsed.rows[ID].fill_null(-1).to_numpy())
        own = parsed.rows["decision"].fill_null(-1).to_numpy()
        if ((own >= 0) & (labels >= 0) & (own != labels)).any():
            raise Misfit("a record has another label")
        decisions = pa.array(np.where(own == -1, labels, own), pa.int32(), mask=(own == -1) & (labels < 0))
        rows = parsed.rows.set_column(parsed.rows.column_names.index("decision"), "decision", decisions)
        return replace(parsed, rows=rows)

    def require_fit(self, tally: Tally) -> None:
        if not isinstance(self.ids, range):
            return
        if tally.first_ids != {self.ids.start} or tally.records.total() != len(self.ids):
            raise Misfit("the ids do not count up by one, through as many records as there are labels")

    def as_table(self) -> pa.Table:
        ids = np.arange(self.ids.start, self.ids.stop) if isinstance(self.ids, range) else self.ids
        return pa.table({ID: ids, "label": self.labels.astype(np.int32)})

    def _labels_of(self, ids: np.ndarray) -> np.ndarray:
        """-1 where there is none."""
        if isinstance(self.ids, range):
            places = ids - self.ids.start
            is_found = (places >= 0) & (places < len(self.ids))
        else:
            places = np.searchsorted(self.ids, ids)
            is_found = self.ids.take(places, mode="clip") == ids
        return np.where(is_found, self.labels.take(places, mode="clip"), -1)


def stage(lake: Lake, request: Request, given: pa.Table) -> tuple[Batch, PlacedLabels] | None:
    """The staged batch with its labels in place; None if they cannot be placed that way."""
    placed = _place(request, given)
    if placed is None:
        return None
    with suppress(Misfit):
        batch = reading.stage(lake, replace(SNAPSHOT_FILES, parse=placed.parse), request, placed.require_fit)
        return batch, placed
    log.info("Reading them again, to match the labels in another way")
    return None


def _place(request: Request, given: pa.Table) -> PlacedLabels | None:
    if ID in given.column_names:
        if 9 * len(given) > MAX_BYTES:
            return None
        by_id = given.sort_by(ID)
        return PlacedLabels(by_id[ID].to_numpy(), by_id["label"].to_numpy().astype(np.int8))
    first_id = _first_id(request)
    if first_id is None or len(given) > MAX_BYTES:
        return None
    return PlacedLabels(range(first_id, first_id + len(given)), given["label"].to_numpy().astype(np.int8))


def _first_id(request: Request) -> int | None:
    """The first record's id, if those of the first records count up by one. The driver reads these itself."""
    source = request.sources[0]
    if source.kind not in (*structured.KINDS, "delta"):
        return None
    with suppress(MatchlakeError, StopIteration):  # The executors will meet it too, and report it.
        records = next(chunks.in_chunks(chunks.records_of(SNAPSHOT_FILES, FileSplit(source), Tally())))
        ids = chunks.parse(SNAPSHOT_FILES, records[:PEEKED_RECORDS]).rows[ID].to_pylist()
        first_ids = {id_ - place for place, id_ in enumerate(ids) if id_ is not None}
        if len(first_ids) == 1 and 0 <= min(first_ids) < MADE_UP_IDS // 2:
            return first_ids.pop()
    return None
