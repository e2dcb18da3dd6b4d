"""Each game's server. Unlike `games`, this table imports nothing before it is needed, and so no Spark."""

from pkgutil import resolve_name

from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.models.server import Server
from matchlake.quality import suites

SERVERS = {
    "hearthstone": "matchlake.hearthstone.serving.server:HearthstoneServer",
    "dota": "matchlake.dota.serving.server:DotaServer",
}


def server_of(game: str) -> type[Server]:
    if game not in SERVERS:
        raise UsageError(f"there is no game {game!r}; the games are {', '.join(SERVERS)}")
    return resolve_name(SERVERS[game])


def load(lake: LakeFolder, model: str | None, dataset: str | None, suite: str | None) -> Server:
    """By a model's id, or by a game's name for its current model. With neither, the lake must have only one game's."""
    lake.require_existing()
    if model and model not in SERVERS:
        stored = registry.find(lake, model)
    else:
        games = [model] if model else [game for game in SERVERS if registry.current_id(lake, game)]
        if len(games) != 1:
            problem = "has models of several games; name one, or a model's id" if games else "has no model yet"
            raise UsageError(f"{lake.root} {problem}")
        stored = registry.champion_or_current(lake, games[0], None, dataset)
    return server_of(stored.game).load(lake, stored, validity_suite(stored.game, suite))


def validity_suite(game: str, path: str | None) -> suites.Suite | None:
    return suites.load(f"{game}_validity", path) if path else None
