import csv
import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from deltalake import DeltaTable
from lakes import column, delta, edit, rows, table
from records import held, snapshot, write

from matchlake import api
from matchlake.command import printing
from matchlake.lake.errors import UsageError
from matchlake.lake.tables import writer
from matchlake.lake.tables.schema import Table

DOCS = Path(__file__).parents[2] / "docs"


def test_the_demo_says_that_it_is_synthetic_and_its_queries_run(demo_run):
    lake, summary = demo_run
    assert "synthetic data" in summary.text
    assert [api.sql(lake, query).count() > 0 for query in re.findall(r'matchlake sql .* "(.*)"', summary.text)] == [
        True
    ] * 4


def test_delta_rs_reads_every_table_with_its_comments_and_unique_keys(demo):
    assert len(demo.stored_tables()) >= 19
    for stored in demo.stored_tables():
        delta, found = DeltaTable(demo.folder(stored).path), table(demo, stored.name)
        assert delta.protocol().min_reader_version == 1
        assert [field.name for field in delta.schema().fields if field.metadata["comment"]] == stored.columns
        assert len(found.select(stored.key).to_pandas().drop_duplicates()) == len(found)


def test_the_cards_view_has_a_row_for_each_card(demo):
    counted = api.sql(demo, "SELECT count(*) FROM hearthstone.cards").collect()[0][0]
    assert counted == sum(map(len, table(demo, "hearthstone.features")["card_names"].to_pylist()))


@pytest.fixture(scope="module")
def documented(demo_run, tmp_path_factory):
    """The demo's lake with a quarantined record too, so that every query in the manual has rows to find."""
    folder = tmp_path_factory.mktemp("documented")
    lake = api.Lake(shutil.copytree(demo_run[0].root.path, folder / "lake"), demo_run[0].spark)
    file = write(folder / "a.json", [snapshot(1), snapshot(2), snapshot(3, turn=-1)])
    api.run(lake, "hearthstone ingest", paths=file, dataset="flawed")
    return lake


@pytest.mark.parametrize(
    "sql", re.findall(r"```sql\n(.*?)```", (DOCS / "queries.md").read_text(), re.DOTALL), ids=lambda sql: sql[7:40]
)
def test_each_documented_query_finds_rows(documented, sql):
    assert api.sql(documented, sql).take(1)


def test_the_documented_notebook_runs(filled, monkeypatch):
    monkeypatch.setenv("MATCHLAKE_LAKE", str(filled.root))
    notebook = {"spark": filled.spark}
    for cell in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL):
        exec(cell, notebook)
    assert notebook["mine"].set_index("metric").value["auc"] > 0.6
    assert 0 < notebook["scored"].first().win_probability < 1


def test_sql_only_reads_and_keeps_text_as_text(demo):
    for statement in (
        "DELETE FROM ops.runs",
        f"DELETE FROM delta.`{demo.root}/ops/runs`",
        "SELECT nope FROM ops.runs",
        "SELECT * FROM ops.nope",
        "SELEC 1",
        "OPTIMIZE mine",
        "RESET",
        "USE default",
        "WITH q AS (SELECT 1) INSERT INTO ops.runs (run_id) SELECT * FROM q",
    ):
        with pytest.raises(UsageError):
            api.sql(demo, statement)
    found = api.sql(
        demo,
        "WITH heroes AS (SELECT 1) "
        "SELECT 'ops.runs' AS a, '=1+1' AS a, -1 AS `b.c`, count(heroes.name) n FROM dota.heroes",
    )
    printing.write(found, "csv", text := io.StringIO())
    assert list(csv.reader(io.StringIO(text.getvalue()))) == [["a", "a", "b.c", "n"], ["ops.runs", "'=1+1", "-1", "52"]]
    printing.write(
        api.sql(demo, "SELECT NULL AS a, count(*) AS n FROM dota.matches VERSION AS OF 0"),
        "json",
        text := io.StringIO(),
    )
    assert json.loads(text.getvalue()) == [{"a": None, "n": 500}]


def test_sql_leaves_the_sessions_views_as_they_were(demo):
    demo.spark.range(3).createGlobalTempView("heroes")
    counts = (
        "SELECT (SELECT count(*) FROM dota.heroes), (SELECT count(*) FROM global_temp.heroes), count(*) FROM dota.teams"
    )
    result = api.sql(demo, counts)
    with pytest.raises(UsageError):
        api.sql(demo, "SELECT nope FROM dota.matches")
    views = demo.spark.sql("SHOW VIEWS IN global_temp").where("namespace = 'global_temp'").collect()
    assert [view.viewName for view in views] == ["heroes"]
    assert tuple(result.first()) == (52, 3, 8)
    demo.spark.catalog.dropGlobalTempView("heroes")


def test_registered_tables_answer_to_their_names(filled, tmp_path):
    for schema in ("hearthstone", "dota", "ops"):
        filled.spark.sql(f"CREATE SCHEMA my_{schema} LOCATION '{tmp_path}/{schema}'")
    api.run(filled, "register", prefix="my_")
    assert filled.spark.sql("SELECT * FROM my_hearthstone.current_predictions").count() == len(
        rows(filled, "hearthstone.predictions")
    )


def test_maintain_merges_files_and_removes_only_old_strays(filled):
    folder = Path(filled.folder(Table("ops.checks")).path)
    for name in ("old", "fresh"):
        (folder / f"part-{name}.parquet").write_bytes(b"never committed")
    os.utime(folder / "part-old.parquet", (0, 0))
    before = column(filled, "ops.checks", "expectation")
    api.run(filled, "maintain")
    assert (column(filled, "ops.checks", "expectation"), len(DeltaTable(folder).file_uris())) == (before, 1)
    assert [(folder / f"part-{name}.parquet").exists() for name in ("old", "fresh")] == [False, True]


@pytest.mark.parametrize(("driver_bytes", "engine"), [(2**20, "delta-rs"), (0, "Apache-Spark")])
def test_merged_files_hold_the_same_rows_whoever_merges_them(lake, tmp_path, monkeypatch, driver_bytes, engine):
    dataset = "é 100%/a=b"
    for number in (1, 2):
        file = write(tmp_path / f"{number}.json", [snapshot(number, hand=[held()])])
        api.run(lake, "hearthstone ingest", paths=file, dataset=dataset)
        if number == 1:
            edit(lake, "hearthstone.snapshots", "ALTER TABLE {} ADD COLUMN note STRING")
    before = sorted(lake.read("hearthstone.snapshots").collect())
    monkeypatch.setattr(writer, "MAX_BYTES_MERGED_ON_DRIVER", driver_bytes)
    assert api.run(lake, "maintain").details["fewer_files"]["hearthstone.snapshots"] == 1
    assert next(iter(delta(lake, "hearthstone.snapshots").history()))["engineInfo"].startswith(engine)
    by_delta = lake.spark.read.format("delta").load(f"{lake.root}/hearthstone/snapshots")
    assert sorted(lake.read("hearthstone.snapshots").collect()) == sorted(by_delta.collect()) == before

    api.run(lake, "hearthstone ingest", labels=write(tmp_path / "labels.txt", "10"), dataset=dataset)
    assert column(lake, "hearthstone.features", "decision") == [0, 1]


def test_some_of_a_merged_files_rows_can_be_read(filled, tmp_path):
    file = write(tmp_path / "1.json", [snapshot(10**6, hand=[held()], game_id="g")])
    api.run(filled, "hearthstone ingest", paths=file, dataset="synthetic")
    assert api.run(filled, "maintain").details["fewer_files"]["hearthstone.features"]
    edit(filled, "hearthstone.snapshots", "DELETE FROM {} WHERE dataset = 'synthetic' AND gamestate_id = 2")
    api.run(filled, "maintain")
    some = filled.read("hearthstone.features").where("dataset = 'synthetic' AND gamestate_id IN (1, 2, 1000000)")
    assert api.predict(filled, some).count() == 2
    assert api.feature_matrix(filled, "synthetic")[0].where("fold = 0").count() > 0


def test_the_report_shows_what_there_is_and_keeps_names_as_text(demo, lake, tmp_path):
    page = Path(demo.root.path, "report.html").read_text()
    assert all(f'<h2 id="{section}"' in page for section in ("shift", "win-model", "game", "dota", "runs"))
    assert "has shifted from model" in page
    assert not re.search(r"<(script|link|img)[^>]* (src|href)=", page.split("<script>")[0])
    name = "</script><b onclick=x>&"
    for dataset, hand in (("old", [held()]), ("new", [held(), held(name)])):
        api.run(
            lake,
            "hearthstone ingest",
            paths=write(tmp_path / f"{dataset}.json", [snapshot(hand=hand)]),
            dataset=dataset,
        )
    api.run(lake, "hearthstone check", dataset="new", against="old")
    page = Path(api.run(lake, "report", out=str(tmp_path / "r.html")).details["file"]).read_text()
    assert "&lt;/script&gt;&lt;b onclick=x&gt;&amp;" in page
    assert name not in page
    assert '<h2 id="win-model"' not in page
    assert name not in "".join(file.read_text() for file in Path(lake.root.path, "data_docs").rglob("*.html"))


def test_doctor_passes_and_the_demo_stays_out_of_a_real_lake(lake):
    assert api.run(lake, "doctor").text.count("ok  ") == 6
    lake.marker.write(b'{"format_version": 1}')
    with pytest.raises(UsageError, match="holds other data"):
        api.run(lake, "demo")
