"""Predictions in the challenge's form: one probability a line."""

from pyspark.sql import functions as F

from matchlake.hearthstone.ingest.record_order import RecordOrder
from matchlake.hearthstone.tables import ID, PREDICTIONS, SNAPSHOTS
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.models.registry import StoredModel

# What a submission says for a record that was quarantined: it needs its line, and nothing is known of it.
NO_OPINION = 0.5
LINES_IN_A_PAGE = 100_000


def write(lake: Lake, dataset: str, model: StoredModel, out: Location) -> int:
    """Write a scored dataset in id order, and give the count of lines. The driver holds one page at a time."""
    order = RecordOrder.of_dataset(lake, dataset)
    survey = order.survey()
    if survey.without_id and not survey.ids_rise:
        raise MatchlakeError(
            f"{survey.without_id:,} record(s) came with no {ID} and the rest are not in id order, so their lines "
            "cannot be placed; read hearthstone.predictions instead"
        )
    predictions = lake.scan(PREDICTIONS, dataset=dataset, model_id=model.id)
    if lake.count(PREDICTIONS, dataset=dataset, model_id=model.id) != lake.count(SNAPSHOTS, dataset=dataset):
        raise MatchlakeError(
            f"someone changed {dataset} while it was scored, so no submission was written; score it again"
        )
    text = F.format_string("%.6f", F.coalesce("win_probability", F.lit(NO_OPINION))).alias("text")
    lines = order.lines_by_id(survey).join(predictions, ID, "left")
    page = F.floor(F.col("line") / LINES_IN_A_PAGE).alias("page")
    pages = lines.groupBy(page).agg(F.sort_array(F.collect_list(F.struct("line", text))).alias("lines"))
    texts = pages.orderBy("page").select(F.array_join("lines.text", "\n"), F.size("lines"))
    line_count = 0
    with out.create() as stream:
        for page_text, page_lines in texts.toLocalIterator():
            stream.write(page_text.encode() + b"\n")
            line_count += page_lines
    return line_count
