"""The Dota tables."""

from matchlake.lake.tables.schema import Table

GAME = "dota"
HEROES = Table("dota.heroes")
TEAMS = Table("dota.teams")
PATCHES = Table("dota.patches")
MATCHES = Table("dota.matches")
PUBLIC_MATCHES = Table("dota.public_matches")
TEAM_RATINGS = Table("dota.team_ratings")
OWN_NICKNAMES = Table("dota.hero_nicknames")
PICKS_BANS = Table("dota.picks_bans")
EMBEDDINGS = Table("dota.hero_embeddings")
NEIGHBOURS = Table("dota.hero_neighbours")
RATES = Table("dota.hero_rates")
SYNERGIES = Table("dota.synergies")
COUNTERS = Table("dota.counters")
