import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from records import as_parquet, snapshot, staged, write

from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.intake.files.finding import find
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder


@pytest.fixture
def names(tmp_path):
    def names_of(path, lake="lake"):
        return [file.location.name for file in find([f"{tmp_path}/{path}"], ["json"], LakeFolder(tmp_path / lake))]

    return names_of


def test_folders_and_globs_find_data_files_in_natural_order(tmp_path, names):
    for name in ("c10.json", "c2.json", "_x.json", ".c3.json", "notes.md", "sub/y[1].json", "sub/y1.json"):
        write(tmp_path / name, ["{}"])
    write(tmp_path / "sub/_temporary/0/z.json", ["{}"])
    assert names("") == ["_x.json", "c2.json", "c10.json", "y1.json", "y[1].json"]
    assert names("c*.json") == ["c2.json", "c10.json"]
    assert names("sub/y[1].json") == ["y[1].json"]
    assert names("**/y?.json") == ["y1.json"]
    with pytest.raises(UsageError, match="no file matches"):
        names("missing.json")


@pytest.mark.parametrize("lake", ["lake", "alias"])
def test_no_folder_glob_or_link_leads_into_a_lake(tmp_path, names, lake):
    own = ["_derived/n.json", "models/dota/1/manifest.json", "hearthstone/snapshots/_delta_log/0.json"]
    for folder in ("lake", "in/other lake"):
        write(tmp_path / folder / "_matchlake.json", [{"format_version": 1}])
        for name in (*own, "landing/kept.json"):
            write(tmp_path / folder / name, ["{}"])
    write(tmp_path / "in/a.json", ["{}"])
    links = {
        "alias": "lake",
        "in/to lake": "lake",
        "in/b.json": f"lake/{own[0]}",
        "in/c.json": "in/a.json",
        "in/loop": "in",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    for path in ("", "*", "in", "in/*", "**/*.json", "**"):
        assert names(path, lake) == ["a.json"], path
    for path in ("lake", "lake/models", f"lake/{own[0]}", "alias/hearthstone/*", "in/b.json"):
        with pytest.raises(UsageError, match="lake's own files"):
            names(path, lake)
    assert names("lake/landing", lake) == names("lake/*/*.json", lake) == ["kept.json"]


@pytest.mark.parametrize("path", ["table", "", "table/*/*.parquet", "**/*.json"])
def test_a_delta_table_gives_the_rows_of_its_newest_version(tmp_path, path):
    states = [snapshot(number, decision=number % 2) for number in range(1, 5)]
    clean = staged(SNAPSHOT_FILES, [write(tmp_path / "clean.json", states[1:])], tmp_path)[0]
    table = tmp_path / "in/table"
    write_deltalake(table, pa.Table.from_pylist(states).cast(without_nulls(states)), partition_by="decision")
    DeltaTable(table).delete("gamestate_id = 1")
    rows, rejects, _ = staged(SNAPSHOT_FILES, [f"{tmp_path}/in/{path}"], tmp_path)
    assert (sorted(rows, key=lambda row: row["gamestate_id"]), rejects) == (clean, [])


def without_nulls(states):
    """Delta has no type for a list that is always empty."""
    names = pa.Table.from_pylist(states).column_names
    return SNAPSHOT_FILES.table.arrow_of(names)


def test_parquet_folders_give_their_partitions_values_and_other_tables_are_left_out(tmp_path):
    files = {
        "in/decision=1/a.parquet": [snapshot(1)],
        "in/decision=0/a.parquet": [snapshot(2)],
        "in/b.parquet": [{"x": 1}],
    }
    for name, records in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(as_parquet(records))
    rows, rejects, tally = staged(SNAPSHOT_FILES, [tmp_path / "in"], tmp_path)
    assert ({row["gamestate_id"]: row["decision"] for row in rows}, rejects) == ({1: 1, 2: 0}, [])
    assert list(tally.left_out) == [str(tmp_path / "in/b.parquet")]
