"""The Hearthstone tables."""

from matchlake.lake.tables.schema import Table

GAME = "hearthstone"
# The column that identifies a snapshot within its dataset.
ID = "gamestate_id"
SNAPSHOTS = Table("hearthstone.snapshots")
GAME_LOGS = Table("hearthstone.game_logs")
PENDING_LABELS = Table("hearthstone.pending_labels")
FEATURES = Table("hearthstone.features")
PREDICTIONS = Table("hearthstone.predictions")
GAMES = Table("hearthstone.games")
ACTIONS = Table("hearthstone.actions")
GAME_CARDS = Table("hearthstone.game_cards")
CURRENT_PREDICTIONS = Table("hearthstone.current_predictions")
MATCHUPS = Table("hearthstone.matchups")
CARD_STATS = Table("hearthstone.card_stats")
STUDY = Table("hearthstone.study")
IMPORTANCES = Table("ops.importances")
CURVES = Table("ops.curves")
TRIALS = Table("ops.trials")
