"""The executors' half of profiling drafts. It is apart from `shift`, so that workers import none of the rest."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from matchlake.quality.profile import counts, item_counts

# The matches of a series, and of one team's week, share their heroes.
MATCHES_PER_INDEPENDENT_DRAFT = 3
# A step's zone is its `is_pick`, as an index.
ZONES = ("ban", "pick")


def count_batch(batch: pa.RecordBatch, known: Collection[str] | None) -> Iterator[pa.Table]:
    """Profile rows for a batch of matches: their heroes as picks and as bans, and their draft orders."""
    drafts = batch["picks_bans"]
    # These arrays have one value for each step of each draft.
    steps = drafts.flatten()
    row = drafts.value_parent_indices().to_numpy()
    team = _integers(steps.field("team"))
    is_pick = _integers(steps.field("is_pick"))
    heroes, hero_index = np.unique(_integers(steps.field("hero_id")), return_inverse=True)

    no_variant = np.zeros_like(hero_index)
    yield from item_counts(row, is_pick, hero_index, no_variant, ZONES, [str(hero) for hero in heroes], known)
    yield counts("rows", len(batch))
    yield counts("games", len(batch) / MATCHES_PER_INDEPENDENT_DRAFT)
    orders = _draft_orders(row, team, is_pick, len(batch))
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
