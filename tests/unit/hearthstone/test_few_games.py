"""The parts of training that matter most where games are few."""

import numpy as np
import pandas as pd
import pytest
from records import as_stored, held, snapshot, spell
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.extraction import NUMERIC
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.transforms import arcsinh_scale, lateness
from matchlake.hearthstone.model.win_model import member_logits
from matchlake.hearthstone.training import blending, focus, logistic, secret_bonus
from matchlake.hearthstone.training.bootstrapping import LAMBDA, lambda_returns
from matchlake.lake.models.registry import pack


def test_a_target_is_mostly_the_later_targets_and_a_little_the_next_value():
    rows = pd.DataFrame({"recording": [1, 1, 1, 2, 2], "step": [2, 0, 1, -1, -1], "decision": [1, 1, 1, 0, 0]})
    values = np.array([[0.8], [0.1], [0.5], [0.9], [0.9]])
    second = 0.1 * 0.8 + 0.9
    assert lambda_returns(values, rows)[:, 0] == pytest.approx([1, 0.1 * 0.5 + 0.9 * second, second, 0, 0])


@pytest.mark.parametrize("seed", range(10))
def test_targets_are_those_of_walking_back_through_each_game_whatever_rows_are_missing(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame([(game, step, game % 2) for game in range(8) for step in range(random.integers(1, 12))])
    rows = rows.set_axis(["recording", "step", "decision"], axis=1).sample(frac=0.6, random_state=seed)
    rows = rows.assign(value=random.random(len(rows))).reset_index(drop=True)
    expected = {}
    for _, game in rows.groupby("recording"):
        later = None
        for row in game.sort_values("step", ascending=False).itertuples():
            share = later and LAMBDA ** (later.step - row.step)
            expected[row.Index] = (1 - share) * later.value + share * expected[later.Index] if later else row.decision
            later = row
    assert lambda_returns(rows[["value"]].to_numpy(), rows)[:, 0] == pytest.approx([expected[i] for i in rows.index])


def test_the_regression_is_scikit_learns_on_rows_that_are_split_into_a_win_and_a_loss():
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.integers(1, 20, 3000), random.normal(2, 5, (3000, 3))]).astype(np.float32)
    targets = special.expit(0.1 * matrix[:, 1] * np.log(matrix[:, 0]) - 0.1 * matrix[:, 2] + random.normal(size=3000))
    weights, _ = logistic.fit(matrix, targets, {"key_columns": [1], "turn_column": 0, "penalties": np.full(5, 50.0)})

    inputs = arcsinh_scale(matrix)
    inputs = (inputs - inputs.mean(axis=0)) / (inputs.std(axis=0) + 0.05)
    inputs = np.column_stack([inputs, inputs[:, 1] * lateness(matrix[:, 0])])
    expected = LogisticRegression(C=1 / 50, tol=1e-7).fit(
        np.vstack([inputs, inputs]), np.repeat([1, 0], 3000), np.append(targets, 1 - targets)
    )
    served = Member("m", "logistic", "", 0, [weights]).matrix_logits(matrix)
    assert served == pytest.approx(expected.decision_function(inputs), abs=2e-3)


def games(seed, count):
    """Thirty rows of each game, with its true logit."""
    random = np.random.default_rng(seed)
    truth = random.normal(0, 1.5, count)
    won = (truth + random.logistic(size=count) > 0).astype(int)
    frame = pd.DataFrame({"truth": truth, "decision": won, "group": range(count), "part": np.arange(count) % 5})
    return frame.loc[frame.index.repeat(30)], lambda spread: random.normal(0, spread, count).repeat(30)


@pytest.mark.parametrize("seed", range(8))
def test_the_stack_does_not_lose_to_a_member_that_is_far_the_best(seed):
    rows, noise = games(seed, 100)
    labels, parts = rows.decision.to_numpy(), rows.part.to_numpy()
    logits = np.column_stack([rows.truth + noise(spread) for spread in (3, 0, 3)])

    def figures(columns):
        blended = blending.out_of_fold(logits[:, columns], labels, parts)
        return log_loss(labels, special.expit(blended)), -roc_auc_score(labels, blended)

    chosen, _ = blending.choose_members(logits, labels, parts)
    assert 1 in chosen
    assert (figures(chosen) <= np.min([figures([column]) for column in range(3)], axis=0)).all()


def test_members_that_err_apart_are_all_blended():
    rows, noise = games(0, 2000)
    logits = np.column_stack([rows.truth + noise(1.5) for _ in range(3)])
    assert blending.choose_members(logits, rows.decision.to_numpy(), rows.part.to_numpy())[0] == [0, 1, 2]


def test_other_rows_are_taken_where_they_help_and_not_where_they_make_no_difference():
    rows, noise = games(0, 600)
    alone = rows.truth + noise(2)
    rows[0], rows[1], rows[2] = alone, rows.truth + noise(0.3), rows.truth + noise(5)
    assert focus.best_trial(rows, 3) == 1
    rows[1] = alone
    assert focus.best_trial(rows, 3) == 0


@pytest.mark.parametrize(("per_secret", "bonus"), [(0, 0.2 + 3 * 0.1 + secret_bonus.MARGIN), (1, 0)])
def test_a_member_gets_for_a_secret_what_it_would_lose_by_playing_one(per_secret, bonus):
    encoder = FeatureEncoder(NUMERIC, [], [], [], [])
    worth = {"player_hand_count": 0.2, "player_crystals_current": 0.1, "player_secret_count": per_secret}
    coefficients = np.array([worth.get(name, 0) for name in encoder.matrix_columns], np.float32)
    weights = pack({"coefficients": coefficients, "intercept": np.array(0.0), "curved": np.array(False)})
    states = as_stored([snapshot(hand=[held(), spell()], mana=mana) for mana in (3, 7)]).to_pylist()
    plays = secret_bonus.SecretPlays.imagine(encoder, states)
    member = plays.with_bonus(Member("m", "linear", "", 0, [weights]))
    assert member.secret_bonus == pytest.approx(bonus, abs=1e-6)
    before, after = (member_logits([member], encoder, each) for each in (plays.before, plays.after))
    assert (after > before).all()
