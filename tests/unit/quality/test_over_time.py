"""Counts that are kept, and tests that are repeated. tests/benchmarks/monitoring.py measures them on whole games."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from test_shift import RATES, rates_with, sample

from matchlake.quality import contest, gathered, performance, profile, sequential
from matchlake.quality.observer import Metric
from matchlake.quality.sequential import Mean
from matchlake.quality.windows import MAX_RECENT_GAMES, MIN_BLOCK_GAMES, Windows

NOW = datetime(2026, 1, 1, tzinfo=UTC)
LOSS = Metric("log loss", "loss", {}, is_higher_better=False)


def outcomes(losses, rng):
    games = pd.DataFrame({"bucket": rng.integers(251, size=len(losses)), "bin": 0, "rows": 30.0, "loss": 30 * losses})
    return games.groupby(["bucket", "bin"]).sum()


@pytest.mark.parametrize("seed", range(3))
def test_each_window_holds_exactly_the_increments_since_its_start(seed):
    rng, windows, added = np.random.default_rng(seed), Windows(), {}
    for run in range(200):
        games, at = int(rng.choice([1, 7, 900])), NOW + timedelta(hours=run)
        added[at] = pd.Series({"games": games, f"card {run % 7}": rng.normal()})
        windows.add(added[at], games, at)
    assert len(windows) < 45
    assert windows.starts[-1] == NOW
    for window, start in enumerate(windows.starts):
        expected = pd.DataFrame([counts for at, counts in added.items() if at >= start]).sum()
        assert windows.counts.iloc[:, window][expected.index].tolist() == pytest.approx(expected.tolist())
        assert windows.games[window] == expected["games"]


def test_some_window_begins_close_to_any_recent_moment():
    windows = Windows()
    for _ in range(400):
        windows.add(pd.Series({"rows": 1}), 5, NOW)
    assert windows.games[-1] < MAX_RECENT_GAMES
    assert (windows.games[1:] <= np.maximum(1.3 * windows.games[:-1], windows.games[:-1] + MIN_BLOCK_GAMES)).all()


def test_a_mean_that_is_looked_at_after_every_game_seldom_strays():
    games = np.arange(1, 3001)
    z = np.abs(np.random.default_rng(0).normal(size=(1000, len(games))).cumsum(axis=1)) / np.sqrt(games)
    limits = np.array([sequential.critical_z(count, 0.05) for count in games])
    assert (z > sequential.ORDINARY_Z).any(axis=1).mean() > 0.4
    assert 0.01 < (z > limits).any(axis=1).mean() < 0.055
    assert sequential.anytime_p_value(2 * stats.norm.sf(limits), games) == pytest.approx(0.05)


def test_an_interval_counts_games_and_not_rows():
    values = pd.Series(np.random.default_rng(0).normal(size=12))
    columns = Mean.of(40 * values, pd.Series([40] * 12)).as_columns("x")
    expected = stats.t.interval(0.95, 11, values.mean(), values.sem())
    assert (columns["x_low"], columns["x_high"]) == pytest.approx(expected, abs=1e-4)


def test_increments_add_up_to_their_profile_and_a_game_in_two_counts_once():
    windows, parts = Windows(), [sample(30, seed, mean=-2) for seed in range(3)]
    for part, repeated in zip(parts, [0, 4, 0], strict=True):
        gathered.add(windows, part, NOW, repeated)
    summed = gathered.profile_in(windows)
    assert profile.total(summed, "games") == 86
    for kind in "present", "sum":
        expected = profile.of_kind(pd.concat(parts), kind, "zone", "item")
        assert profile.of_kind(summed, kind, "zone", "item").to_dict() == expected.to_dict()


def test_a_change_is_named_in_a_recent_window_though_a_long_quiet_past_hides_it():
    reference, windows = sample(5000, 0), Windows()

    def evidence():
        shifts = gathered.measure(reference, windows, lambda zone, variant: None)
        return shifts[shifts.evidence > np.log2(1.5)]

    for run in range(20):
        gathered.add(windows, sample(500, 100 + run), NOW)
    assert evidence().empty
    changed_at = NOW + timedelta(days=1)
    for run in range(30):
        gathered.add(windows, sample(20, 200 + run, rates_with(card=30, factor=2)), changed_at)
    assert evidence()[["item", "window", "window_start"]].to_numpy().tolist() == [["card 30", "recent", changed_at]]


def flagged(reference, current, newest=None):
    windows = Windows()
    gathered.add(windows, current, NOW)
    shifts = gathered.measure(reference, windows, lambda zone, variant: None, newest)
    return set(shifts.item[shifts.evidence > np.where(shifts.kind == "rate", np.log2(1.5), 0.02)])


def test_a_patch_that_the_newest_training_games_show_is_no_news_and_the_next_one_is():
    patched = rates_with(card=30, factor=2) * rates_with(card=50, factor=0) / RATES
    newest = sample(1500, 1, patched)
    reference = pd.concat([sample(20_000, 0), newest])
    assert flagged(reference, sample(5000, 2, patched)) == {"card 30", "card 50"}
    assert flagged(reference, sample(5000, 2, patched), newest) == set()
    next_patch = patched * rates_with(card=30, factor=2) * rates_with(card=2, factor=2) / RATES**2
    assert flagged(reference, sample(5000, 3, next_patch), newest) == {"card 30", "card 2"}


@pytest.mark.parametrize(("patched_games", "is_flagged"), [(100, True), (700, False)])
def test_a_new_cost_is_learnt_once_most_of_the_newest_games_have_it(patched_games, is_flagged):
    newest = pd.concat([sample(1000 - patched_games, 1), sample(patched_games, 2, cost=2)])
    windows = Windows()
    gathered.add(windows, sample(2000, 3, cost=2), NOW)
    shifts = gathered.measure(pd.concat([sample(20_000, 0), newest]), windows, lambda zone, cost: str(cost), newest)
    assert (shifts.evidence[shifts.kind == "changed"] > 0.2).tolist() == [is_flagged]


@pytest.mark.parametrize(("rate", "is_flagged"), [(0.012, False), (0.1, True)])
def test_an_unseen_card_is_flagged_only_if_it_is_too_common_to_have_been_missed(rate, is_flagged):
    windows, rates = Windows(), RATES.copy()
    rates[0] = rate
    gathered.add(windows, sample(400, 1, rates), NOW)
    shifts = gathered.measure(sample(500, 0, rates_with(card=0, factor=0)), windows, lambda zone, variant: None)
    assert (shifts.evidence[shifts.kind == "unseen"] > 0).tolist() == [is_flagged]


def test_a_drop_from_the_models_own_past_is_found_though_its_validation_was_worse_still():
    rng, windows, validation = np.random.default_rng(1), Windows(), Mean(0.9, 0.005, 5000)
    for loss in 0.5, 0.5, 0.8:
        assert not windows or not performance.largest_drop(windows, LOSS, validation, tolerance=0.02)
        performance.add(windows, outcomes(rng.exponential(loss, 500), rng), LOSS, 500, NOW)
    drop = performance.largest_drop(windows, LOSS, validation, tolerance=0.02)
    assert (drop.basis, drop.games, drop.expected) == ("on the games before", 500, pytest.approx(0.5, abs=0.05))


@pytest.mark.parametrize(("change", "is_drop"), [(0, False), (-0.3, False), (0.3, True)])
def test_only_a_loss_that_has_risen_is_a_drop(change, is_drop):
    rng, windows, drops = np.random.default_rng(1), Windows(), []
    for run in range(40):
        losses = rng.exponential(0.5 + (change if run >= 30 else 0), 40)
        performance.add(windows, outcomes(losses, rng), LOSS, 40, NOW)
        drops.append(performance.largest_drop(windows, LOSS, Mean(0.5, 0.005, 5000), tolerance=0.02))
    assert not any(drops[:30])
    assert bool(drops[-1]) == is_drop
    assert not performance.largest_drop(windows, LOSS, Mean(0.5, 0.005, 5000), tolerance=0.6)


@pytest.mark.parametrize(
    ("difference", "games", "is_last_look", "outcome"),
    [
        (-0.01, 2000, False, "promoted"),
        (0.01, 2000, False, "lost"),
        (-0.01, 50, False, "waiting"),
        (-0.01, 20, True, "undecided"),
        (0, 5000, False, "waiting"),
        (0, 5000, True, "promoted"),
        (-1, 3, True, "undecided"),
    ],
)
def test_a_contest_is_decided_by_the_paired_interval(difference, games, is_last_look, outcome):
    rng = np.random.default_rng(2)
    losses, noise = rng.exponential(0.5, games), rng.normal(0, 0.06, games)
    both = [outcomes(each, np.random.default_rng(3)) for each in (losses, losses + difference + noise - noise.mean())]
    comparison = contest.compare(*both, games, is_last_look)
    assert comparison.difference == pytest.approx(difference)
    assert contest.decide(comparison, is_last_look) == outcome
