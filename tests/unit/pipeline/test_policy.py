from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from matchlake.game import Retrain
from matchlake.lake.models.registry import StoredModel
from matchlake.pipeline import policy
from matchlake.pipeline.quarantine_rise import QuarantineShare, Totals


def alert(kind, days_ago=1, severity="critical"):
    return {"kind": kind, "severity": severity, "opened_at": datetime.now(UTC) - timedelta(days=days_ago)}


@pytest.mark.parametrize(
    ("settings", "labelled", "alerts", "reason"),
    [
        ({"new_labelled": 50}, 149, [alert("shift")], None),
        ({"new_labelled": 50}, 150, [], "there are 50 new labelled rows"),
        ({"new_labelled": 50}, 60, [], "there are 60 new labelled rows"),
        ({"on_shift": True}, 101, [alert("shift")], "the data has shifted"),
        ({"on_shift": True}, 101, [alert("shift", severity="warning"), alert("performance_drop")], None),
        ({"on_shift": True}, 101, [alert("shift", days_ago=6)], None),
        ({"on_shift": True}, 111, [alert("shift", days_ago=6)], "the data has shifted"),
        ({"on_shift": True, "max_wait_days": 4}, 101, [alert("shift", days_ago=6)], "the data has shifted"),
        ({"on_performance_drop": True}, 101, [alert("performance_drop")], "the model's performance has dropped"),
        ({"on_shift": True, "max_age_days": 1}, 100, [alert("shift")], None),
        ({"max_age_days": 4}, 101, [], "the model is over 4 days old"),
        ({"max_age_days": 6}, 101, [], None),
    ],
)
def test_when_to_retrain_a_model_of_five_days_and_100_rows(settings, labelled, alerts, reason):
    created_at = (datetime.now(UTC) - timedelta(days=5)).isoformat()
    model = StoredModel("m", "dota", None, {"created_at": created_at, "datasets": ["d"], "labelled_rows": 100})
    assert policy.reason_to_train(Retrain(**settings), model, ["d"], labelled, alerts) == reason


@pytest.mark.parametrize(
    ("increments", "rises"),
    [
        ([(950, 50), (940, 60), (800, 200), (10, 0), (990, 0)], [False, False, True, True, False]),
        ([(1000, 0), (30, 4), (30, 4), (30, 4)], [False, False, False, True]),
        ([(1000, 0), (100, 50), (50, -50)], [False, True, False]),
        ([(1000, 0), (100_000, 20)], [False, False]),
    ],
    ids=["over the usual share", "adds up", "mended", "slight"],
)
def test_a_rise_in_quarantine(increments, rises):
    share, totals, found = QuarantineShare(), Totals(), []
    for stored, rejected in increments:
        totals = Totals(totals.stored + stored, totals.rejected + rejected)
        share.update(totals, window_records=1000)
        found.append(bool(share.rise))
    assert found == rises


@pytest.mark.parametrize(
    ("shares", "changes"),
    [((0, 0.1, 0.1), 1), ((0.02, 0.08, 0.08), 1), ((0.02, 0.08, 0.02), 2), ((0.02,) * 3, 0), ((0.005,) * 3, 0)],
)
def test_a_lasting_share_of_quarantine_in_small_increments_opens_one_alert_or_none(shares, changes):
    def changes_in_history(seed):
        rng, share, totals, found = np.random.default_rng(seed), QuarantineShare(), Totals(), [False]
        for rejected in rng.binomial(10, np.repeat(shares, 300)).tolist():
            totals += Totals(10 - rejected, rejected)
            share.update(totals, window_records=200)
            found.append(bool(share.rise))
        return sum(old != new for old, new in pairwise(found))

    assert [changes_in_history(seed) for seed in range(50)].count(changes) >= 46


@pytest.mark.parametrize(
    ("days", "games", "is_out"), [(6, 9999, False), (1, 10_000, True), (8, 50, True), (8, 49, False), (71, 0, True)]
)
def test_a_contest_with_too_few_games_waits_longer_but_not_for_ever(days, games, is_out):
    model = StoredModel("m", "dota", None, {"created_at": (datetime.now(UTC) - timedelta(days=days)).isoformat()})
    assert policy.is_out_of_time(Retrain(), model, games) == is_out
