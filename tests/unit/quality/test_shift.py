import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from matchlake.quality import profile, shift

NAMES = [f"card {number}" for number in range(60)]
RATES = np.linspace(0.01, 0.3, len(NAMES))


def sample(games, seed, rates=RATES, cost=1, mean=0):
    """The worst case for a test: each game's 50 rows are all the same."""
    random = np.random.default_rng(seed)
    owner, item = np.nonzero(random.random((games, len(rates))) < rates)
    counted = list(profile.item_counts(owner, 0 * item, item, np.where(item == 40, cost, 1), ["hand"], NAMES, None))
    values, sizes = np.unique(np.rint(random.normal(mean, 3, games)).astype(int), return_counts=True)
    counted += [
        profile.counts("rows", games),
        profile.counts("histogram", sizes, item="health", variant=values),
        profile.counts("sum", values @ sizes, item="health"),
    ]
    rows = pa.concat_tables(counted).to_pandas()
    return pd.concat([rows.assign(count=rows["count"] * 50), profile.counts("games", games).to_pandas()])


def findings(reference, current):
    found = shift.measure(reference, current, lambda zone, variant: f"{variant} mana")
    return found[(found.evidence > 0) & (found.kind != "unseen")]


def test_samples_of_the_same_games_show_no_evidence_of_shift():
    sizes = [(50, 50), (50, 20_000), (500, 500), (20_000, 30), (10_000, 10_000)] * 6
    alarms = [
        len(findings(sample(first, seed), sample(second, 100 + seed))) > 0 for seed, (first, second) in enumerate(sizes)
    ]
    assert sum(alarms) <= 1


def test_a_card_made_twice_as_common_is_named():
    found = findings(sample(3000, 1), sample(3000, 2, RATES * np.where(np.arange(60) == 30, 2, 1))).query(
        "kind == 'rate'"
    )
    assert found.item.tolist() == ["card 30"]
    assert found.effect.iloc[0] == pytest.approx(1, abs=0.2)


def test_a_changed_cost_a_vanished_card_and_a_drifted_feature_are_named():
    found = findings(sample(1000, 1), sample(1000, 2, RATES * (np.arange(60) != 50), cost=2, mean=2)).set_index("kind")
    assert found.item[["changed", "vanished", "feature"]].tolist() == ["card 40", "card 50", "health"]
    assert found.detail["changed"] == "1 mana to 2 mana"
