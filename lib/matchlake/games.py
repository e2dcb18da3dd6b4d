"""The games that matchlake knows. Shared code finds them here, and never tests a game's name."""

from matchlake.dota.game import DOTA
from matchlake.hearthstone.game import HEARTHSTONE

GAMES = {game.name: game for game in (HEARTHSTONE, DOTA)}
DERIVATIONS = [game.derivation for game in GAMES.values()]
