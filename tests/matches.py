"""Simulated Dota matches, as arrays or in a lake, with no Spark."""

import numpy as np
import pyarrow as pa

from matchlake import api
from matchlake.demo import drafts
from matchlake.dota.heroes import Roster, hero_names
from matchlake.dota.reading import drafts_of
from matchlake.dota.tables import HEROES, MATCHES, TEAMS
from matchlake.lake.runs import writing

HERO_ROWS = [
    {"hero_id": hero["id"], "name": hero["localized_name"], "roles": hero["roles"], "internal_name": None}
    for hero in drafts.heroes(52)
]
ROSTER = Roster(hero_names(HERO_ROWS, {}), {hero["hero_id"]: hero["roles"] for hero in HERO_ROWS})


def as_drafts(matches):
    return drafts_of(pa.Table.from_pylist(list(matches), MATCHES.arrow))


def picks_of(match, side):
    return [step["hero_id"] for step in match["picks_bans"] if step["is_pick"] and step["team"] == side]


def new_lake(folder):
    lake = api.Lake(folder)
    with writing(lake, "test"):
        lake.writer(HEROES).append(HERO_ROWS)
        lake.writer(TEAMS).append(drafts.teams())
    return lake


def store(lake, dataset, matches):
    """Put matches into the lake as an ingest would."""
    with writing(lake, "test"):
        lake.writer(MATCHES).append([match | {"dataset": dataset} for match in matches])


def public_logit(radiant, dire, rank_tier):
    """Heroes 1 to 4 are strong, 5 beats 6, 7 and 8 go well together, and 9 needs a high rank."""

    def of_side(team, enemies):
        strong = len({1, 2, 3, 4} & set(team))
        pairs = (5 in team and 6 in enemies) + (7 in team and 8 in team)
        return 0.6 * strong + pairs + (9 in team) * (rank_tier - 45) / 40

    return 0.2 + of_side(radiant, dire) - of_side(dire, radiant)


def public_matches(count, seed, first_id=1, hero_count=20, logit=public_logit):
    """As /publicMatches gives them."""
    rng = np.random.default_rng(seed)
    for match_id in range(first_id, first_id + count):
        heroes, rank_tier = (rng.permutation(hero_count)[:10] + 1).tolist(), int(rng.choice([15, 45, 75]))
        yield {
            "match_id": match_id,
            "radiant_win": bool(rng.logistic(logit(heroes[:5], heroes[5:], rank_tier)) > 0),
            "start_time": 1_700_000_600 + match_id,
            "game_mode": 22,
            "avg_rank_tier": rank_tier,
            "radiant_team": heroes[:5],
            "dire_team": heroes[5:],
        }
