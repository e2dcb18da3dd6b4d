"""Each hero's form in league matches: its recent wins less its losses, within one patch."""

import numpy as np

from matchlake.dota.model.drafts import UNKNOWN_PATCH, Drafts
from matchlake.dota.patches import version_of

# In the matches of the patch.
HALF_LIFE = 1000
# A hero's form is shrunk as if it had won half of so many more matches.
PRIOR_MATCHES = 100


def edges(drafts: Drafts, heroes: np.ndarray) -> np.ndarray:
    """(matches,): the form of Radiant's heroes less that of Dire's, as it stood before each match."""
    before = np.zeros(len(drafts))
    patch = _patch_numbers(drafts)
    for number in np.unique(patch):
        of_patch = drafts[patch == number]
        radiant, dire = of_patch.lineups(heroes)
        before[patch == number] = (_running_form(of_patch, heroes)[:-1] * (radiant - dire)).sum(axis=1)
    return before


def now(drafts: Drafts, heroes: np.ndarray) -> np.ndarray:
    """(heroes,): each one's form in the patch of the last match."""
    patch = _patch_numbers(drafts)
    return _running_form(drafts[patch == patch[-1:]], heroes)[-1]


def _running_form(drafts: Drafts, heroes: np.ndarray) -> np.ndarray:
    """(matches + 1, heroes), in log odds. Row n has seen the first n matches."""
    radiant, dire = drafts.lineups(heroes)
    results = np.nan_to_num(drafts.radiant_win * 2 - 1)[:, None] * (radiant - dire)
    return 2 * _decayed_sums(results) / (_decayed_sums(np.abs(results)) + PRIOR_MATCHES)


def _decayed_sums(values: np.ndarray) -> np.ndarray:
    # To weigh later matches up is the same as to weigh earlier ones down, and takes one pass.
    growth = 2 ** (np.arange(len(values))[:, None] / HALF_LIFE)
    return np.vstack([np.zeros(values.shape[1]), np.cumsum(values * growth, axis=0) / growth])


def _patch_numbers(drafts: Drafts) -> np.ndarray:
    """A number for each patch. A match whose patch is unknown is taken to have that of the one before it."""
    last_known = np.maximum.accumulate(np.where(drafts.patch == UNKNOWN_PATCH, 0, np.arange(len(drafts))))
    versions = [version_of(patch) for patch in drafts.patch[last_known].tolist()]
    return np.unique(versions, return_inverse=True)[1]
