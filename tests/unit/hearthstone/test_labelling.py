import random
from dataclasses import replace

import numpy as np
import pytest
from records import as_parquet, snapshot, staged, write

from matchlake.hearthstone.ingest.labelling import Misfit, PlacedLabels
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.intake.files.finding import one_file
from matchlake.intake.files.sources import FileSplit


def labelled(placed, tasks, folder):
    rows, _, tally = staged(replace(SNAPSHOT_FILES, parse=placed.parse), [], folder, tasks)
    placed.require_fit(tally)
    return {row["gamestate_id"]: row["decision"] for row in rows}


@pytest.mark.parametrize("seed", range(30))
def test_labels_by_line_reach_their_own_records_or_are_not_placed(seed, tmp_path):
    dice = random.Random(seed)
    ids, labels = list(range(7, 27)), [dice.randrange(2) for _ in range(20)]
    fault, at = dice.choice([None, None, "swap", "gap", "repeat", "short"]), dice.randrange(1, 19)
    if fault == "swap":
        ids[at], ids[at + 1] = ids[at + 1], ids[at]
    elif fault == "gap":
        ids[at:] = [id_ + 1 for id_ in ids[at:]]
    elif fault == "repeat":
        ids[at] = ids[at - 1]
    elif fault == "short":
        ids.pop()
    broken = set(dice.sample(range(20), 2)) - {at, at + 1}
    records = ["{broken" if place in broken else snapshot(id_) for place, id_ in enumerate(ids)]
    cut = dice.randrange(4, 16)
    files = [write(tmp_path / name, some) for name, some in (("a.json", records[:cut]), ("b.json", records[cut:]))]
    tasks = [[FileSplit(one_file(file))] for file in files]
    placed = PlacedLabels(range(7, 27), np.array(labels, np.int8))
    if fault:
        with pytest.raises(Misfit):
            labelled(placed, tasks, tmp_path)
    else:
        assert labelled(placed, tasks, tmp_path) == {ids[n]: labels[n] for n in range(20) if n not in broken}


def test_the_shares_of_a_parquet_file_are_stretches_of_it(tmp_path):
    (tmp_path / "a.parquet").write_bytes(as_parquet([snapshot(n) for n in range(10)], row_group_size=2))
    tasks = [[FileSplit(one_file(str(tmp_path / "a.parquet")), first=first, step=3)] for first in range(3)]
    labels = np.arange(10, dtype=np.int8) % 2
    assert list(labelled(PlacedLabels(range(10), labels), tasks, tmp_path).values()) == labels.tolist()


def test_labels_by_id_fill_only_gaps_and_never_overrule_a_records_own(tmp_path):
    records = [snapshot(9), snapshot(2, decision=0), snapshot(5), snapshot(10), snapshot(1, decision=1)]
    tasks = [[FileSplit(one_file(write(tmp_path / "a.json", records)))]]
    ids = np.array([2, 9])
    assert labelled(PlacedLabels(ids, np.array([0, 1])), tasks, tmp_path) == {9: 1, 2: 0, 5: None, 10: None, 1: 1}
    with pytest.raises(Misfit):
        labelled(PlacedLabels(ids, np.array([1, 1])), tasks, tmp_path)
