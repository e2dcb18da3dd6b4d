"""The tables that a training run leaves for SQL users."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from matchlake.dota.heroes import ROLE_COLOURS, Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import NO_ENTRY, Drafts
from matchlake.dota.tables import COUNTERS, EMBEDDINGS, NEIGHBOURS, RATES, SYNERGIES
from matchlake.lake.schema import Table

NEIGHBOURS_KEPT = 10
# An advantage is shrunk as if this many more matches had shown none: a prior spread of 2.5 points of win rate.
PRIOR_MATCHES = 400


def tables(model: DraftModel, drafts: Drafts, roster: Roster) -> dict[Table, pd.DataFrame]:
    heroes = model.heroes
    radiant, dire = (drafts.marks(heroes, drafts.picks(side)) for side in (0, 1))
    found = {EMBEDDINGS: _embeddings(model, (radiant + dire).sum(axis=0), roster), NEIGHBOURS: _neighbours(model)}
    found |= {RATES: _rates(drafts, heroes)} | pairs(drafts, heroes)
    for rows in found.values():
        for ids, names in (("hero_id", "name"), ("other_id", "other_name")):
            if ids in rows:
                rows[names] = rows[ids].map({hero: roster.names[hero] for hero in heroes})
    return found


def _embeddings(model: DraftModel, picks: np.ndarray, roster: Roster) -> pd.DataFrame:
    # Directions, as in the cosine: a vector's length mostly tells how often the hero is seen.
    x, y = PCA(2).fit_transform(model.directions).T
    roles = [roster.role(hero) for hero in model.heroes]
    columns = {"hero_id": model.heroes, "embedding": list(model.embedding), "pca_x": x, "pca_y": y, "picks": picks}
    return pd.DataFrame(columns | {"role": roles, "role_colour": [ROLE_COLOURS[role] for role in roles]})


def _neighbours(model: DraftModel) -> pd.DataFrame:
    similarity = model.similarities()
    nearest = np.argsort(-similarity, axis=1)[:, :NEIGHBOURS_KEPT]
    hero, rank = np.indices(nearest.shape).reshape(2, -1)
    other = nearest[hero, rank]
    return pd.DataFrame(
        {
            "hero_id": model.heroes[hero],
            "rank": rank + 1,
            "other_id": model.heroes[other],
            "similarity": similarity[hero, other],
        }
    )


def _rates(drafts: Drafts, heroes: np.ndarray) -> pd.DataFrame:
    found = []
    for patch in np.unique(drafts.patch):
        played = drafts[drafts.patch == patch]
        winners, losers = _winners_and_losers(played, heroes)
        counts = {"picks": played.is_pick, "bans": ~played.is_pick & (played.hero != NO_ENTRY)}
        rows = pd.DataFrame(
            {"hero_id": heroes} | {name: played.marks(heroes, entries).sum(axis=0) for name, entries in counts.items()}
        )
        win_rate = pd.Series(winners.sum(axis=0, dtype=float)) / (winners + losers).sum(axis=0)
        rates = {
            "pick_rate": rows.picks.astype(float) / len(played),
            "ban_rate": rows.bans.astype(float) / len(played),
            "win_rate": win_rate,
        }
        found.append(rows.assign(patch=patch, matches=len(played), **rates)[rows.picks + rows.bans > 0])
    return pd.concat(found, ignore_index=True)


def pairs(drafts: Drafts, heroes: np.ndarray) -> dict[Table, pd.DataFrame]:
    """How much more often a pair wins than its two heroes' own win rates in each patch would have it."""
    sums = {table: np.zeros((3, len(heroes), len(heroes))) for table in (SYNERGIES, COUNTERS)}
    for patch in np.unique(drafts.patch):
        winners, losers = _winners_and_losers(drafts[drafts.patch == patch], heroes)
        edge = (winners - losers).sum(axis=0) / (2 * (winners + losers).sum(axis=0) + 100)
        for table, wins, losses, sign in (
            (SYNERGIES, winners.T @ winners, losers.T @ losers, 1),
            (COUNTERS, winners.T @ losers, losers.T @ winners, -1),
        ):
            sums[table] += [wins + losses, wins, (wins + losses) * (0.5 + edge[:, None] + sign * edge)]
    found = {}
    for table, totals in sums.items():
        hero, other = np.nonzero(totals[0] * (1 - np.eye(len(heroes))))
        matches, wins, expected = totals[:, hero, other]
        rates = {
            "win_rate": wins / matches,
            "expected_win_rate": expected / matches,
            "advantage": (wins - expected) / (matches + PRIOR_MATCHES),
        }
        found[table] = pd.DataFrame({"hero_id": heroes[hero], "other_id": heroes[other], "matches": matches} | rates)
    return found


def _winners_and_losers(drafts: Drafts, heroes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A match with no known result has neither."""
    radiant_win = drafts.radiant_win[:, None]
    winners, losers = (
        drafts.marks(heroes, drafts.is_pick & (drafts.side == side)) for side in (1 - radiant_win, radiant_win)
    )
    return winners, losers
