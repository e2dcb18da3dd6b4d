"""The real data as Parquet, once and ten times over under new ids; and then an increment of 1,000 rows."""

import gzip
import json
import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

PUBLIC_MATCHES = 500_000
INCREMENT = 1000
ID_STRIDE = 10**7


def copies(tables, key, folder, count):
    """Each copy of the tables is a folder. Its ids follow those of the one before."""
    for number, table in enumerate(tables):
        for copy in range(count):
            (folder / str(copy)).mkdir(parents=True, exist_ok=True)
            raised = table.set_column(table.column_names.index(key), key, pc.add(table[key], copy * ID_STRIDE))
            pq.write_table(raised, folder / f"{copy}/{number}.parquet", row_group_size=50_000)
    return [folder / str(copy) for copy in range(count)]


def public_matches(data):
    with gzip.open(data / "dota/public_train.jsonl.gz") as lines:
        table = pa.Table.from_pylist(list(map(json.loads, lines)))
    repeated = pa.concat_tables([table] * (PUBLIC_MATCHES // len(table) + 1))[:PUBLIC_MATCHES]
    return repeated.drop_columns("match_id").append_column("match_id", pa.array(range(1, PUBLIC_MATCHES + 1)))


def increment(copy, key, file):
    rows = pq.read_table(copy / "0.parquet")[:INCREMENT]
    pq.write_table(rows.set_column(rows.column_names.index(key), key, pc.add(rows[key], 10 * ID_STRIDE)), file)
    return file


def jobs(data, folder, models):
    """Each job's title, the copies in its lake, its arguments and that lake."""
    snapshots = copies(map(pyarrow.json.read_json, sorted(data.glob("train*.json"))), "gamestate_id", folder / "in", 10)
    matches = copies([public_matches(data)], "match_id", folder / "public", 10)
    more_snapshots = increment(snapshots[0], "gamestate_id", folder / "more.parquet")
    more_matches = increment(matches[0], "match_id", folder / "more_public.parquet")
    for count in (0, 1, 10):
        size, lake = f"x{count}", folder / f"lake-{count}"
        yield "hearthstone ingest (reference)", size, [more_snapshots, "--dataset", "reference"], lake
        shutil.copytree(models, lake / "models")
        rounds = [("", snapshots[:count], matches[:count])] if count else []
        for note, files, public in rounds + (
            [(" (1,000 more)", [more_snapshots], [more_matches])] if count != 1 else []
        ):
            yield f"hearthstone ingest{note}", size, [*files, "--dataset", "d"], lake
            yield f"hearthstone check{note}", size, ["--dataset", "d", "--against", "reference"], lake
            yield f"hearthstone score{note}", size, ["--dataset", "d"], lake
            yield f"dota ingest{note}", size, [*public, "--dataset", "d"], lake
