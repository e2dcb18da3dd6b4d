"""What the jobs are timed against. Usage: baselines.py NAME ARGUMENT..."""

import sys
import time


def bare_session(folder):
    """A Spark session that makes one Delta commit."""
    from matchlake.lake import session

    session.start().range(1).write.format("delta").mode("overwrite").save(f"{folder}/bare")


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

    from matchlake.hearthstone.cards import Cards
    from matchlake.hearthstone.model import WinModel
    from matchlake.lake import registry
    from matchlake.lake.store import Store

    space = WinModel.load(registry.load(Store(lake), "hearthstone")).space
    rows = DeltaTable(f"{lake}/hearthstone/features").to_pyarrow_table([("dataset", "=", "train")])
    cards = Cards.unpack(rows["card_names"].combine_chunks(), rows["card_stats"].combine_chunks())
    matrix = space.matrix(space.states(np.column_stack([rows[name] for name in space.features]), cards))
    started = time.perf_counter()
    data = lightgbm.Dataset(matrix, rows["decision"].to_numpy())
    lightgbm.train({"objective": "binary", "num_leaves": 10, "verbose": -1}, data, 400)
    print(f"seconds: {time.perf_counter() - started}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
