"""The short cuts past Delta's log and past the JVM give what Delta's own reader gives."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lakes import rows
from pyspark.sql import functions as F

from matchlake import api
from matchlake.hearthstone.tables import FEATURES, PREDICTIONS
from matchlake.lake import lake as tables
from matchlake.lake import wide
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.models.publishing import MODELS
from matchlake.lake.runs import writing
from matchlake.quality.drift import DRIFT

ODD_NAME = "it's [a]/hearthstone/features/b=%20+é"
COLUMNS = ["turn", "race_lead", "card_names", "card_stats"]


def by_delta(lake, table):
    return lake.spark.read.format("delta").load(lake.folder(table).uri)


def through_python(frame):
    def each(batches):
        for batch in batches:
            texts = [repr(row) for row in batch.select(["dataset", "gamestate_id", *COLUMNS]).to_pylist()]
            yield pa.record_batch({"text": texts})

    return sorted(row.text for row in wide.map_batches(frame, COLUMNS, FEATURES.key, each, "text string").collect())


@pytest.mark.parametrize("listed", ["in the checksum", "in the log"])
def test_workers_read_the_chosen_rows_of_any_file(filled, listed):
    # Spark writes into a folder for each partition; these settings give its file many row groups.
    copy = by_delta(filled, FEATURES).where("dataset = 'synthetic'").withColumn("dataset", F.lit(ODD_NAME))
    hadoop = filled.spark.sparkContext._jsc.hadoopConfiguration()
    hadoop.set("parquet.block.size", "50000")
    try:
        with writing(filled, "test"):
            filled.append(FEATURES, copy)
    finally:
        hadoop.unset("parquet.block.size")
    assert pq.read_metadata(filled.files(FEATURES, dataset=ODD_NAME)[0].location.path).num_row_groups > 3
    if listed == "in the log":
        for checksum in Path(filled.folder(FEATURES).path).glob("_delta_log/*.crc"):
            checksum.unlink()
    assert filled.count(FEATURES, dataset=ODD_NAME) == len(rows(filled, "hearthstone.features", dataset="synthetic"))
    for seed, share in enumerate((0.001, 0.3, 1)):
        is_chosen = F.pmod(F.xxhash64("gamestate_id", F.lit(seed)), F.lit(1000)) < 1000 * share
        located = filled.locate(FEATURES, dataset=[ODD_NAME, "synthetic-later"]).where(is_chosen)
        expected = through_python(by_delta(filled, FEATURES).where("dataset != 'synthetic'").where(is_chosen))
        assert through_python(wide.by_file(located) if seed else located.repartition(2)) == expected != []


def test_a_table_of_many_partitions_has_the_same_columns_and_rows(demo, monkeypatch):
    few = demo.read(PREDICTIONS)
    monkeypatch.setattr(tables, "MOST_LISTED_PARTITIONS", 0)
    many = demo.read(PREDICTIONS)
    assert (few.dtypes, sorted(few.collect())) == (many.dtypes, sorted(many.collect()))
    assert [field.metadata for field in few.schema] == [field.metadata for field in many.schema]
    assert demo.read(PREDICTIONS, dataset="nope").count() == 0


@pytest.mark.parametrize("most", [6, 0], ids=["listed", "by Delta"])
def test_a_frame_keeps_the_rows_of_the_time_it_was_read(lake, monkeypatch, most):
    monkeypatch.setattr(tables, "MOST_LISTED_PARTITIONS", most)
    with writing(lake, "test"):
        lake.append(MODELS, [{"model_id": "a"}])
        earlier = lake.read(MODELS)
        lake.append(MODELS, [{"model_id": "b"}])
    assert (earlier.count(), lake.read(MODELS).count()) == (1, 2)


def test_rows_are_swapped_in_files_that_compaction_wrote(filled):
    with writing(filled, "test"):
        for table in (MODELS, DRIFT):
            filled.delta(table).optimize().executeCompaction()
    before = {name: rows(filled, name) for name in ("ops.models", "ops.drift")}
    api.run(filled, "dota check", dataset="synthetic-later", against="synthetic")
    after = rows(filled, "ops.drift")
    assert (len(after), len({row["run_id"] for row in after} - {row["run_id"] for row in before["ops.drift"]})) == (
        len(before["ops.drift"]),
        1,
    )
    (dota,) = rows(filled, "ops.models", game="dota")
    with writing(filled, "test"):
        filled.upsert(MODELS, [dota | {"recipe": "other"}])
    assert rows(filled, "ops.models", game="dota") == [dota | {"recipe": "other"}]
    assert rows(filled, "ops.models", game="hearthstone") == [row for row in before["ops.models"] if row != dota]


def test_a_table_with_deletion_vectors_is_read_right_or_not_at_all(filled):
    name = f"delta.`{filled.folder(FEATURES).uri}`"
    filled.spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    filled.spark.sql(f"DELETE FROM {name} WHERE gamestate_id > 5")
    assert filled.read(FEATURES, dataset="synthetic").count() == 5
    with pytest.raises(MatchlakeError, match="reader version 1"):
        filled.count(FEATURES)
