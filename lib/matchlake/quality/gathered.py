"""Measures shift in the profiles that have gathered since a model was trained: in all of them, and in recent ones."""

import math
from datetime import datetime

import numpy as np
import pandas as pd

from matchlake.quality import shift
from matchlake.quality.profile import ANY_ZONE, KEY, Profile, of_kind, total
from matchlake.quality.windows import Windows

SINCE_TRAINING, RECENT = "since training", "recent"
RECENT_GAMES = 200
# A window of fewer games seldom shows anything.
SHORTEST_GAMES = 100


def add(windows: Windows, profile: Profile, now: datetime, repeated_games: int = 0) -> None:
    """Add new rows' profile. `repeated_games` of their games had rows in an earlier one, and must not count twice."""
    counts = profile.groupby(KEY)["count"].sum()
    games = total(profile, "games") - repeated_games
    counts.loc["games", "", "", 0] = games
    windows.add(counts, games, now)


def profile_in(windows: Windows, window: int = -1) -> Profile:
    counts = windows.counts.iloc[:, window].rename("count").reset_index()
    return counts[(counts["count"] > 0) | (counts.kind == "sum")]  # A feature's sum may be anything.


def measure(
    reference: Profile, windows: Windows, describe_variant: shift.DescribeVariant, newest: Profile | None = None
) -> pd.DataFrame:
    """Each thing compared, in the window of everything and in the recent one that has most evidence against it.

    A long quiet past would water a new change down, and a short window is too small to show one in a rare item.

    Training data is mostly from before the last patch. So a shift that its `newest` games show is one that the model
    has learnt, and counts only as far as the games have moved on from those too.
    """
    learnt = pd.MultiIndex.from_tuples([], names=shift.KEY)
    if newest is not None:
        shown = shift.measure(reference, newest, describe_variant).query("evidence > 0")
        is_too_new = (shown.kind == "changed") & (shown.value < 0.5)  # Most copies still had the old stats.
        learnt = shown[~is_too_new].set_index(shift.KEY).index

    def measure_window(window: int, name: str, candidates: float) -> pd.DataFrame:
        profile = profile_in(windows, window)
        shifts = shift.measure(reference, profile, describe_variant, candidates).set_index(shift.KEY)
        if newest is not None and len(learnt):
            further = shift.measure(newest, profile, describe_variant, candidates).set_index(shift.KEY).evidence
            shifts["evidence"] = shifts.evidence.clip(upper=further.reindex(learnt, fill_value=0).reindex(shifts.index))
        shifts = shifts.reset_index()
        return shifts.assign(window=name, window_start=windows.starts[window], window_rows=total(profile, "rows"))

    everything = len(windows) - 1
    overall = measure_window(everything, SINCE_TRAINING, 1)
    usual = min(int(np.searchsorted(windows.games, RECENT_GAMES)), everything)
    chosen = dict.fromkeys([usual, *_window_of_largest_rate_shift(reference, windows, learnt, overall.p_value.count())])
    recent = [measure_window(window, RECENT, _distinct(windows)) for window in chosen if window != everything]
    if not recent:
        return overall
    strongest = pd.concat(recent).sort_values("evidence", ascending=False, kind="stable")
    return pd.concat([overall, strongest.drop_duplicates(shift.KEY)], ignore_index=True)


def _distinct(windows: Windows) -> float:
    """How many windows to correct for: one for each doubling in size, since neighbours share most of their games."""
    return 1 + math.log2(max(windows.games[-1] / SHORTEST_GAMES, 1))


def _window_of_largest_rate_shift(reference: Profile, windows: Windows, learnt: pd.Index, test_count: int) -> list[int]:
    """None, unless sampling cannot explain it. Rates alone are quick to test in every window."""
    counts = windows.counts
    kinds = counts.index.get_level_values("kind")
    known = of_kind(reference, "present", "zone", "item").drop(ANY_ZONE, errors="ignore")
    is_learnt = [("rate", zone, item) in learnt or ("vanished", ANY_ZONE, item) in learnt for zone, item in known.index]
    known = known[~np.array(is_learnt, bool)]
    present = counts[kinds == "present"].droplevel(["kind", "variant"]).reindex(known.index, fill_value=0)
    rows_before, rows_after = total(reference, "rows"), counts[kinds == "rows"].to_numpy()
    games_before, games_after = total(reference, "games"), windows.games.clip(1)
    # These have a row for each item, and a column for each window.
    before, after = known.to_numpy()[:, None] / rows_before, present.to_numpy() / rows_after
    p_value = shift.g_test(before, after, games_before, games_after)
    p_value = shift.repeated(p_value, games_before, games_after, _distinct(windows)) * test_count
    is_shift = (p_value <= shift.REPEATED_FALSE_ALARM_RATE) & (np.abs(after - before) >= shift.MIN_RATE_CHANGE)
    if not is_shift.any():
        return []
    effects = shift.rate_effect(before, after, np.minimum(rows_before, rows_after)) * is_shift
    return [int(effects.max(axis=0).argmax())]
