import numpy as np
from lakes import table
from services import SECRET

EXACT = (
    "hearthstone.snapshots",
    "hearthstone.features",
    "dota.matches",
    "dota.picks_bans",
    "dota.heroes",
    "ops.quarantine",
    "ops.files",
)
# These say where and when a row was read, not what it holds.
CIRCUMSTANCES = ("source", "run_id", "modified", "ingested_at")


def read(lake, name):
    return table(lake, name, allow_http="true")


def assert_same_tables(lake, expected):
    for name in EXACT:
        found, wanted = (read(root, name) for root in (lake, expected))
        found, wanted = (
            sorted(map(repr, t.select([c for c in t.column_names if c not in CIRCUMSTANCES]).to_pylist()))
            for t in (found, wanted)
        )
        assert found == wanted, name
    found, wanted = (
        read(root, "hearthstone.predictions").to_pandas().sort_values("gamestate_id") for root in (lake, expected)
    )
    assert found.gamestate_id.tolist() == wanted.gamestate_id.tolist()
    # A fit on two executors does not repeat exactly.
    assert np.corrcoef(found["win_probability"], wanted["win_probability"])[0, 1] > 0.95
    assert read(lake, "ops.models")["is_current"].to_pylist() == [True]
    assert SECRET not in repr(read(lake, "ops.runs").to_pylist())


def statuses(lake, job="run"):
    runs = read(lake, "ops.runs").to_pandas().sort_values("run_id")
    return runs.status[runs.job == job].tolist()
