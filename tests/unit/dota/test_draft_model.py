import numpy as np
import pyarrow as pa
import pytest

from matchlake.demo import drafts as synthetic
from matchlake.dota.analysis import scouting
from matchlake.dota.analysis.advice import Adviser, Request, parse_draft
from matchlake.dota.heroes import Names, Roster
from matchlake.dota.model import draft_network, drafts
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.history import History
from matchlake.dota.selection import drafts_of
from matchlake.dota.tables import COUNTERS, SYNERGIES
from matchlake.dota.training import cbow_keras, draft_network_keras, results
from matchlake.dota.training import metrics as measures
from matchlake.lake.errors import UsageError

MATCHES = [*synthetic.matches(300, seed=1, patch=1), *synthetic.matches(300, seed=2, first_id=301)]
HEROES = np.arange(1, 49)
ROSTER = Roster(
    Names("hero", {h["id"]: h["localized_name"] for h in synthetic.heroes(52)}),
    {h["id"]: h["roles"] for h in synthetic.heroes(52)},
)


def arrays(matches):
    rows = [
        {
            "match_id": m["match_id"],
            "patch": m["patch"],
            "radiant_win": float(m["radiant_win"]),
            "radiant": m["radiant_team_id"],
            "dire": m["dire_team_id"],
        }
        | {"entries": [e["hero_id"] * 4 + e["team"] * 2 + e["is_pick"] for e in m["picks_bans"]]}
        for m in matches
    ]
    return drafts_of(pa.Table.from_pylist(rows))


DRAFTS = arrays(MATCHES)


@pytest.fixture(scope="module")
def trained():
    history = History.of(DRAFTS[:500], HEROES)
    trainer = draft_network_keras.Trainer(DRAFTS[:500], history, 0)
    trainer.fit(450)
    return DraftModel("default", trainer.refit(), history.latest(500)), trainer.model


def test_numpy_serves_the_network_as_keras_does(trained):
    model, network = trained
    inputs = draft_network.inputs_of(drafts.next_choices(DRAFTS[500:510]), model.history, np.zeros(10, int))
    assert draft_network.logits(model.weights, inputs) == pytest.approx(network(inputs).numpy(), abs=1e-4)


def test_the_model_beats_counting_and_gains_from_team_habits(trained):
    found = measures.metrics(trained[0], measures.Baseline.of(DRAFTS[:500], HEROES), DRAFTS[500:], ROSTER)
    mrr = found[found.metric == "mrr"].groupby("member").value.mean()
    assert mrr["model"] > mrr["model_without_teams"] > mrr["pick_rate_baseline"]


def test_a_question_never_shows_its_answer_or_a_later_step():
    questions = drafts.next_choices(DRAFTS[295:305])
    assert not np.triu(questions.relations.any(axis=2)).any()
    whole = drafts.completions(DRAFTS[295:305])
    assert (whole.relations[:, :, drafts.ALLY].sum(axis=2) == 4).all()
    assert not np.take_along_axis(whole.taken(HEROES), whole.answer[..., None] - 1, axis=2).any()


def test_history_knows_nothing_of_the_match_or_of_later_ones():
    changed = arrays(MATCHES[:200] + MATCHES[:199:-1])
    first, second = (
        History.of(d, HEROES).features(np.array([200, 260]), DRAFTS.teams[[200, 260]]) for d in (DRAFTS, changed)
    )
    assert first[0] == pytest.approx(second[0])
    assert first[1] != pytest.approx(second[1])


def test_the_stored_history_is_the_one_after_the_last_match():
    history = History.of(DRAFTS, HEROES)
    assert history.latest(600).features(np.array([0]), DRAFTS.teams[:1]) == pytest.approx(
        history.features(np.array([600]), DRAFTS.teams[:1])
    )


def test_negatives_are_distinct_follow_frequency_and_are_never_in_the_draft():
    frequency = np.where(HEROES == 48, 1000.0, 1.0)
    rows = cbow_keras.examples(DRAFTS[:50], HEROES, frequency, np.random.default_rng(0)).reshape(50, 10, 10) + 1
    for match, examples in zip(MATCHES, rows, strict=False):
        taken = {entry["hero_id"] for entry in match["picks_bans"]}
        assert set(examples[:5, 4]) == {e["hero_id"] for e in match["picks_bans"] if e["is_pick"] and e["team"] == 0}
        assert all(len(set(row)) == 10 and not taken & set(row[5:]) for row in examples)
        assert 48 in taken or (examples[:, 5:] == 48).sum() >= 9


def test_ranks_skip_taken_heroes_and_count_a_new_hero_as_a_miss():
    def by_id(questions):
        return np.where(questions.taken(HEROES[:40]), -np.inf, -HEROES[:40])

    heroes = [entry["hero_id"] for entry in MATCHES[0]["picks_bans"]]
    expected = [
        np.inf if hero > 40 else hero - sum(h < hero for h in heroes[:step]) for step, hero in enumerate(heroes)
    ]
    assert measures.ranks(by_id, HEROES[:40], DRAFTS[:1], "next_choice")[0].tolist() == expected


def test_pair_tables_count_what_a_loop_counts():
    found = results.pairs(DRAFTS, HEROES)
    sides = [({e["hero_id"]: e["team"] for e in m["picks_bans"] if e["is_pick"]}, m["radiant_win"]) for m in MATCHES]
    for table, together in ((SYNERGIES, True), (COUNTERS, False)):
        row = found[table].nlargest(1, "matches").iloc[0]
        a, b = int(row.hero_id), int(row.other_id)
        wins = [won == (s[a] == 0) for s, won in sides if a in s and b in s and (s[a] == s[b]) == together]
        assert (row.matches, row.win_rate) == pytest.approx((len(wins), np.mean(wins)))
        assert abs(row.advantage) < abs(row.win_rate - row.expected_win_rate) / 2


def test_scouting_counts_a_teams_opening_picks():
    own = [(m, int(m["dire_team_id"] == 3)) for m in MATCHES if 3 in (m["radiant_team_id"], m["dire_team_id"])][-100:]
    openings = [next(e["hero_id"] for e in m["picks_bans"] if e["is_pick"] and e["team"] == side) for m, side in own]
    (first,) = scouting.scout(scouting.reports(DRAFTS, HEROES), 3, Names("team", {}), ROSTER.names, 1).details[
        "opens_with"
    ]
    assert first["matches"] == openings.count(first["hero_id"]) == max(map(openings.count, openings))


def test_suggestions_leave_out_taken_heroes_and_sum_to_one(trained):
    adviser = Adviser(trained[0], ROSTER)
    found = adviser.suggest(Request(allies=["ash bl", 2], enemies=["Moss Blade"], bans=["3"]), 100)
    assert {hero["hero_id"] for hero in found} == set(range(4, 49))
    assert sum(hero["probability"] for hero in found) == pytest.approx(1)
    assert adviser.new_heroes == {49}
    assert all("Support" in hero["roles"] for hero in adviser.suggest(Request(allies=[]), 5, "support"))


def test_a_draft_in_order_is_answered_as_in_evaluation(trained):
    steps = MATCHES[550]["picks_bans"]
    typed = ",".join(f"{'enemy-' * s['team']}{'pick' if s['is_pick'] else 'ban'}:{s['hero_id']}" for s in steps[:9])
    request = Request(picks_bans=parse_draft(typed), team=steps[9]["team"], is_pick=steps[9]["is_pick"])
    request.radiant_team_id, request.dire_team_id = DRAFTS.teams[550].tolist()
    expected = HEROES[np.argsort(-trained[0].logits(drafts.next_choices(DRAFTS[550:551]))[0, 9])[:5]]
    assert [hero["hero_id"] for hero in Adviser(trained[0], ROSTER).suggest(request, 5)] == expected.tolist()


@pytest.mark.parametrize(
    ("request_", "message"),
    [(Request(allies=[1], bans=[1]), "twice"), (Request(allies=[1, 2, 3, 4, 5]), "no room"), (Request(), "either")],
)
def test_an_impossible_question_is_refused(trained, request_, message):
    with pytest.raises(UsageError, match=message):
        Adviser(trained[0], ROSTER).suggest(request_, 5)


def test_names_are_found_in_any_case_spacing_or_unique_prefix():
    names = Names("hero", {1: "Anti-Mage", 2: "Ancient Apparition", 3: "Io", 4: "Iona", 5: "Nature's Prophet"})
    assert [names.find(typed) for typed in ("anti mage", "ANC", "io", "natures", "4")] == [1, 2, 3, 5, 4]
    for typed, message in (
        ("an", "could be Anti-Mage"),
        ("antimge", "did you mean Anti-Mage"),
        ("prophet", "Nature's Prophet"),
    ):
        with pytest.raises(UsageError, match=message):
            names.find(typed)
