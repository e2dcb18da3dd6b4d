"""The games that matchlake knows. Shared code finds them here, and never tests a game's name."""

from matchlake.dota.game import DOTA
from matchlake.game import Game
from matchlake.hearthstone.game import HEARTHSTONE
from matchlake.intake.ledger import FILES
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder

GAMES = {game.name: game for game in (HEARTHSTONE, DOTA)}
DERIVATIONS = [game.derivation for game in GAMES.values()]
ROLLUPS = [rollup for game in GAMES.values() for rollup in game.rollups]
DIGESTS = [digest for game in GAMES.values() for digest in game.digests]


def games_named(name: str | None) -> list[Game]:
    """The game of this name; by default all."""
    if name and name not in GAMES:
        raise UsageError(f"there is no game {name!r}; the games are {', '.join(GAMES)}")
    return [GAMES[name]] if name else list(GAMES.values())


def games_with(lake: LakeFolder, dataset: str, name: str | None) -> list[Game]:
    """Those of `games_named` that have this dataset. It is an error if none has."""
    holders = [
        game
        for game in games_named(name)
        if game.count_records(lake, dataset) or lake.count(FILES, game=game.name, dataset=dataset)
    ]
    if not holders:
        raise UsageError(f"there is no dataset {dataset!r}; see `matchlake datasets list`")
    return holders
