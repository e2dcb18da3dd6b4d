"""The ways that jobs take with many rows, tried on few: the thresholds are lowered."""

import contextlib
import json
from pathlib import Path

import pandas as pd
import pytest
from lakes import column, rows
from pyspark.sql import functions as F
from records import snapshot, write

from matchlake import api
from matchlake.demo import card_games
from matchlake.hearthstone.features import kept_profiles
from matchlake.hearthstone.features.profiling import profile_of
from matchlake.hearthstone.ingest import record_order
from matchlake.hearthstone.tables import FEATURES
from matchlake.hearthstone.training import card_network_folds, stack
from matchlake.intake import batch
from matchlake.lake.derived import rollup
from matchlake.lake.runs import writing
from matchlake.lake.spark import cluster
from matchlake.lake.spark.frames import numbered, one_partition_each
from matchlake.lake.spark.session import temporary_defaults


@pytest.fixture(autouse=True)
def any_dataset_is_large(monkeypatch):
    monkeypatch.setattr(kept_profiles, "MIN_ROWS", 0)
    monkeypatch.setattr(rollup, "LARGE_SOURCE_ROWS", 0)
    monkeypatch.setattr(batch, "FEW_FILES", 0)


def ingest(lake, file, records, **options):
    return api.run(lake, "hearthstone ingest", paths=write(file, records), dataset="d", **options).details


@contextlib.contextmanager
def unreadable(lake, *tables):
    """Until the block ends, a job that reads a file that these tables have now fails."""
    contents = {file: file.read_bytes() for name in tables for file in Path(lake.root.path, name).glob("*.parquet")}
    assert contents
    for file, content in contents.items():
        file.write_bytes(bytes(len(content)))
    yield
    for file, content in contents.items():
        file.write_bytes(content)


def test_rows_are_numbered_and_placed_across_partitions(spark):
    values = spark.range(500).select((F.col("id") * 7919 % 1009).alias("value"))
    with temporary_defaults(spark, {"spark.sql.adaptive.coalescePartitions.enabled": "false"}):
        lines = numbered(values, "line", ["value"])
    assert lines.rdd.getNumPartitions() > 1
    assert [row.line for row in sorted(lines.collect())] == list(range(500))
    assert numbered(values.limit(0), "line", ["value"]).collect() == []

    placed = one_partition_each(spark.range(7), "id", 7).withColumn("partition", F.spark_partition_id())
    assert sorted(map(tuple, placed.collect())) == [(number, number) for number in range(7)]


def test_slots_count_only_as_far_as_memory_holds_their_tasks(spark):
    slots, memory = spark.sparkContext.defaultParallelism, cluster.executor_memory(spark)
    assert [cluster.slots_with_memory(spark, 10**4, size) for size in (1, memory, 2 * memory)] == [slots, 1, 1]


def test_an_increment_is_stored_checked_and_scored_without_reading_the_earlier_rows(filled, tmp_path):
    states = list(card_games.snapshots(12, seed=5, cards=30))
    ingest(filled, tmp_path / "a.json", states[:200])
    api.run(filled, "hearthstone score", dataset="d")
    with unreadable(filled, "hearthstone/snapshots", "hearthstone/features", "hearthstone/predictions"):
        ingest(filled, tmp_path / "b.json", states[200:])
        found = api.run(filled, "hearthstone score", dataset="d").details
    assert found["scored"] == len(states) - 200
    assert column(filled, "hearthstone.predictions", "gamestate_id", dataset="d") == list(range(1, len(states) + 1))
    assert found["rows_with_unseen"] == len(rows(filled, "hearthstone.predictions", dataset="d", route="unseen")) > 0


@pytest.mark.slow
def test_kept_profiles_and_the_table_of_games_are_as_if_counted_afresh(lake, tmp_path):
    def assert_as_afresh(known):
        with writing(lake, "test"):
            kept = kept_profiles.profile_of_datasets(lake, ["d"], known, [])
            afresh = profile_of(lake, lake.scan(FEATURES, addresses=True, dataset="d"), 1, known)
        pd.testing.assert_frame_equal(kept.reset_index(drop=True), afresh)
        snapshots = pd.DataFrame(rows(lake, "hearthstone.snapshots")).groupby("game_id").size()
        games = sorted((row["game_id"], row["decisions"]) for row in rows(lake, "hearthstone.games"))
        assert games == list(snapshots.items())

    states = list(card_games.snapshots(9, seed=5, game_ids=True))
    starts = [number for number, state in enumerate(states) if state["game_step"] == 0]
    known = {card_games.card(number)["name"] for number in range(10)}
    ingest(lake, tmp_path / "a.json", states[: starts[3]])
    assert_as_afresh(known)
    # New games, of which the last is cut short; then its rest, among rows that come again.
    with unreadable(lake, "hearthstone/snapshots"):
        ingest(lake, tmp_path / "b.json", states[starts[3] : starts[6] + 5])
    assert_as_afresh(known)
    assert ingest(lake, tmp_path / "c.json", states[starts[6] :])["duplicates"] == 5
    for other in (known, None, set()):
        assert_as_afresh(other)
    ingest(lake, tmp_path / "d.json", [states[0] | {"turn": 30}], replace=True)
    assert_as_afresh(set())
    api.run(lake, "datasets drop", dataset="d")
    assert not kept_profiles.folder_of(lake, "d").exists()


def test_ids_that_fall_between_two_stretches_of_a_file_do_not_rise(spark, monkeypatch):
    monkeypatch.setattr(record_order, "STRETCH", 2)
    for ids, rises in (([1, 2, 4, None, 9], True), ([3, 4, 1, 2], False), ([2, 1, 3, 4], False)):
        records = " UNION ALL ".join(f"SELECT 'a', {at}, bigint({id_ or 'NULL'})" for at, id_ in enumerate(ids))
        order = record_order.RecordOrder(spark.sql(records).toDF("source", "position", "gamestate_id"))
        assert order.survey().ids_rise == rises


@pytest.mark.slow
def test_labels_whose_ids_stop_counting_up_are_matched_by_reading_again(lake, tmp_path):
    files = [write(tmp_path / f"{first}.json", [snapshot(first), snapshot(first + 1)]) for first in (1, 4)]
    api.run(lake, "hearthstone ingest", paths=files, dataset="d", labels=write(tmp_path / "labels.txt", "1101"))
    stored = {row["gamestate_id"]: row["decision"] for row in rows(lake, "hearthstone.features")}
    assert stored == {1: 1, 2: 1, 4: 0, 5: 1}
    assert len(list((tmp_path / "a lake/hearthstone/snapshots").glob("*.parquet"))) == 1
    checked = column(lake, "ops.checks", "expectation")
    assert len(checked) == len(set(checked))


@pytest.mark.slow
def test_more_rows_than_a_task_holds_are_shared_out_and_give_as_good_a_model(filled, monkeypatch):
    monkeypatch.setattr(card_network_folds, "SHARD_ROWS", 5000)
    monkeypatch.setattr(card_network_folds, "MIN_ROWS_TO_SHARE_OUT", 0)
    monkeypatch.setattr(stack, "LOGISTIC_SHARD_ROWS", 4000)
    monkeypatch.setattr(stack, "LIGHTGBM_TASK_ROWS", 1000)
    (before,) = column(filled, "ops.models", "model_id", game="hearthstone")
    after = api.run(filled, "hearthstone train", dataset="synthetic", max_rows="all").details["model_id"]

    def aucs(model):
        found = rows(filled, "ops.metrics", model_id=model, stage="validation", slice="all", metric="auc")
        return {row["member"]: row["value"] for row in found}

    # On so few games the network is best stopped early, which is not tried where there are several shards.
    for member, margin in (("stack", 0.015), ("lightgbm", 0.015), ("logistic", 0.015), ("card_network", 0.05)):
        assert aucs(after)[member] > aucs(before)[member] - margin
    (model,) = rows(filled, "ops.models", model_id=after)
    assert {member["rows"] for member in json.loads(model["members"])} == {model["training_rows"]}
    assert api.run(filled, "hearthstone evaluate", dataset="synthetic-later").details["auc"] > 0.75
