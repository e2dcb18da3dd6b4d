"""Predictions in the challenge's form: one probability a line."""

from pyspark.sql import functions as F

from matchlake.hearthstone.ingest.numbering import ID, Places
from matchlake.hearthstone.tables import PREDICTIONS
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.models.registry import StoredModel

# What a submission says for a record that was quarantined: it needs its line, and nothing is known of it.
NO_OPINION = 0.5


def write(lake: Lake, dataset: str, stored: StoredModel, out: Location) -> int:
    """In id order. It is streamed, so the driver never holds it all."""
    places = Places.stored(lake, dataset)
    is_ordered, without_id = places.survey()
    if without_id and not is_ordered:
        raise MatchlakeError(
            f"{without_id:,} record(s) came with no {ID} and the rest are not in id order, so their lines "
            "cannot be placed; read hearthstone.predictions instead"
        )
    predictions = lake.read(PREDICTIONS, dataset=dataset, model_id=stored.id)
    lines = places.lines_by_id().join(predictions, ID, "left")
    text = F.format_string("%.6f", F.coalesce("win_probability", F.lit(NO_OPINION)))
    pages = lines.groupBy(F.floor(F.col("line") / 100_000).alias("page")).agg(
        F.sort_array(F.collect_list(F.struct("line", text.alias("text")))).alias("lines")
    )
    count = 0
    texts = pages.orderBy("page").select(F.array_join("lines.text", "\n"), F.size("lines"))
    with out.create() as stream:
        for page, size in texts.toLocalIterator():
            stream.write(page.encode() + b"\n")
            count += size
    return count
