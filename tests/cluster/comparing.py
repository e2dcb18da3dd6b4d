from lakes import table
from services import SECRET

from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.tables import FEATURES
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.plugins import Plugins
from matchlake.lake.tables.files import conform

EXACT = (
    "hearthstone.snapshots",
    "hearthstone.features",
    "hearthstone.games",
    "hearthstone.matchups",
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


def contents(lake, name):
    rows = read(lake, name)
    return sorted(map(repr, rows.select([c for c in rows.column_names if c not in CIRCUMSTANCES]).to_pylist()))


def assert_same_tables(lake, expected):
    for name in EXACT:
        assert contents(lake, name) == contents(expected, name), name
    assert read(lake, "ops.models")["is_current"].to_pylist() == [True]
    assert SECRET not in repr(read(lake, "ops.runs").to_pylist())

    # A fit on two executors does not repeat exactly, so this lake's own model scores the other's features, here.
    model = WinModel.load(registry.load(LakeFolder(lake), "hearthstone"), Plugins())
    features = conform(read(expected, FEATURES.name), FEATURES.arrow).sort_by("gamestate_id").combine_chunks()
    predictions = (
        read(lake, "hearthstone.predictions").select(["gamestate_id", "win_probability"]).sort_by("gamestate_id")
    )
    assert predictions["gamestate_id"].to_pylist() == features["gamestate_id"].to_pylist()
    scored_here = model.predict(model.encoder.encode(features.to_batches()[0]))
    assert predictions["win_probability"].to_pylist() == scored_here.tolist()


def statuses(lake, job="run"):
    runs = read(lake, "ops.runs").to_pandas().sort_values("run_id")
    return runs.status[runs.job == job].tolist()
