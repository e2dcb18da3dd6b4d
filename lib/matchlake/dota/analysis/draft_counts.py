"""The executors' half of profiling drafts. It is apart from `shift`, so that workers import none of the rest."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from matchlake.dota.model.drafts import Drafts
from matchlake.quality.profile import counts, item_counts

# The matches of a series, and of one team's week, share their heroes.
MATCHES_PER_INDEPENDENT_DRAFT = 3
# A step's zone is its `is_pick`, as an index.
ZONES = ("ban", "pick")


def count_batch(batch: pa.RecordBatch, known: Collection[str] | None) -> Iterator[pa.Table]:
    """Profile rows for a batch of matches: their heroes as picks and as bans, and their draft orders."""
    drafts = batch["picks_bans"]
    steps = drafts.flatten()
    team, is_pick, hero = (_integers(steps.field(name)) for name in ("team", "is_pick", "hero_id"))
    return _count(len(batch), drafts.value_parent_indices().to_numpy(), team, is_pick, hero, known)


def count_drafts(drafts: Drafts) -> Iterator[pa.Table]:
    """The same for drafts on the driver."""
    row, step = np.nonzero(drafts.is_step)
    team, is_pick, hero = (values[row, step].astype(np.int64) for values in (drafts.side, drafts.is_pick, drafts.hero))
    return _count(len(drafts), row, team, is_pick, hero, known=None)


def _count(
    matches: int,
    row: np.ndarray,
    team: np.ndarray,
    is_pick: np.ndarray,
    hero: np.ndarray,
    known: Collection[str] | None,
) -> Iterator[pa.Table]:
    """The arrays have one value for each step of each draft."""
    heroes, hero_index = np.unique(hero, return_inverse=True)
    no_variant = np.zeros_like(hero_index)
    yield from item_counts(row, is_pick, hero_index, no_variant, ZONES, list(map(str, heroes)), known)
    yield counts("rows", matches)
    yield counts("games", matches / MATCHES_PER_INDEPENDENT_DRAFT)
    orders = _draft_orders(row, team, is_pick, matches)
    yield counts("order", list(orders.values()), item=list(orders))


def _draft_orders(row: np.ndarray, team: np.ndarray, is_pick: np.ndarray, draft_count: int) -> Counter[str]:
    """Count the drafts by their order, such as `ababABBA`: A moves first, capitals pick and small letters ban."""
    starts = np.searchsorted(row, np.arange(draft_count + 1))
    moved_first = team == team[starts[row]]
    pick_letters = np.where(moved_first, b"A", b"B")
    ban_letters = np.where(moved_first, b"a", b"b")
    letters = np.where(is_pick, pick_letters, ban_letters).tobytes().decode()
    return Counter(letters[start:end] for start, end in pairwise(starts))


def _integers(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False).astype(np.int64)
