"""Dota's part in a shift check: profiling drafts by their heroes and their order of picks and bans."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from matchlake.dota.analysis.draft_counts import count_batch, count_drafts
from matchlake.dota.heroes import Roster
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.tables import GAME
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality import drift, suites
from matchlake.quality.profile import Profile, counts, items, profile

# A later dataset is checked for shift against this many of the newest training matches.
PROFILED_MATCHES = 2000


def profile_of(matches: DataFrame, known: Collection[str] | None = None) -> Profile:
    """Profile the matches. Given the `known` hero ids, it also counts the matches that have any other hero."""
    return profile(matches, lambda batch: count_batch(batch, known), ["picks_bans"])


def training_profile(drafts: Drafts, heroes: np.ndarray) -> Profile:
    """A model's reference profile: the rates of its recent matches, and a zero for each hero that it knows.

    So a hero that was only in older training matches is not reported as unseen.
    """
    known = counts("present", 0, item=[str(hero) for hero in heroes])
    return pa.concat_tables([*count_drafts(drafts[-PROFILED_MATCHES:]), known]).to_pandas()


def terms(lake: Lake) -> drift.GameTerms:
    hero_names = Roster.of(lake).names
    return drift.GameTerms(
        GAME,
        items="heroes",
        rows="matches",
        remedy="Retrain through the newest matches.",
        item_name=lambda hero_id: hero_names[int(hero_id)],
    )


def check(
    lake: Lake, name: str, matches: DataFrame, reference: tuple[str, Profile], suite: suites.Suite, fail_on_shift: bool
) -> Summary:
    """Check the matches for shift against a reference, which is a name and its profile."""
    _, reference_profile = reference
    current = profile_of(matches, known=items(reference_profile))
    return drift.check(lake, terms(lake), (name, current), reference, suite, fail_on_shift)
