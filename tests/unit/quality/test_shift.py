import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from matchlake.quality import profile, shift

NAMES = [f"card {number}" for number in range(60)]
RATES = np.linspace(0.01, 0.3, len(NAMES))


def sample(games, seed, rates=RATES, cost=1, mean=0):
    """A profile of the worst case for a test: each game's 50 rows are all the same. `cost` is that of card 40."""
    rng = np.random.default_rng(seed)
    row, item = np.nonzero(rng.random((games, len(rates))) < rates)
    variant = np.where(item == 40, cost, 1)
    values, sizes = np.unique(np.rint(rng.normal(mean, 3, games)).astype(int), return_counts=True)
    counts = [
        *profile.item_counts(row, np.zeros_like(item), item, variant, ["hand"], NAMES, None),
        profile.counts("rows", games),
        profile.counts("histogram", sizes, item="health", variant=values),
        profile.counts("sum", values @ sizes, item="health"),
    ]
    rows = pa.concat_tables(counts).to_pandas()
    return pd.concat([rows.assign(count=rows["count"] * 50), profile.counts("games", games).to_pandas()])


def rates_with(card, factor):
    rates = RATES.copy()
    rates[card] *= factor
    return rates


def significant_shifts(reference, current):
    shifts = shift.measure(reference, current, lambda zone, variant: f"{variant} mana")
    return shifts[(shifts.evidence > 0) & (shifts.kind != "unseen")]


def test_samples_of_the_same_games_show_no_evidence_of_shift():
    sizes = [(50, 50), (50, 20_000), (500, 500), (20_000, 30), (10_000, 10_000)] * 6
    false_alarms = 0
    for seed, (reference_games, current_games) in enumerate(sizes):
        if len(significant_shifts(sample(reference_games, seed), sample(current_games, 100 + seed))):
            false_alarms += 1
    assert false_alarms <= 1


def test_a_card_made_twice_as_common_is_named():
    shifts = significant_shifts(sample(3000, 1), sample(3000, 2, rates_with(card=30, factor=2)))
    rates = shifts[shifts.kind == "rate"]
    assert rates.item.tolist() == ["card 30"]
    assert rates.effect.iloc[0] == pytest.approx(1, abs=0.2)


def test_a_changed_cost_a_vanished_card_and_a_drifted_feature_are_named():
    current = sample(1000, 2, rates_with(card=50, factor=0), cost=2, mean=2)
    shifts = significant_shifts(sample(1000, 1), current).set_index("kind")
    assert shifts.item[["changed", "vanished", "feature"]].tolist() == ["card 40", "card 50", "health"]
    assert shifts.detail["changed"] == "1 mana to 2 mana"


def test_a_reference_names_its_model_and_a_dataset_names_none():
    model_id = "20240131T120000000-2a79"
    assert profile.reference_name(model_id) == "model 20240131T120000000-2a79"
    assert profile.model_id_of(profile.reference_name(model_id)) == model_id
    assert profile.model_id_of("model games") is None
