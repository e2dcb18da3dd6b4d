"""The tables of rates, synergies and counters, for drafts and for public matches."""

from collections import defaultdict

import numpy as np
import pandas as pd

from matchlake.dota.model.drafts import TEAM_SIZE, Drafts
from matchlake.dota.tables import COUNTERS, RATES, SYNERGIES
from matchlake.lake.tables.schema import Table

# A pair's advantage is shrunk as if this many more matches had shown none: a prior spread of 2.5 points of win rate.
PAIR_PRIOR_MATCHES = 400
# A hero's own win rate is shrunk toward one half in the same way.
HERO_PRIOR_MATCHES = 50


def count(radiant: np.ndarray, dire: np.ndarray, radiant_win: np.ndarray) -> np.ndarray:
    """(3, heroes, heroes): how often two heroes won together, lost together, and how often the first beat the second.

    The diagonals have each hero's own wins and losses. A match with no known result is not counted.
    """
    won, lost = (radiant_win == 1)[:, None], (radiant_win == 0)[:, None]
    winners, losers = radiant * won + dire * lost, radiant * lost + dire * won
    return np.stack([winners.T @ winners, losers.T @ losers, winners.T @ losers]).astype(float)


def of_drafts(drafts: Drafts, heroes: np.ndarray) -> dict[Table, pd.DataFrame]:
    """Drafts are few, so their pairs are added up over the patches."""
    rates, pairs = [], np.zeros((2, 3, len(heroes), len(heroes)))
    for patch in np.unique(drafts.patch).tolist():
        of_patch = drafts[drafts.patch == patch]
        counts = count(*of_patch.lineups(heroes), of_patch.radiant_win)
        picks, bans = (of_patch.multi_hot(heroes, mask).sum(axis=0) for mask in (of_patch.is_pick, of_patch.is_ban))
        rates.append(_rates(counts, heroes, len(of_patch), picks, bans).assign(patch=patch))
        pairs += _pair_counts(counts)
    as_allies, as_enemies = pairs
    return {RATES: pd.concat(rates), SYNERGIES: _pair_rows(as_allies, heroes), COUNTERS: _pair_rows(as_enemies, heroes)}


def of_public_matches(by_group: dict[tuple[str, str], np.ndarray], heroes: np.ndarray) -> dict[Table, pd.DataFrame]:
    """From the `count` of each patch and rank."""
    parts = defaultdict(list)
    for (patch, rank), counts in by_group.items():
        picks = np.diag(counts[0] + counts[1])
        as_allies, as_enemies = _pair_counts(counts)
        for table, rows in (
            (RATES, _rates(counts, heroes, round(picks.sum() / (2 * TEAM_SIZE)), picks, np.full(len(heroes), np.nan))),
            (SYNERGIES, _pair_rows(as_allies, heroes)),
            (COUNTERS, _pair_rows(as_enemies, heroes)),
        ):
            parts[table].append(rows.assign(patch=patch, rank=rank))
    return {table: pd.concat(frames) for table, frames in parts.items()}


def _rates(counts: np.ndarray, heroes: np.ndarray, matches: int, picks: np.ndarray, bans: np.ndarray) -> pd.DataFrame:
    rates = pd.DataFrame({"hero_id": heroes, "matches": matches, "picks": picks, "bans": bans}, dtype=float)
    # As a Series, 0 / 0 is NaN without a warning.
    wins, losses = pd.Series(np.diag(counts[0])), np.diag(counts[1])
    rates = rates.assign(
        pick_rate=rates.picks / matches, ban_rate=rates.bans / matches, win_rate=wins / (wins + losses)
    )
    return rates[(picks > 0) | (bans > 0)].astype({"hero_id": int})


def _pair_counts(counts: np.ndarray) -> np.ndarray:
    """(as allies or enemies, 3, heroes, heroes): matches, wins, and the wins that the two heroes' own rates predict."""
    won_together, lost_together, beat = counts
    wins, losses = np.diag(won_together), np.diag(lost_together)
    # Each hero's win rate, less one half.
    edge = (wins - losses) / (2 * (wins + losses + HERO_PRIOR_MATCHES))
    own_win_rate = 0.5 + edge[:, None]
    together, opposed = won_together + lost_together, beat + beat.T
    as_allies = [together, won_together, together * (own_win_rate + edge)]
    as_enemies = [opposed, beat, opposed * (own_win_rate - edge)]
    return np.array([as_allies, as_enemies])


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
