"""Label files: reading one, and matching it to records."""

import re
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.ingest.record_order import RecordOrder
from matchlake.hearthstone.tables import ID
from matchlake.intake.files.sources import Source, natural_order
from matchlake.intake.files.streams import head, read_all, reading
from matchlake.intake.readers.spreadsheets import spreadsheet
from matchlake.lake.errors import DataRefused, UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.tables.conditions import Between

Order = Literal["id", "file"]
VALUES = {"0": 0, "1": 1, "false": 0, "true": 1}
# What a spreadsheet or numpy.savetxt puts after a whole number.
ZEROS = r"(\.0*)?([eE]\+0+)?$"
LABEL_NAMES = ("decision", "label")


def read(source: Source) -> pa.Table:
    """A label file's rows: `label`, beside either `gamestate_id` or `line`."""
    if re.search(rb"(?i)gamestate.id", head(source, 4096)):
        return _read_csv(source)
    with reading(source):
        text = pa.array([read_all(source).decode()], pa.large_string())
    lines = pd.Series(pc.split_pattern_regex(text, r"\r\n?|\n").flatten(), dtype="str")
    lines.index += 1
    cells = lines.str.strip(' \t\n"').str.lower()
    cells = cells[(cells != "") & ~((cells.index == 1) & cells.isin(LABEL_NAMES))]
    return pa.table({"line": np.arange(len(cells), dtype=np.int32), "label": _values(cells, source)})


def by_id(lake: Lake, labels: pa.Table, records: RecordOrder, order: Order | None, sources: list[str]) -> DataFrame:
    """Match labels to records: `gamestate_id` and `label`. A file that does not fit the records is refused."""
    given = lake.to_spark(labels)
    if ID in labels.column_names:
        span = Between.spanning(labels[ID].to_numpy())
        nearby = records.records.where(F.col(ID).between(span.low, span.high))
        strays, example = given.join(nearby, ID, "left_anti").agg(F.count("*"), F.min(ID)).collect()[0]
        if strays and strays > records.survey().without_id:
            raise DataRefused(f"{strays:,} labels are for records that are not there ({ID} {example}, for one)")
        return given
    survey = records.survey()
    if order == "file" and not sources:
        raise UsageError("--label-order file needs the snapshot files too")
    if not survey.ids_rise and order != "file" and (order is None or survey.without_id):
        remedy = "--label-order file" if survey.without_id else "--label-order id or --label-order file"
        raise DataRefused(
            f"the records are not in {ID} order, so it is unclear which line labels which; pass {remedy}, "
            f"or give a CSV with {ID}"
        )
    if survey.is_renumbered and order is None:
        _require_files_in_order(records, sources)
    lines = records.lines_by_file(sources) if order == "file" else records.lines_by_id(survey)
    line_count = lines.count()
    if line_count != len(labels):
        has_header = len(labels) == line_count + 1 and labels["label"][0].as_py() == 0
        hint = "; if the first 0 is pandas' header, write the file with header=False" if has_header else ""
        raise DataRefused(
            f"there are {len(labels):,} labels for {line_count:,} records (quarantined ones count); "
            f"nothing was stored{hint}"
        )
    matched = lines.join(given, "line", "inner").where("is_certain").select(ID, "label")
    if order == "file":  # A repeated record has a line each time.
        matched = matched.groupBy(ID).agg(F.min("label").alias("decision"), F.max("label").alias("label"))
        refuse_contradiction(matched)
    return matched.select(ID, "label")


def refuse_contradiction(labelled: DataFrame) -> None:
    """Refuse rows whose new `label` differs from the `decision` that they have."""
    if contradicted := labelled.where("decision != label").select(ID).take(1):
        example = contradicted[0][ID]
        raise DataRefused(f"the label file contradicts the label that {ID} {example} has; is it the right file?")


def _require_files_in_order(records: RecordOrder, given: list[str]) -> None:
    """Renumbered ids follow the order in which the files came, which the label file's author may not know."""
    first_ids = records.first_ids()
    names = [name for name in given if name in first_ids] or sorted(first_ids, key=natural_order)
    for name, following in pairwise(names):
        if first_ids[name] > first_ids[following]:
            raise DataRefused(
                f"{following} was numbered before {name}, so it is unclear which line labels which; give each file "
                "with its own labels and --renumber, or pass --label-order id if the labels follow the stored ids"
            )


def _read_csv(source: Source) -> pa.Table:
    cells = spreadsheet(source, [ID])
    if cells is None:
        raise DataRefused(f"{source.name} has no header with {ID}")
    others = [name for name in cells.columns if name != ID]
    names = [name for name in others if name in LABEL_NAMES] or others
    if len(names) != 1:
        raise DataRefused(f"{source.name} needs one column of labels beside {ID}; name it decision")
    cells = cells[cells[names[0]] != ""]
    ids = cells[ID].str.replace(r"\.0*$", "", regex=True)
    if not (is_id := ids.str.fullmatch(r"\d{1,19}")).all():
        raise DataRefused(f"{source.name}, line {is_id.idxmin()}: {ids[is_id.idxmin()]!r} is not a whole {ID}")
    labels = pd.DataFrame({ID: ids.astype("int64"), "label": _values(cells[names[0]].str.lower(), source)})
    labels = labels.drop_duplicates()
    if (is_repeat := labels[ID].duplicated()).any():
        raise DataRefused(f"{source.name}, line {is_repeat.idxmax()}: this {ID} already has the other label")
    return pa.Table.from_pandas(labels, preserve_index=False)


def _values(cells: pd.Series, source: Source) -> np.ndarray:
    if cells.empty:
        raise DataRefused(f"{source.name} holds no labels")
    values = cells.map({cell: VALUES.get(re.sub(ZEROS, "", cell, count=1)) for cell in cells.unique()})
    if values.isna().any():
        line = values.isna().idxmax()
        raise DataRefused(
            f"{source.name}, line {line}: {cells[line][:40]!r} is not a label; write 0 or 1, one a line, "
            f"or a CSV whose header has {ID}"
        )
    return values.to_numpy(np.int32)
