import numpy as np
import pandas as pd
import pytest
from records import feature_table, write
from scipy import special
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from matchlake.demo import card_games
from matchlake.hearthstone.features.cards import Cards
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.extraction import NUMERIC
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.training import (
    blending,
    budget,
    card_network_keras,
    learners,
    logistic,
    paper,
    recipes,
    stack,
    tuning,
)
from matchlake.hearthstone.training.settings import row_limit
from matchlake.hearthstone.validation import binning, metrics, splits
from matchlake.lake.errors import UsageError
from matchlake.lake.models.registry import pack, unpack
from matchlake.lake.plugins import Plugins


@pytest.fixture(scope="module")
def games():
    (features,) = feature_table(list(card_games.snapshots(15, seed=1))).to_batches()
    all_but_three_cards = Cards.from_features(features).names[:-3]
    encoder = FeatureEncoder(NUMERIC, list(card_games.HEROES), all_but_three_cards, attributes=[], card_columns=[])
    return encoder, encoder.encode(features), features["decision"].to_numpy()


def test_numpy_serves_the_network_as_keras_does_and_no_network_learns_from_its_own_fold(games):
    encoder, snapshots, labels = games
    is_held_out = np.arange(len(labels))[:, None] % 2 == [0, 1]
    targets = np.column_stack([labels, labels])
    hyperparameters = card_network.Hyperparameters(steps=20)
    start = card_network_keras.initial_weights(encoder, snapshots, hyperparameters, seeds=[0, 1])
    weights = card_network_keras.train(start, encoder, snapshots, targets, is_held_out, hyperparameters, seed=0)
    served = card_network.logits(weights, encoder, snapshots)
    context = card_network.context_features(weights, encoder, snapshots)
    inputs = card_network_keras.network_inputs(context, snapshots.cards, len(snapshots.cards.stats) + 5)
    assert served == pytest.approx(card_network_keras.CardNetworks(weights)(inputs).numpy(), abs=1e-4)
    second_alone = card_network.logits(card_network.select_networks(weights, 1), encoder, snapshots)
    assert second_alone[:, 0] == pytest.approx(served[:, 1], abs=1e-5)

    first_fold_flipped = np.where(is_held_out[:, :1], 1 - targets, targets)
    retrained = card_network_keras.train(start, encoder, snapshots, first_fold_flipped, is_held_out, hyperparameters, 0)
    change = np.abs(card_network.logits(retrained, encoder, snapshots) - served).max(axis=0)
    assert change[0] < 1e-4
    assert change[1] > 0.1

    # So the model does not depend on how many slots share the folds.
    alone = card_network_keras.initial_weights(encoder, snapshots, hyperparameters, seeds=[1])
    alone = card_network_keras.train(alone, encoder, snapshots, targets[:, 1:], is_held_out[:, 1:], hyperparameters, 0)
    joined = card_network.join_networks([card_network.select_networks(weights, 0), alone])
    assert card_network.logits(joined, encoder, snapshots) == pytest.approx(served, abs=1e-3)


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
    labels = (matrix[:, 2] + random.logistic(size=2000) > 3).astype(int)
    fit = learners.LEARNERS[engine].fit(matrix[:1500], labels[:1500], parameters, 0)
    logits = Member("m", engine, "", 0, [fit.weights]).matrix_logits(matrix[1500:])
    assert log_loss(labels[1500:], special.expit(logits)) < 0.55
    assert fit.importance.argmax() == 2


def predictions(groups, rows_each):
    random = np.random.default_rng(0)
    logit = random.normal(0, 1.5, groups)
    labels = logit + random.logistic(size=groups) > 0
    one_row_each = pd.DataFrame(
        {"probability": special.expit(logit), "decision": labels.astype(int), "group": range(groups)}
    )
    return one_row_each.loc[np.arange(groups).repeat(rows_each)]


def metrics_of(frame):
    return metrics.compute(binning.bin_predictions(frame, ["all"])).set_index("metric")


def test_binned_metrics_match_scikit_learn():
    frame = predictions(3000, 1)
    values = metrics_of(frame).value
    assert values.auc == pytest.approx(roc_auc_score(frame.decision, frame.probability), abs=1e-5)
    assert values.log_loss == pytest.approx(log_loss(frame.decision, frame.probability))
    assert values.accuracy == pytest.approx(accuracy_score(frame.decision, frame.probability > 0.5))


def test_calibration_gives_the_share_won_in_each_tenth():
    frame = pd.DataFrame({"probability": [0.12, 0.18, 0.15, 0.15, 0.95], "decision": [0, 1, 0, 0, 1], "group": 0})
    table = metrics.calibration(binning.bin_predictions(frame, ["all"]))
    assert table.to_numpy().ravel() == pytest.approx([0.1, 4, 0.15, 0.25, 0.9, 1, 0.95, 1])


def test_more_rows_of_the_same_games_do_not_narrow_the_interval():
    once = metrics_of(predictions(200, 1)).loc["auc"]
    repeated = metrics_of(predictions(200, 40)).loc["auc"]
    more = metrics_of(predictions(8000, 1)).loc["auc"]
    assert (repeated.low, repeated.high, repeated.groups) == pytest.approx((once.low, once.high, 200))
    assert more.high - more.low < (once.high - once.low) / 4


def test_under_ten_groups_there_is_no_interval():
    assert metrics_of(predictions(9, 50)).low.isna().all()


def test_the_blend_undoes_overconfidence_and_ignores_noise():
    frame = predictions(100_000, 1)
    logits = np.column_stack(
        [2 * special.logit(frame.probability) + 1, np.random.default_rng(1).normal(size=len(frame))]
    )
    weights, bias = blending.fit_blend(logits, frame.decision.to_numpy())
    assert [*weights, bias] == pytest.approx([0.5, 0, -0.4], abs=0.06)


@pytest.mark.parametrize("shares", [splits.FOLD_SHARES, splits.PAPER_SHARES])
def test_groups_fill_every_part_near_its_share(shares):
    for seed in range(20):
        sizes = {str(name): int(size) for name, size in enumerate(np.random.default_rng(seed).integers(50, 150, 45))}
        parts = splits.balance_groups(sizes, shares, seed)
        filled = np.bincount([parts[name] for name in sizes], list(sizes.values())) / sum(sizes.values())
        assert filled == pytest.approx(shares, abs=0.11)
        assert filled.all()


def test_pruning_drops_constant_correlated_and_dependent_columns():
    a, b, c, noise = np.random.default_rng(0).integers(0, 20, (4, 500)).astype(np.float32)
    matrix = np.column_stack([np.zeros_like(a), a, a + noise / 50, b, a + b, c])
    transform = paper.prune_and_scale(matrix)
    assert len(transform.columns) == 3
    assert 5 in transform.columns
    assert not {0, 2} & set(transform.columns)
    assert transform.apply(matrix).std(axis=0) == pytest.approx(1, abs=1e-4)


def test_the_gaussian_process_closes_in_on_an_optimum():
    def closeness(parameters):
        return -(np.log(parameters["rate"] / 0.05) ** 2) - np.log(parameters["leaves"] / 40) ** 2

    trials = tuning.search({"rate": (0.001, 1.0), "leaves": (2, 2000)}, closeness, trials=16, seed=0)
    assert max(trial.value for trial in trials) > -0.1


def test_the_mean_of_regressions_weights_gives_the_mean_of_their_logits(games):
    encoder, snapshots, labels = games
    matrix, parameters = encoder.matrix(snapshots), logistic.parameters(encoder, 1)
    fits = [learners.fit_logistic(matrix[half::2], labels[half::2], parameters, 0).weights for half in (0, 1)]
    mean = pack(learners.mean_weights(list(map(unpack, fits))))
    together, as_one = (Member("m", "logistic", "", 0, weights).matrix_logits(matrix) for weights in (fits, [mean]))
    assert as_one == pytest.approx(together, abs=1e-3)


def test_trees_that_are_limited_in_number_take_longer_steps_but_never_wild_ones():
    rates = [stack.lightgbm_parameters(10**power, {"max_trees": 120})["learning_rate"] for power in range(3, 10)]
    assert rates == sorted(rates)
    assert (rates[0], rates[-1]) == (0.12, 0.3)


@pytest.mark.parametrize(
    ("recipe", "max_rows", "slots", "sample_rows", "member_rows"),
    [
        ("default", None, 1, 800_000, [100_000, 80_000, 800_000]),
        ("default", None, 2, 800_000, [100_000, 80_000, 800_000]),
        ("default", None, 16, 6_400_000, [800_000, 640_000, 6_400_000]),
        ("default", 2_000_000, 16, 2_000_000, [2_000_000] * 3),
        ("fast", 5000, 2, 5000, [5000]),
        ("paper", None, 4, 2_000_000, [None] * 6),
        ("paper", 5000, 4, 5000, [None] * 6),
    ],
)
def test_the_rows_grow_with_the_slots_unless_they_are_given(recipe, max_rows, slots, sample_rows, member_rows):
    sized = budget.sized(recipes.load(recipe, Plugins()), max_rows, slots)
    assert (sized.sample_rows, [member.rows for member in sized.members.values()]) == (sample_rows, member_rows)


def test_a_member_that_one_task_fits_keeps_its_rows(tmp_path):
    recipe = recipes.load(write(tmp_path / "r.toml", ['extends = "fast"', "members.forest.rows = 5000"]), Plugins())
    for max_rows in (None, 10**7):
        assert budget.sized(recipe, max_rows, slots=64).members["forest"].rows == 5000


def test_max_rows_is_a_number_or_all():
    assert [row_limit(given) for given in (None, 200, "5000", "all", "ALL")] == [None, 200, 5000, "all", "all"]
    for given in ("199", "-1", "1e6", "many", ""):
        with pytest.raises(UsageError, match="at least 200, or `all`"):
            row_limit(given)
