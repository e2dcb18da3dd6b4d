"""The Hearthstone tables."""

from matchlake.lake.tables.schema import Table

GAME = "hearthstone"
# The column that identifies a snapshot within its dataset.
ID = "gamestate_id"
SNAPSHOTS = Table("hearthstone.snapshots")
PENDING_LABELS = Table("hearthstone.pending_labels")
FEATURES = Table("hearthstone.features")
PREDICTIONS = Table("hearthstone.predictions")
STUDY = Table("hearthstone.study")
IMPORTANCES = Table("ops.importances")
CURVES = Table("ops.curves")
TRIALS = Table("ops.trials")
