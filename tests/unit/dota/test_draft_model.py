from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matches import ROSTER, as_drafts, picks_of

from matchlake.demo import drafts
from matchlake.dota.analysis.advice import Adviser
from matchlake.dota.analysis.draft_requests import Request, parse_draft
from matchlake.dota.analysis.recency import AsOf
from matchlake.dota.model import draft_network, meta, pairs, precedents, walk
from matchlake.dota.model.draft_model import ARCHITECTURES, DraftModel
from matchlake.dota.model.drafts import DIRE, RADIANT, Drafts
from matchlake.dota.model.history import History
from matchlake.dota.model.questions import ALLY, completions, next_choices
from matchlake.dota.tables import COUNTERS, SYNERGIES
from matchlake.dota.training import cbow_keras, metrics, walking, win_rates
from matchlake.dota.training.baseline import Baseline
from matchlake.dota.training.draft_network_keras import DraftNetworkTrainer
from matchlake.dota.training.recipes import RECIPES
from matchlake.lake.errors import UsageError

MATCHES = [*drafts.matches(300, seed=1, patch=1), *drafts.matches(300, seed=2, first_id=301)]
DRAFTS = as_drafts(MATCHES)
HEROES = np.arange(1, 49)


@pytest.fixture(scope="module")
def trainer():
    return DraftNetworkTrainer(DRAFTS[:500], HEROES, seed=0)


@pytest.fixture(scope="module")
def model(trainer):
    trainer.fit(450)
    return DraftModel(ARCHITECTURES["default"], HEROES, trainer.refit(50), DRAFTS[:500])


def adviser_of(model, later=None):
    history = model.history(later or Drafts.empty())
    return Adviser(model, ROSTER, history, AsOf.of_drafts(history.drafts))


def test_every_recipe_that_can_be_trained_can_be_served():
    assert set(RECIPES) == set(ARCHITECTURES)


def test_numpy_serves_the_network_as_keras_does(model, trainer):
    questions = next_choices(DRAFTS[500:510])
    inputs = draft_network.inputs_of(questions, HEROES) | trainer.history.inputs(questions, np.full(10, 490))
    assert draft_network.forward(model.weights, inputs) == pytest.approx(trainer.model(inputs).numpy(), abs=1e-4)


def test_the_model_beats_counting_and_gains_from_team_habits(model):
    members = walking.members(model, Baseline.of(DRAFTS[:500], HEROES), DRAFTS, np.arange(500, 600))
    measured = pd.DataFrame(metrics.of_rankings(members))
    mrr = measured[measured.metric == "mrr"].groupby("member").value.mean()
    assert mrr["model"] > mrr["model_without_teams"] > mrr["pick_rate_baseline"]


@pytest.mark.parametrize("walk_forward", [walk.fresh, lambda *given: walking.with_updates(*given, every=20, seed=0)])
def test_no_later_match_leaks_into_a_prediction(model, walk_forward):
    """From match 530 on, all is changed: the patch, the heroes that exist, the teams and the results."""
    other_future = as_drafts(MATCHES[:530] + list(drafts.matches(10, seed=9, patch=3, hero_count=52, first_id=531)))

    def logits(all_drafts):
        batches = walk_forward(model, all_drafts, np.arange(500, 540))
        scores = [(batch.heroes, batch.scores(next_choices(batch.drafts))[:, :20]) for batch in batches]
        # With a column for every id, so that a hero that is known too early shows.
        widened = [
            np.pad(values, [(0, 0), (0, 0), (0, 52 - len(heroes))], constant_values=-np.inf)
            for heroes, values in scores
        ]
        return np.concatenate(widened)

    original, changed = logits(DRAFTS[:540]), logits(other_future)
    assert changed[:30] == pytest.approx(original[:30], abs=1e-4)
    # An opening ban depends on the history and the teams alone, and the change has reached it here.
    assert np.isfinite(changed[-1, 0, 48:]).any()


def test_a_draft_is_not_shown_the_matches_that_were_still_being_played(model):
    def opening_bans(changed_match):
        matches = [
            *MATCHES[:changed_match],
            MATCHES[0] | {"match_id": changed_match + 1},
            *MATCHES[changed_match + 1 :],
        ]
        (batch,) = walk.fresh(model, as_drafts(matches), np.array([520]))
        return batch.scores(next_choices(batch.drafts))[0, 0]

    assert opening_bans(515) == pytest.approx(opening_bans(519))
    assert opening_bans(515) != pytest.approx(opening_bans(514))


def test_completing_a_team_cannot_tell_the_enemys_picks_from_bans_or_the_order(model):
    steps = MATCHES[550]["picks_bans"]
    ban, pick = (next(s for s in steps if s["team"] == DIRE and s["is_pick"] == kind) for kind in (False, True))
    swapped = {ban["hero_id"]: pick["hero_id"], pick["hero_id"]: ban["hero_id"]}
    other = MATCHES[550] | {"picks_bans": [s | {"hero_id": swapped.get(s["hero_id"], s["hero_id"])} for s in steps]}
    questions = completions(as_drafts([MATCHES[550], other]))
    first, second = model.logits(questions, model.history(Drafts.empty()))[:, questions.side[0] == RADIANT]
    assert first == pytest.approx(second, abs=1e-4)


def test_rates_decay_by_the_match_however_the_checkpoints_lie():
    weights = 0.5 ** (np.arange(600)[::-1] / 300)
    picks = sum(
        weight for weight, match in zip(weights, MATCHES, strict=True) if 7 in picks_of(match, 0) + picks_of(match, 1)
    )
    for times in ([600], [0, 3, 590, 600]):
        _, base_rates = meta.checkpoints(DRAFTS, HEROES, np.array(times))
        assert base_rates[-1, meta.PICKS, 6] == pytest.approx((picks + 0.3) / (weights.sum() + 5) / 2 + 0.004, rel=1e-4)


def test_pairs_count_what_a_loop_counts():
    """The channel of a hero that the other side bans after one was picked, at the half-life of 300."""
    observed = np.zeros((48, 48))
    for age, match in enumerate(MATCHES[::-1]):
        for number, first in enumerate(steps := match["picks_bans"]):
            for second in steps[number + 1 :]:
                if first["is_pick"] and not second["is_pick"] and first["team"] != second["team"]:
                    observed[first["hero_id"] - 1, second["hero_id"] - 1] += 0.5 ** (age / 300)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    features = pairs.checkpoints(DRAFTS, HEROES, np.array([100, 600]))[-1, pairs.PICKED, :-1, 5]
    assert features == pytest.approx(np.log((observed + 4) / (expected + 4)), abs=2e-3)


@pytest.mark.parametrize("changes_sides", [False, True])
def test_the_precedent_of_a_repeated_draft_shows_the_rest_of_it(changes_sides):
    again = DRAFTS[480:481]
    again = replace(again, side=np.where(again.is_step, again.side ^ changes_sides, again.side))
    questions = next_choices(again)
    inputs = History.after(DRAFTS[:500], HEROES).inputs(questions, np.array([500]))
    own_picks = inputs["precedents"][0, 15, 0]
    assert inputs["precedents"].shape[2] == precedents.ROLES
    assert set(HEROES[np.argsort(-own_picks)[:5]]) == set(again.hero[again.picks(questions.side[0, 15])])


def test_a_new_hero_is_suggested_once_the_lake_has_drafts_with_it(model):
    def with_new_hero(match):
        first, *others = match["picks_bans"]
        return match | {"picks_bans": [first | {"hero_id": 52}, *others]}

    opening_ban = Request(picks_bans=[], team=RADIANT, is_pick=False)
    assert 52 not in [hero["hero_id"] for hero in adviser_of(model).suggest(opening_ban, 100)]
    later = as_drafts(map(with_new_hero, MATCHES[500:]))
    assert adviser_of(model, later).suggest(opening_ban, 1)[0]["hero_id"] == 52


def test_a_question_never_shows_its_target_or_a_later_step():
    questions = next_choices(DRAFTS[295:305])
    assert not np.triu(questions.relations.any(axis=2)).any()
    questions = completions(DRAFTS[295:305])
    assert (questions.relations[:, :, ALLY].sum(axis=2) == 4).all()
    assert not np.take_along_axis(questions.taken(HEROES), questions.target[..., None] - 1, axis=2).any()


def test_negatives_are_distinct_follow_frequency_and_are_never_in_the_draft():
    pick_counts = np.where(HEROES == 48, 1000.0, 1.0)
    indices = cbow_keras.examples(DRAFTS[:50], HEROES, pick_counts, np.random.default_rng(0))
    for match, examples in zip(MATCHES[:50], HEROES[indices].reshape(50, 10, 10), strict=True):
        taken = {step["hero_id"] for step in match["picks_bans"]}
        targets, negatives = examples[:, 4], examples[:, 5:]
        assert set(targets[:5]) == set(picks_of(match, RADIANT))
        assert all(len(set(example)) == 10 for example in examples)
        assert taken.isdisjoint(negatives.ravel())
        assert 48 in taken or (negatives == 48).sum() >= 9


def test_ranks_skip_taken_heroes_and_count_a_new_hero_as_a_miss():
    def lowest_id_first(questions):
        return np.where(questions.taken(HEROES[:40]), -np.inf, -HEROES[:40])

    heroes = [step["hero_id"] for step in MATCHES[0]["picks_bans"]]
    expected = []
    for step, hero in enumerate(heroes):
        taken_ahead = [earlier for earlier in heroes[:step] if earlier < hero]
        expected.append(np.inf if hero > 40 else hero - len(taken_ahead))
    assert metrics.ranks(walk.Batch(DRAFTS[:1], HEROES[:40], lowest_id_first))["next_choice"][0].tolist() == expected


@pytest.mark.parametrize(("table", "are_allies"), [(SYNERGIES, True), (COUNTERS, False)])
def test_pair_tables_count_what_a_loop_counts(table, are_allies):
    pair = win_rates.of_drafts(DRAFTS, HEROES)[table].nlargest(1, "matches").iloc[0]
    wins = []
    for match in MATCHES:
        winner = RADIANT if match["radiant_win"] else DIRE
        for side in (RADIANT, DIRE):
            other_side = side if are_allies else 1 - side
            if pair.hero_id in picks_of(match, side) and pair.other_id in picks_of(match, other_side):
                wins.append(side == winner)
    assert (pair.matches, pair.win_rate) == pytest.approx((len(wins), np.mean(wins)))
    assert abs(pair.advantage) < abs(pair.win_rate - pair.expected_win_rate) / 2


def test_suggestions_leave_out_taken_heroes_and_sum_to_one(model):
    adviser = adviser_of(model)
    ranking = adviser.suggest(Request(allies=["ash bl", 2], enemies=["Moss Blade"], bans=["3"]), 100)
    assert {hero["hero_id"] for hero in ranking} == set(range(4, 49))
    assert sum(hero["probability"] for hero in ranking) == pytest.approx(1)
    assert adviser.new_heroes == {49}
    assert all("Support" in hero["roles"] for hero in adviser.suggest(Request(allies=[]), 5, "support"))


def test_a_draft_in_order_is_answered_as_in_evaluation(model):
    steps = MATCHES[550]["picks_bans"]
    kinds = {(RADIANT, True): "pick", (RADIANT, False): "ban", (DIRE, True): "enemy-pick", (DIRE, False): "enemy-ban"}
    text = ",".join(f"{kinds[step['team'], step['is_pick']]}:{step['hero_id']}" for step in steps[:9])
    request = Request(picks_bans=parse_draft(text), team=steps[9]["team"], is_pick=steps[9]["is_pick"])
    request.radiant_team_id, request.dire_team_id = DRAFTS.teams[550].tolist()
    logits = model.logits(next_choices(DRAFTS[550:551]), model.history(Drafts.empty()))[0, 9]
    expected = HEROES[np.argsort(-logits)[:5]]
    assert [hero["hero_id"] for hero in adviser_of(model).suggest(request, 5)] == expected.tolist()


@pytest.mark.parametrize(
    ("request_", "message"),
    [(Request(allies=[1], bans=[1]), "twice"), (Request(allies=[1, 2, 3, 4, 5]), "no room"), (Request(), "either")],
)
def test_an_impossible_question_is_refused(model, request_, message):
    with pytest.raises(UsageError, match=message):
        adviser_of(model).suggest(request_, 5)
