"""The tables that a training run leaves for SQL users: embeddings, neighbours, rates, synergies and counters."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from matchlake.dota.heroes import ROLE_COLOURS, Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import DIRE, RADIANT, Drafts
from matchlake.dota.tables import COUNTERS, EMBEDDINGS, NEIGHBOURS, RATES, SYNERGIES
from matchlake.lake.tables.schema import Table

NEIGHBOUR_COUNT = 10
# A pair's advantage is shrunk as if this many more matches had shown none: a prior spread of 2.5 points of win rate.
PAIR_PRIOR_MATCHES = 400
# A hero's own win rate is shrunk toward one half in the same way.
HERO_PRIOR_MATCHES = 50


def tables(model: DraftModel, drafts: Drafts, roster: Roster) -> dict[Table, pd.DataFrame]:
    """The rows of each table, with a name beside each hero id."""
    rows_by_table = {
        EMBEDDINGS: _embeddings(model, drafts, roster),
        NEIGHBOURS: _neighbours(model),
        RATES: _rates(drafts, model.heroes),
        **pairs(drafts, model.heroes),
    }
    names = {hero: roster.names[hero] for hero in model.heroes}
    for rows in rows_by_table.values():
        rows["name"] = rows["hero_id"].map(names)
        if "other_id" in rows:
            rows["other_name"] = rows["other_id"].map(names)
    return rows_by_table


def pairs(drafts: Drafts, heroes: np.ndarray) -> dict[Table, pd.DataFrame]:
    """How much more often a hero wins with or against another than their own win rates in each patch predict."""
    as_allies = np.zeros((3, len(heroes), len(heroes)))
    as_enemies = np.zeros((3, len(heroes), len(heroes)))
    for patch in np.unique(drafts.patch):
        winners, losers = _winners_and_losers(drafts[drafts.patch == patch], heroes)
        # Each hero's win rate, less one half.
        edge = (winners - losers).sum(axis=0) / (2 * ((winners + losers).sum(axis=0) + HERO_PRIOR_MATCHES))
        own_win_rate = 0.5 + edge[:, None]
        as_allies += _pair_counts(winners.T @ winners, losers.T @ losers, own_win_rate + edge)
        as_enemies += _pair_counts(winners.T @ losers, losers.T @ winners, own_win_rate - edge)
    return {SYNERGIES: _pair_rows(as_allies, heroes), COUNTERS: _pair_rows(as_enemies, heroes)}


def _pair_counts(wins: np.ndarray, losses: np.ndarray, expected_win_rate: np.ndarray) -> np.ndarray:
    """(3, heroes, heroes): matches, wins and expected wins."""
    matches = wins + losses
    return np.stack([matches, wins, matches * expected_win_rate])


def _pair_rows(counts: np.ndarray, heroes: np.ndarray) -> pd.DataFrame:
    has_met = counts[0] > 0
    np.fill_diagonal(has_met, False)
    hero, other = np.nonzero(has_met)
    matches, wins, expected_wins = counts[:, hero, other]
    return pd.DataFrame(
        {
            "hero_id": heroes[hero],
            "other_id": heroes[other],
            "matches": matches,
            "win_rate": wins / matches,
            "expected_win_rate": expected_wins / matches,
            "advantage": (wins - expected_wins) / (matches + PAIR_PRIOR_MATCHES),
        }
    )


def _embeddings(model: DraftModel, drafts: Drafts, roster: Roster) -> pd.DataFrame:
    # Unit vectors, as in the cosine: an embedding's length mostly tells how often the hero is seen.
    projected = PCA(2).fit_transform(model.unit_embeddings)
    radiant_picks = drafts.multi_hot(model.heroes, drafts.picks(RADIANT))
    dire_picks = drafts.multi_hot(model.heroes, drafts.picks(DIRE))
    roles = [roster.role(hero) for hero in model.heroes]
    return pd.DataFrame(
        {
            "hero_id": model.heroes,
            "embedding": list(model.embeddings),
            "pca_x": projected[:, 0],
            "pca_y": projected[:, 1],
            "picks": (radiant_picks + dire_picks).sum(axis=0),
            "role": roles,
            "role_colour": [ROLE_COLOURS[role] for role in roles],
        }
    )


def _neighbours(model: DraftModel) -> pd.DataFrame:
    similarities = model.similarities()
    nearest = np.argsort(-similarities, axis=1)[:, :NEIGHBOUR_COUNT]
    hero, position = np.indices(nearest.shape).reshape(2, -1)
    other = nearest[hero, position]
    return pd.DataFrame(
        {
            "hero_id": model.heroes[hero],
            "rank": position + 1,
            "other_id": model.heroes[other],
            "similarity": similarities[hero, other],
        }
    )


def _rates(drafts: Drafts, heroes: np.ndarray) -> pd.DataFrame:
    by_patch = [_patch_rates(drafts[drafts.patch == patch], heroes, patch) for patch in np.unique(drafts.patch)]
    return pd.concat(by_patch, ignore_index=True)


def _patch_rates(drafts: Drafts, heroes: np.ndarray, patch: str) -> pd.DataFrame:
    """Pick, ban and win rates of the heroes that one patch's drafts have."""
    picks = drafts.multi_hot(heroes, drafts.is_pick).sum(axis=0)
    bans = drafts.multi_hot(heroes, drafts.is_ban).sum(axis=0)
    winners, losers = _winners_and_losers(drafts, heroes)
    # As a Series, 0 / 0 is NaN without a warning.
    wins = pd.Series(winners.sum(axis=0, dtype=float))
    rates = pd.DataFrame(
        {
            "hero_id": heroes,
            "picks": picks,
            "bans": bans,
            "patch": patch,
            "matches": len(drafts),
            "pick_rate": picks.astype(float) / len(drafts),
            "ban_rate": bans.astype(float) / len(drafts),
            "win_rate": wins / (winners + losers).sum(axis=0),
        }
    )
    return rates[picks + bans > 0]


def _winners_and_losers(drafts: Drafts, heroes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The winning and the losing line-ups, multi-hot. A match with no known result has neither."""
    # Radiant is side 0, and NaN equals no side.
    losing_side = drafts.radiant_win[:, None]
    winning_side = 1 - losing_side
    return drafts.multi_hot(heroes, drafts.picks(winning_side)), drafts.multi_hot(heroes, drafts.picks(losing_side))
