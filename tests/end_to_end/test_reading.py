"""The short cuts past Delta's reader and past the JVM give what Delta's own reader gives."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lakes import edit, rows
from pyspark.sql import functions as F

from matchlake.hearthstone.tables import FEATURES, PREDICTIONS
from matchlake.lake.models.publishing import MODELS
from matchlake.lake.runs import writing
from matchlake.lake.tables import reader
from matchlake.lake.tables.batches import map_batches, regroup

ODD_NAME = "it's [a]/hearthstone/features/b=%20+é"
COLUMNS = ["turn", "race_lead", "card_names", "card_stats"]


def by_delta(lake, table):
    return lake.spark.read.format("delta").load(lake.folder(table).uri)


def through_python(frame):
    def as_text(batches):
        for batch in batches:
            texts = [repr(row) for row in batch.select(["dataset", "gamestate_id", *COLUMNS]).to_pylist()]
            yield pa.record_batch({"text": texts})

    return sorted(row.text for row in map_batches(frame, COLUMNS, FEATURES.key, as_text, "text string").collect())


def test_workers_read_the_chosen_rows_of_any_file(filled):
    # Spark writes into a folder for each partition; this setting gives its file many row groups.
    copy = by_delta(filled, FEATURES).where("dataset = 'synthetic'").withColumn("dataset", F.lit(ODD_NAME))
    filled.spark.conf.set("parquet.block.size", "50000")
    try:
        copy.write.format("delta").mode("append").save(filled.folder(FEATURES).uri)
    finally:
        filled.spark.conf.unset("parquet.block.size")
    stored = filled.open(FEATURES)
    assert pq.read_metadata((stored.folder / stored.files_in({"dataset": ODD_NAME})[0].path).path).num_row_groups > 3
    assert stored.count({"dataset": ODD_NAME}) == len(rows(filled, "hearthstone.features", dataset="synthetic"))
    for seed, share in enumerate((0.001, 0.3, 1)):
        is_chosen = F.pmod(F.xxhash64("gamestate_id", F.lit(seed)), F.lit(1000)) < 1000 * share
        chosen = reader.scan(filled.spark, stored, {"dataset": [ODD_NAME, "synthetic-later"]}, True).where(is_chosen)
        assert "_file" in chosen.columns
        expected = through_python(by_delta(filled, FEATURES).where("dataset != 'synthetic'").where(is_chosen))
        assert through_python(regroup(chosen, FEATURES.key) if seed else chosen.repartition(2)) == expected != []


def test_a_table_of_many_partitions_has_the_same_columns_and_rows(demo, monkeypatch):
    few = demo.read(PREDICTIONS)
    monkeypatch.setattr(reader, "MAX_DIRECT_PARTITIONS", 0)
    many = demo.read(PREDICTIONS)
    assert (few.dtypes, sorted(few.collect())) == (many.dtypes, sorted(many.collect()))
    assert [field.metadata for field in few.schema] == [field.metadata for field in many.schema]
    assert demo.read(PREDICTIONS, dataset="nope").count() == 0


@pytest.mark.parametrize("partitions", [6, 0], ids=["directly", "by Delta"])
def test_a_frame_keeps_the_rows_of_the_time_it_was_read(lake, monkeypatch, partitions):
    monkeypatch.setattr(reader, "MAX_DIRECT_PARTITIONS", partitions)
    with writing(lake, "test"):
        lake.writer(MODELS).append([{"model_id": "a"}])
        earlier = lake.read(MODELS)
        lake.writer(MODELS).append([{"model_id": "b"}])
    assert (earlier.count(), lake.read(MODELS).count()) == (1, 2)


def test_spark_and_delta_rs_read_each_others_checkpoints(lake):
    def stored():
        by_each = [by_delta(lake, PREDICTIONS), reader.scan(lake.spark, lake.open(PREDICTIONS), {})]
        return [sorted(row.gamestate_id for row in frame.collect()) for frame in by_each]

    with writing(lake, "test"):
        writer = lake.writer(PREDICTIONS)
        for number in range(1, 3):
            writer.append([{"dataset": ODD_NAME, "model_id": "m", "gamestate_id": number}])
        edit(lake, PREDICTIONS.name, "ALTER TABLE {} SET TBLPROPERTIES (delta.checkpointInterval = 2)", "OPTIMIZE {}")
        for number in range(3, 6):
            writer.append([{"dataset": "plain", "model_id": "m", "gamestate_id": number}])
        log = lake.folder(PREDICTIONS) / "_delta_log"
        assert sum(file.name.endswith(".checkpoint.parquet") and file.name[0] != "." for file in log.listing()) >= 2
        assert stored() == [[1, 2, 3, 4, 5]] * 2
        writer.delete(dataset=ODD_NAME)
        assert stored() == [[3, 4, 5]] * 2
