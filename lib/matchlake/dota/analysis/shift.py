"""Profiles of drafts, for shift checks."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.dota.heroes import Roster
from matchlake.dota.tables import GAME
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality import drift, suites
from matchlake.quality.profile import Profile, counts, item_counts, items, profile

# The matches of a series, and of one team's week, share their heroes.
MATCHES_PER_INDEPENDENT_DRAFT = 3


def profile_of(matches: DataFrame, known: Collection[str] | None = None) -> Profile:
    def count(batch: pa.RecordBatch) -> Iterator[pa.Table]:
        drafts = batch["picks_bans"]
        owner, steps = drafts.value_parent_indices().to_numpy(), drafts.flatten()
        team, is_pick, hero = (
            steps.field(name).to_numpy(False).astype(np.int64) for name in ("team", "is_pick", "hero_id")
        )
        heroes, item = np.unique(hero, return_inverse=True)
        yield from item_counts(owner, is_pick, item, 0 * item, ("ban", "pick"), [str(h) for h in heroes], known)
        yield counts("rows", len(batch))
        yield counts("games", len(batch) / MATCHES_PER_INDEPENDENT_DRAFT)
        starts = np.searchsorted(owner, np.arange(len(batch) + 1))
        letters = np.frombuffer(b"abAB", np.uint8)[(team != team[starts[owner]]) + 2 * is_pick].tobytes().decode()
        orders = Counter(letters[start:end] for start, end in pairwise(starts))
        yield counts("order", list(orders.values()), item=list(orders))

    return profile(matches, count, ["picks_bans"])


def training_profile(recent: DataFrame, heroes: np.ndarray) -> Profile:
    """Rates as they were in the recent matches; but no hero that the model knows is new."""
    known = counts("present", 0, item=[str(hero) for hero in heroes]).to_pandas()
    return pd.concat([profile_of(recent), known], ignore_index=True)


def check(
    lake: Lake, name: str, matches: DataFrame, reference: tuple[str, Profile], suite: suites.Suite, fail_on_shift: bool
) -> Summary:
    names = Roster.of(lake).names
    heroes = drift.Subject(
        GAME, "heroes", "matches", "Retrain through the newest matches.", name=lambda id_: names[int(id_)]
    )
    return drift.check(lake, heroes, (name, profile_of(matches, items(reference[1]))), reference, suite, fail_on_shift)
