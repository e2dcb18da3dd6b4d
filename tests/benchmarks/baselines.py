"""What the jobs are timed against. Usage: baselines.py NAME ARGUMENT..."""

import sys
import time


def bare_session(folder):
    """A Spark session that makes one Delta commit, without matchlake's settings."""
    from pyspark.sql import SparkSession

    from matchlake.lake.spark import jars, session

    settings = jars.jar_settings({}, s3=False) | {
        "spark.sql.extensions": session.DELTA_EXTENSION,
        "spark.sql.catalog.spark_catalog": session.DEFAULTS["spark.sql.catalog.spark_catalog"],
        "spark.databricks.delta.snapshotPartitions": "2",
        "spark.sql.shuffle.partitions": "4",
        "spark.ui.enabled": "false",
    }
    SparkSession.builder.config(map=settings).getOrCreate().range(1).write.format("delta").save(f"{folder}/bare")


def duckdb(folder, *files):
    """JSON to nested Parquet, then the board aggregates. It checks nothing."""
    import duckdb

    duckdb.read_json(list(files)).write_parquet(f"{folder}/nested.parquet")
    aggregates = ", ".join(
        f"list_aggregate([m.{stat} FOR m IN {side}.played_cards], '{how}') AS {side}_{stat}_{how}"
        for side in ("player", "opponent")
        for stat in ("hp_current", "attack")
        for how in ("max", "min", "sum", "product", "avg", "median")
    )
    nested = duckdb.read_parquet(f"{folder}/nested.parquet")
    nested.select(f"gamestate_id, {aggregates}").write_parquet(f"{folder}/features.parquet")


def lightgbm(lake):
    """400 trees of 10 leaves on every training row. Only the fit counts, so it prints its own time."""
    import lightgbm
    import numpy as np
    from deltalake import DeltaTable

    from matchlake.hearthstone.model.win_model import WinModel
    from matchlake.lake.folder import LakeFolder
    from matchlake.lake.models import registry
    from matchlake.lake.plugins import Plugins

    encoder = WinModel.load(registry.load(LakeFolder(lake), "hearthstone"), Plugins()).encoder
    rows = DeltaTable(f"{lake}/hearthstone/features").to_pyarrow_table(filters=[("dataset", "=", "train")])
    matrix = np.concatenate([encoder.matrix(encoder.encode(batch)) for batch in rows.to_batches() if len(batch)])
    started = time.perf_counter()
    data = lightgbm.Dataset(matrix, rows["decision"].to_numpy())
    lightgbm.train({"objective": "binary", "num_leaves": 10, "verbose": -1}, data, 400)
    print(f"seconds: {time.perf_counter() - started}")


def hearthsim(archive):
    """HSReplay XML to HearthSim's packet trees, on every core. Its start-up does not count."""
    import os
    import tarfile
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(os.process_cpu_count(), initializer=load_parser) as pool, tarfile.open(archive) as tar:
        list(pool.map(time.sleep, [1] * os.process_cpu_count()))
        started = time.perf_counter()
        texts = (tar.extractfile(member).read() for member in tar if member.name.endswith(".xml"))
        games = sum(pool.map(parse_replay, texts, chunksize=8))
    print(f"games: {games}\nseconds: {time.perf_counter() - started}")


def load_parser():
    import hsreplay.document  # noqa: F401


def parse_replay(text):
    import io

    from hsreplay.document import HSReplayDocument

    # A browser has put a line of its own before the XML.
    return len(HSReplayDocument.from_xml_file(io.BytesIO(text[text.index(b"<") :])).to_packet_tree())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
