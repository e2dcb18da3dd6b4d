import json
import random

import pytest
from records import as_lines, as_parquet, snapshot, staged, tarred, zipped

from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.intake.files import tasks
from matchlake.intake.files.finding import one_file
from matchlake.intake.readers import json_documents


def random_value(dice, depth=0):
    kind = dice.randrange(4 if depth < 3 else 2)
    if kind == 0:
        return dice.choice([None, 1.5, True])
    if kind == 1:
        return "".join(dice.choices('{}[]"\\,é\n', k=dice.randrange(6)))
    values = [random_value(dice, depth + 1) for _ in range(dice.randrange(3))]
    return values if kind == 2 else {f"{{{number}": value for number, value in enumerate(values)}


def test_a_document_is_cut_into_the_records_that_a_json_parser_finds(monkeypatch):
    dice = random.Random(1)
    for _ in range(300):
        monkeypatch.setattr(json_documents, "SCAN_BYTES", dice.randint(1, 50))
        records = [dice.choice([None, 7, *[{"id": random_value(dice)}] * 6]) for _ in range(dice.randint(1, 4))]
        records.append({"id": 0})
        document = dice.choice([records, {"rows": records}, {"a": {"b": records}, "c": 1}])
        content = json.dumps(document, indent=dice.choice([None, 1]), ensure_ascii=False).encode()
        assert [json.loads(text) for text in json_documents.texts(None, content, {"id"})] == records


STATES = [snapshot(number) for number in range(30)]
FILES = {f"{start}.json": as_lines(STATES[start : start + 3]).encode() for start in range(0, 30, 3)}


@pytest.mark.parametrize(
    ("name", "content"),
    [("f.zip", zipped(FILES)), ("f.tar.gz", tarred(FILES)), ("f.parquet", as_parquet(STATES, row_group_size=4))],
    ids=["zip", "tar", "parquet"],
)
def test_tasks_that_share_a_file_read_each_record_once(tmp_path, monkeypatch, name, content):
    (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(tasks, "MIN_TASK_BYTES", 1)
    monkeypatch.setattr(tasks, "OPEN_COST_BYTES", 0)
    planned = tasks.plan_tasks([one_file(str(tmp_path / name))], 3)
    rows, _, _ = staged(SNAPSHOT_FILES, [], tmp_path, planned)
    assert (len(planned), sorted(row["gamestate_id"] for row in rows)) == (3, list(range(30)))
