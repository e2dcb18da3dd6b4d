import numpy as np
import pandas as pd
import pytest
from records import feature_table
from scipy import special
from sklearn import metrics

from matchlake.demo import card_games
from matchlake.hearthstone.features.cards import Cards
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.extraction import NUMERIC
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.training import calibration, card_network_keras, learners, paper, stack, tuning
from matchlake.hearthstone.training.plans import Settings
from matchlake.hearthstone.validation import metrics as measures
from matchlake.hearthstone.validation import splits


@pytest.fixture(scope="module")
def games():
    found = feature_table(list(card_games.snapshots(15, seed=1)))
    cards = Cards.unpack(found.to_batches()[0])
    space = FeatureEncoder(NUMERIC, list(card_games.HEROES), cards.names[:-3], [], [])
    return space, space.states(found.to_batches()[0]), found["decision"].to_numpy()


def fit_networks(games, won):
    space, states, _ = games
    return card_network_keras.train(
        space, states, won, np.arange(len(won)) % 2, 2, card_network_keras.Settings(steps=20), 0
    )


def test_numpy_serves_the_network_as_keras_does_and_no_network_learns_from_its_own_fold(games):
    space, states, won = games
    weights, model = fit_networks(games, won)
    served = card_network.logits(weights, space, states)
    inputs = card_network_keras.inputs_of(weights, space, states, len(states.cards.owner) + 5)
    assert served == pytest.approx(model(inputs).numpy(), abs=1e-4)
    assert card_network.logits(card_network.one_of(weights, 1), space, states)[:, 0] == pytest.approx(
        served[:, 1], abs=1e-5
    )

    flipped, _ = fit_networks(games, np.where(np.arange(len(won)) % 2 == 0, 1 - won, won))
    change = np.abs(card_network.logits(flipped, space, states) - served).max(axis=0)
    assert change[0] < 1e-4
    assert change[1] > 0.1


@pytest.mark.parametrize(
    ("engine", "parameters"),
    [
        ("lightgbm", {"num_iterations": 30}),
        ("xgboost", {"n_estimators": 10}),
        ("forest", {"n_estimators": 20, "min_samples_leaf": 5}),
        ("linear", {"l1": 0.1, "C": 1}),
    ],
)
def test_each_learner_is_served_from_its_stored_form(engine, parameters):
    random = np.random.default_rng(0)
    matrix = random.normal(3, 2, (2000, 4)).astype(np.float32)
    won = (matrix[:, 2] + random.logistic(size=2000) > 3).astype(int)
    fit = learners.LEARNERS[engine](matrix[:1500], won[:1500], parameters, 0)
    logits = Member("m", engine, "", 0, [fit.weights]).matrix_logits(matrix[1500:])
    assert metrics.log_loss(won[1500:], special.expit(logits)) < 0.55
    assert fit.importance.argmax() == 2


def predictions(groups, rows_each):
    random = np.random.default_rng(0)
    logit = random.normal(0, 1.5, groups)
    won = logit + random.logistic(size=groups) > 0
    return pd.DataFrame({"probability": special.expit(logit), "decision": won * 1, "group": range(groups)}).loc[
        np.arange(groups).repeat(rows_each)
    ]


def figures(frame):
    return measures.metrics(measures.binned(frame, ["all"])).set_index("metric")


def test_binned_figures_match_scikit_learn():
    frame = predictions(3000, 1)
    found = figures(frame).value
    assert found.auc == pytest.approx(metrics.roc_auc_score(frame.decision, frame.probability), abs=1e-5)
    assert found.log_loss == pytest.approx(metrics.log_loss(frame.decision, frame.probability))
    assert found.accuracy == pytest.approx(metrics.accuracy_score(frame.decision, frame.probability > 0.5))


def test_more_rows_of_the_same_games_do_not_narrow_the_interval():
    once, repeated, more = (figures(predictions(*size)).loc["auc"] for size in ((200, 1), (200, 40), (8000, 1)))
    assert (repeated.low, repeated.high, repeated.groups) == pytest.approx((once.low, once.high, 200))
    assert more.high - more.low < (once.high - once.low) / 4


def test_under_ten_groups_there_is_no_interval():
    assert figures(predictions(9, 50)).low.isna().all()


def test_the_blend_undoes_overconfidence_and_ignores_noise():
    frame = predictions(100_000, 1)
    logits = np.column_stack(
        [2 * special.logit(frame.probability) + 1, np.random.default_rng(1).normal(size=len(frame))]
    )
    weights, bias = calibration.blend(logits, frame.decision.to_numpy())
    assert [*weights, bias] == pytest.approx([0.5, 0, -0.4], abs=0.06)


@pytest.mark.parametrize("shares", [splits.FOLDS, splits.A_B_C])
def test_groups_are_dealt_to_every_part_near_its_share(shares):
    for seed in range(20):
        sizes = {str(name): int(size) for name, size in enumerate(np.random.default_rng(seed).integers(50, 150, 45))}
        parts = splits.deal(sizes, shares, seed)
        filled = np.bincount([parts[name] for name in sizes], list(sizes.values())) / sum(sizes.values())
        assert filled == pytest.approx(shares, abs=0.11)
        assert filled.all()


def test_pruning_drops_constant_correlated_and_dependent_columns():
    a, b, c, noise = np.random.default_rng(0).integers(0, 20, (4, 500)).astype(np.float32)
    view = paper.pruned_and_scaled(matrix := np.column_stack([0 * a, a, a + noise / 50, b, a + b, c]))
    assert len(view.columns) == 3
    assert 5 in view.columns
    assert not {0, 2} & set(view.columns)
    assert view(matrix).std(axis=0) == pytest.approx(1, abs=1e-4)


def test_the_gaussian_process_closes_in_on_an_optimum():
    trials = tuning.search(
        {"rate": (0.001, 1.0), "leaves": (2, 2000)},
        lambda p: -(np.log(p["rate"] / 0.05) ** 2) - np.log(p["leaves"] / 40) ** 2,
        16,
        0,
    )
    assert max(trial.value for trial in trials) > -0.1


def test_a_folds_trees_are_as_bold_as_the_final_ones_that_inherit_its_calibration():
    random = np.random.default_rng(0)
    # As in a game, the features are noisy views of one lead.
    lead = random.normal(size=205_000)
    matrix = (lead[:, None] + random.normal(size=(len(lead), 12))).astype(np.float32)
    won = (2 * lead + random.logistic(size=len(lead)) > 0).astype(int)

    def spread(rows, final_rows):
        plan = stack._boosting(rows, final_rows, Settings("fast"))
        fit = learners.lightgbm(matrix[:rows], won[:rows], plan.parameters, 0)
        return plan.member([fit]).matrix_logits(matrix[-5000:]).std()

    final = spread(200_000, 200_000)
    assert spread(30_000, 200_000) / final == pytest.approx(1, abs=0.03)
