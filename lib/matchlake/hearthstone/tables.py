"""The Hearthstone tables."""

from matchlake.lake.schema import Table

GAME = "hearthstone"
SNAPSHOTS = Table("hearthstone.snapshots")
FEATURES = Table("hearthstone.features")
PREDICTIONS = Table("hearthstone.predictions")
STUDY = Table("hearthstone.study")
IMPORTANCES = Table("ops.importances")
CURVES = Table("ops.curves")
TRIALS = Table("ops.trials")
