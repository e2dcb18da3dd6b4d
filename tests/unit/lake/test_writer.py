"""The writer's way without the JVM, for plain tables."""

import random

import pyarrow as pa
import pytest
from deltalake import DeltaTable, Field
from lakes import column, delta, rows

from matchlake import api
from matchlake.hearthstone.tables import PREDICTIONS, SNAPSHOTS
from matchlake.intake.ledger import FILES
from matchlake.lake.runs import writing
from matchlake.lake.tables import schema
from matchlake.lake.tables.version import TableVersion

NAMES = ["a", "A", "it's", "a\\", '"; --', "%20 é/..", "${x} `y`", "null", "x" * 70]


@pytest.fixture
def lake(tmp_path):
    lake = api.Lake(tmp_path / "a lake %20é")
    with writing(lake, "test"):
        yield lake


def file_row(dataset, source, size=0):
    return {"game": "g", "dataset": dataset, "source": source, "size": size}


def test_any_series_of_writes_gives_the_rows_that_a_dictionary_would_hold(lake):
    dice, writer, expected = random.Random(1), lake.writer(FILES), {}
    for size in range(60):
        dataset, sources = dice.choice(NAMES), dice.sample(NAMES, dice.randint(0, 3))
        new = [file_row(dataset, source, size) for source in sources]
        action = dice.choice(["upsert", "upsert", "replace", "delete"])
        if action == "upsert":
            writer.upsert(new)
        else:
            expected = {key: value for key, value in expected.items() if key[0] != dataset}
            if action == "replace":
                writer.replace(new, game="g", dataset=dataset)
            else:
                writer.delete(dataset=dataset)
                new = []
        expected |= {(row["dataset"], row["source"]): size for row in new}
        stored = lake.read_arrow(FILES).to_pylist()
        assert sorted(((row["dataset"], row["source"]), row["size"]) for row in stored) == sorted(expected.items())
        assert lake.count(FILES, dataset=dataset) == sum(key[0] == dataset for key in expected)
    assert not lake.has_used_spark


def test_partitions_of_any_name_are_counted_and_deleted_one_by_one(lake):
    writer = lake.writer(PREDICTIONS)
    writer.append([{"dataset": name, "model_id": "m", "gamestate_id": n} for n, name in enumerate(NAMES)])
    for deleted, name in enumerate(NAMES, 1):
        assert lake.open(PREDICTIONS).count({"dataset": name}) == 1
        writer.delete(dataset=name)
        assert lake.open(PREDICTIONS).datasets() == set(NAMES[deleted:])


def test_statistics_have_null_counts_and_the_commit_has_its_run(lake):
    states = [{"dataset": "d", "gamestate_id": 5, "decision": 1}, {"dataset": "d", "gamestate_id": 9}]
    states[0]["player"] = {"hero": {"hp": 3}}
    lake.writer(SNAPSHOTS).append(states)
    table = delta(lake, SNAPSHOTS.name)
    (action,) = pa.table(table.get_add_actions(flatten=True)).to_pylist()
    names = ["null_count.decision", "null_count.turn", "null_count.player.hero.hp", "min.gamestate_id"]
    assert [action[name] for name in names] == [1, 2, 1, 5]
    assert next(iter(table.history()))["userMetadata"] == lake.run.id


def test_a_column_of_the_users_keeps_its_values_when_rows_are_updated(lake):
    lake.writer(FILES).append([file_row("d", "a"), file_row("d", "b")])
    delta(lake, FILES.name).alter.add_columns(Field("note", "string"))
    delta(lake, FILES.name).update(new_values={"note": "mine"})
    lake.writer(FILES).upsert([file_row("d", "a", 7), file_row("d", "c")])
    lake.writer(FILES).replace([file_row("other", "d")], dataset="other")
    stored = sorted((row["source"], row["size"], row["note"]) for row in rows(lake, FILES.name))
    assert stored == [("a", 7, "mine"), ("b", 0, "mine"), ("c", 0, None), ("d", 0, None)]


@pytest.mark.parametrize(
    ("interference", "expected"),
    [
        (lambda table: table.delete("source = 'b'"), ["a", "c"]),
        (lambda table: table.optimize.compact(), ["a", "b", "c"]),
    ],
    ids=["delete", "optimize"],
)
@pytest.mark.parametrize("action", ["upsert", "replace"])
def test_an_edit_between_listing_and_commit_is_neither_undone_nor_doubled(
    lake, monkeypatch, action, interference, expected
):
    writer = lake.writer(FILES)
    writer.append([file_row("d", "a"), file_row("e", "b")])
    writer.append([file_row("e", "c")])
    pending, is_plain = [interference], TableVersion.is_plain

    def is_plain_and_then_edited(stored, access="read"):
        answer = is_plain(stored, access)
        if access == "rewrite" and pending:
            pending.pop()(DeltaTable(stored.folder.path))
        return answer

    monkeypatch.setattr(TableVersion, "is_plain", is_plain_and_then_edited)
    if action == "upsert":
        writer.upsert([file_row("d", "a", 7)])
    else:
        writer.replace([file_row("d", "a", 7)], dataset="d")
    assert not pending
    assert column(lake, FILES.name, "source") == expected
    assert column(lake, FILES.name, "size", source="a") == [7]


def test_a_definition_may_gain_a_column_and_a_struct_field(lake):
    lake.writer(SNAPSHOTS).append([{"dataset": "d", "gamestate_id": 1, "player": {"hero": {"hp": 3}}}])
    grown = schema.Table(SNAPSHOTS.name)
    grown.definition["columns"]["mode"] = ["string", "The game's mode."]
    grown.definition["structs"]["hero"]["secrets"] = ["int", "Secrets in play."]
    (before,) = lake.read_arrow(grown, ["mode", "player"]).to_pylist()
    assert (before["mode"], before["player"]["hero"]["secrets"], lake.version(grown)) == (None, None, 0)

    lake.writer(grown).append([{"dataset": "d", "gamestate_id": 2, "mode": "m", "player": {"hero": {"secrets": 2}}}])
    stored = sorted(rows(lake, grown.name), key=lambda row: row["gamestate_id"])
    assert [(row["mode"], row["player"]["hero"]["secrets"], row["player"]["hero"]["hp"]) for row in stored] == [
        (None, None, 3),
        ("m", 2, None),
    ]
    assert delta(lake, grown.name).schema().fields[-1].metadata == {"comment": "The game's mode."}
