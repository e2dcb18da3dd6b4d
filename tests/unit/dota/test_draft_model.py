import numpy as np
import pyarrow as pa
import pytest

from matchlake.demo import drafts
from matchlake.dota.analysis.advice import Adviser
from matchlake.dota.analysis.draft_requests import Request, parse_draft
from matchlake.dota.analysis.scouting import TeamStats, scout
from matchlake.dota.heroes import Names, Roster
from matchlake.dota.model import draft_network
from matchlake.dota.model.draft_model import ARCHITECTURES, DraftModel
from matchlake.dota.model.drafts import DIRE, RADIANT
from matchlake.dota.model.history import History
from matchlake.dota.model.questions import ALLY, completions, next_choices
from matchlake.dota.selection import drafts_of
from matchlake.dota.tables import COUNTERS, SYNERGIES
from matchlake.dota.training import cbow_keras, metrics, results
from matchlake.dota.training.baseline import Baseline
from matchlake.dota.training.draft_network_keras import DraftNetworkTrainer
from matchlake.dota.training.recipes import RECIPES
from matchlake.lake.errors import UsageError

MATCHES = [*drafts.matches(300, seed=1, patch=1), *drafts.matches(300, seed=2, first_id=301)]
HEROES = np.arange(1, 49)
ROSTER = Roster(
    Names("hero", {hero["id"]: hero["localized_name"] for hero in drafts.heroes(52)}),
    {hero["id"]: hero["roles"] for hero in drafts.heroes(52)},
)


def as_drafts(matches):
    rows = [
        {
            "match_id": match["match_id"],
            "patch": match["patch"],
            "radiant_win": float(match["radiant_win"]),
            "radiant": match["radiant_team_id"],
            "dire": match["dire_team_id"],
            "steps": [step["hero_id"] * 4 + step["team"] * 2 + step["is_pick"] for step in match["picks_bans"]],
        }
        for match in matches
    ]
    return drafts_of(pa.Table.from_pylist(rows))


def picks_of(match, side):
    return [step["hero_id"] for step in match["picks_bans"] if step["is_pick"] and step["team"] == side]


DRAFTS = as_drafts(MATCHES)


@pytest.fixture(scope="module")
def trainer():
    return DraftNetworkTrainer(DRAFTS[:500], History.of(DRAFTS[:500], HEROES), seed=0)


@pytest.fixture(scope="module")
def model(trainer):
    trainer.fit(450)
    return DraftModel("default", trainer.refit(), trainer.history.latest(500))


def test_every_recipe_that_can_be_trained_can_be_served():
    assert set(RECIPES) == set(ARCHITECTURES)


def test_numpy_serves_the_network_as_keras_does(model, trainer):
    inputs = draft_network.inputs_of(next_choices(DRAFTS[500:510]), model.history, np.zeros(10, int))
    assert draft_network.forward(model.weights, inputs) == pytest.approx(trainer.model(inputs).numpy(), abs=1e-4)


def test_the_model_beats_counting_and_gains_from_team_habits(model):
    measured = metrics.measure(model, Baseline.of(DRAFTS[:500], HEROES), DRAFTS[500:], ROSTER)
    mrr = measured[measured.metric == "mrr"].groupby("member").value.mean()
    assert mrr["model"] > mrr["model_without_teams"] > mrr["pick_rate_baseline"]


def test_a_question_never_shows_its_target_or_a_later_step():
    questions = next_choices(DRAFTS[295:305])
    assert not np.triu(questions.relations.any(axis=2)).any()
    questions = completions(DRAFTS[295:305])
    assert (questions.relations[:, :, ALLY].sum(axis=2) == 4).all()
    assert not np.take_along_axis(questions.taken(HEROES), questions.target[..., None] - 1, axis=2).any()


def test_history_knows_nothing_of_the_match_or_of_later_ones():
    reversed_from_200 = as_drafts(MATCHES[:200] + MATCHES[200:][::-1])
    times = np.array([200, 260])
    original = History.of(DRAFTS, HEROES).features(times, DRAFTS.teams[times])
    changed = History.of(reversed_from_200, HEROES).features(times, DRAFTS.teams[times])
    assert original[0] == pytest.approx(changed[0])
    assert original[1] != pytest.approx(changed[1])


def test_the_stored_history_is_the_one_after_the_last_match():
    history = History.of(DRAFTS, HEROES)
    stored = History.from_arrays(history.latest(600).to_arrays())
    teams = DRAFTS.teams[:1]
    assert stored.features(np.array([0]), teams) == pytest.approx(history.features(np.array([600]), teams))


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
    assert metrics.ranks(lowest_id_first, HEROES[:40], DRAFTS[:1], "next_choice")[0].tolist() == expected


@pytest.mark.parametrize(("table", "are_allies"), [(SYNERGIES, True), (COUNTERS, False)])
def test_pair_tables_count_what_a_loop_counts(table, are_allies):
    pair = results.pairs(DRAFTS, HEROES)[table].nlargest(1, "matches").iloc[0]
    wins = []
    for match in MATCHES:
        winner = RADIANT if match["radiant_win"] else DIRE
        for side in (RADIANT, DIRE):
            other_side = side if are_allies else 1 - side
            if pair.hero_id in picks_of(match, side) and pair.other_id in picks_of(match, other_side):
                wins.append(side == winner)
    assert (pair.matches, pair.win_rate) == pytest.approx((len(wins), np.mean(wins)))
    assert abs(pair.advantage) < abs(pair.win_rate - pair.expected_win_rate) / 2


def test_scouting_counts_a_teams_opening_picks():
    openings = []
    for match in MATCHES:
        if match["radiant_team_id"] == 3:
            openings.append(picks_of(match, RADIANT)[0])
        if match["dire_team_id"] == 3:
            openings.append(picks_of(match, DIRE)[0])
    latest = openings[-100:]
    report = scout(TeamStats.of(DRAFTS, HEROES), 3, Names("team", {}), ROSTER.names, top=1)
    (commonest,) = report.details["opens_with"]
    assert commonest["matches"] == latest.count(commonest["hero_id"]) == max(map(latest.count, latest))


def test_suggestions_leave_out_taken_heroes_and_sum_to_one(model):
    adviser = Adviser(model, ROSTER)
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
    logits = model.logits(next_choices(DRAFTS[550:551]))[0, 9]
    expected = HEROES[np.argsort(-logits)[:5]]
    assert [hero["hero_id"] for hero in Adviser(model, ROSTER).suggest(request, 5)] == expected.tolist()


@pytest.mark.parametrize(
    ("request_", "message"),
    [(Request(allies=[1], bans=[1]), "twice"), (Request(allies=[1, 2, 3, 4, 5]), "no room"), (Request(), "either")],
)
def test_an_impossible_question_is_refused(model, request_, message):
    with pytest.raises(UsageError, match=message):
        Adviser(model, ROSTER).suggest(request_, 5)


def test_names_are_found_in_any_case_spacing_or_unique_prefix():
    names = Names("hero", {1: "Anti-Mage", 2: "Ancient Apparition", 3: "Io", 4: "Iona", 5: "Nature's Prophet"})
    assert [names.find(text) for text in ("anti mage", "ANC", "io", "natures", "4")] == [1, 2, 3, 5, 4]
    for text, message in (
        ("an", "could be Anti-Mage"),
        ("antimge", "did you mean Anti-Mage"),
        ("prophet", "Nature's Prophet"),
    ):
        with pytest.raises(UsageError, match=message):
            names.find(text)
