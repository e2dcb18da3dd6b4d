from dataclasses import replace

import numpy as np
import pytest
from matches import ROSTER, as_drafts, public_logit, public_matches
from sklearn.metrics import log_loss, roc_auc_score

from matchlake.demo import drafts
from matchlake.dota.analysis.draft_requests import Matchup, Request
from matchlake.dota.analysis.odds import Oddsmaker
from matchlake.dota.model import hero_form, skill
from matchlake.dota.model.drafts import DIRE, RADIANT, multi_hot
from matchlake.dota.model.ratings import Ratings
from matchlake.dota.model.win_model import PublicPart, chance
from matchlake.dota.training import league_fit, public_fit
from matchlake.lake.errors import UsageError

HEROES = np.arange(1, 21)
DRAFTS = as_drafts(drafts.matches(1200, seed=1))


def total_of(matches, parts=1):
    columns = {name: np.array([match[name] for match in matches]) for name in matches[0]}
    radiant, dire = (multi_hot(columns[name] - 1, len(HEROES)) for name in ("radiant_team", "dire_team"))
    arrays = radiant, dire, columns["radiant_win"].astype(np.float32), columns["avg_rank_tier"].astype(float)

    def total(count):
        sums = [count(public_fit.Lineups(*(values[part::parts] for values in arrays))) for part in range(parts)]
        return {name: sum(of_part[name] for of_part in sums) for name in sums[0]}

    return total


@pytest.fixture(scope="module")
def public():
    effects = public_fit.fit(total_of(list(public_matches(30_000, seed=1)), parts=3), HEROES)
    measured = public_fit.measure(total_of(list(public_matches(3000, seed=2))), effects)
    return Oddsmaker.for_public(ROSTER, PublicPart(["d"], 1, 1, 1, None, "", measured), effects, None)


def league_of(matches):
    part = league_fit.fit(matches, league_fit.edges_of(matches))
    return Oddsmaker.for_league(ROSTER, part, matches, lambda: matches)


def test_public_chances_are_near_the_true_ones(public):
    errors = []
    for match in public_matches(300, seed=3):
        radiant, dire, tier = match["radiant_team"], match["dire_team"], match["avg_rank_tier"]
        errors.append(
            public.radiant_wins(Matchup(radiant, dire, avg_rank_tier=tier)) - chance(public_logit(radiant, dire, tier))
        )
    assert np.abs(errors).mean() < 0.04


def test_the_fit_does_not_depend_on_how_the_matches_are_shared_out():
    matches = list(public_matches(2000, seed=1))
    whole, in_parts = (public_fit.fit(total_of(matches, parts), HEROES) for parts in (1, 7))
    assert in_parts.enemies == pytest.approx(whole.enemies, abs=1e-3)
    assert in_parts.alone == pytest.approx(whole.alone, abs=1e-3)


def test_a_partial_line_up_has_the_mean_chance_of_its_completions(public):
    rng = np.random.default_rng(0)
    completions = (rng.permutation(np.arange(7, 21))[:8].tolist() for _ in range(300))
    mean = np.mean([public.radiant_wins(Matchup([5, *rest[:4]], [6, *rest[4:]])) for rest in completions])
    assert public.radiant_wins(Matchup([5], [6])) == pytest.approx(mean, abs=0.06)
    assert public.radiant_wins(Matchup([], [])) == pytest.approx(chance(0.2), abs=0.02)


def test_a_hero_adds_what_the_chance_loses_without_it(public):
    strong, weak = public.contributions(Matchup([1], [10]))
    with_both = public.radiant_wins(Matchup([1], [10]))
    assert strong["adds"] == pytest.approx(with_both - public.radiant_wins(Matchup([], [10])))
    assert weak["adds"] == pytest.approx(public.radiant_wins(Matchup([1], [])) - with_both)
    assert weak["adds"] < 0 < strong["adds"]


@pytest.mark.parametrize("side", [RADIANT, DIRE])
def test_suggestions_by_win_find_the_counter_the_partner_and_the_ban(public, side):
    def best(**request):
        return public.suggest(Request(team=side, bans=[1, 2, 3, 4], **request), 1)[0]["hero_id"]

    assert best(allies=[], enemies=[6]) == 5
    assert best(allies=[7]) == 8
    assert best(allies=[6], is_pick=False) == 5
    assert best(allies=[], avg_rank_tier=80) == 9


def test_a_later_patch_brings_an_even_chance(public):
    lapsed = Oddsmaker.for_public(
        ROSTER, PublicPart(["d"], 1, 1, 1, None, "", public.skill), public.effects, "of patch 7.40"
    )
    assert lapsed.radiant_wins(Matchup([1, 2, 3, 4], [10])) == 0.5
    assert lapsed.suggest(Request(allies=[]), 5) == []
    assert "patch 7.40" in lapsed.describe_skill()[0]


@pytest.mark.parametrize(
    ("matchup", "message"),
    [
        (Matchup([1], [1]), "twice"),
        (Matchup([1, 2, 3, 4, 5, 6], []), "at most 5"),
        (Matchup([], [], None, 3, 3), "same team"),
    ],
)
def test_an_impossible_matchup_is_refused(public, matchup, message):
    with pytest.raises(UsageError, match=message):
        replace(public).radiant_wins(matchup)


def test_skill_is_what_scikit_learn_measures():
    rng = np.random.default_rng(0)
    chances = rng.uniform(0.2, 0.9, 5000)
    won = rng.random(5000) < chances
    measured = skill.Skill.of(skill.histogram(chances, won))
    expected = log_loss(won, chances), roc_auc_score(won, chances), log_loss(won, np.full(5000, won.mean()))
    assert (measured.log_loss, measured.auc, measured.baseline_log_loss) == pytest.approx(expected, abs=1e-4)


def test_with_no_skill_the_chance_is_even():
    coin_flips = replace(DRAFTS, radiant_win=np.random.default_rng(0).integers(2, size=len(DRAFTS)).astype(float))
    league = league_of(coin_flips)
    assert league.radiant_wins(Matchup([1, 2], [3, 4], radiant_team_id=1, dire_team_id=2)) == 0.5
    assert ["no skill" in line for line in league.describe_skill()] == [True, True]


def test_ratings_find_the_stronger_team():
    rng = np.random.default_rng(0)
    won = rng.logistic(0.4 * (DRAFTS.teams[:, 0] - DRAFTS.teams[:, 1])) > 0
    league = league_of(replace(DRAFTS, radiant_win=won.astype(float)))
    ratings = [league.ratings.teams[team].rating for team in (1, 4, 8)]
    assert ratings == sorted(ratings)
    assert league.radiant_wins(Matchup([], [], radiant_team_id=8, dire_team_id=1)) == pytest.approx(0.94, abs=0.08)


def test_a_first_match_moves_both_ratings_as_worked_out_by_hand():
    ratings = Ratings()
    ratings.play(replace(DRAFTS[:1], radiant_win=np.array([1.0])))
    # A variance of 0.5 times a surprise of 0.5, over 1 + 0.25, is 0.2 in log odds.
    assert [row[2:4] for row in ratings.rows] == [
        pytest.approx((1534.74, 1500), abs=0.01),
        pytest.approx((1465.26, 1500), abs=0.01),
    ]


def test_the_edges_of_a_match_know_neither_its_result_nor_a_later_one():
    flipped = replace(
        DRAFTS, radiant_win=np.where(np.arange(len(DRAFTS)) < 700, DRAFTS.radiant_win, 1 - DRAFTS.radiant_win)
    )
    original, changed = league_fit.edges_of(DRAFTS), league_fit.edges_of(flipped)
    assert changed[:701] == pytest.approx(original[:701])
    assert (changed[-1, 1:3] != original[-1, 1:3]).all()


def test_odds_answer_as_evaluation_measures_and_form_ends_with_the_patch():
    league, match = league_of(DRAFTS[:-1]), DRAFTS[-1:]
    radiant, dire = (match.hero[match.picks(side)].tolist() for side in (RADIANT, DIRE))
    in_evaluation = league.league.base_logit() + league.league.form * league_fit.edges_of(DRAFTS)[-1, league_fit.FORM]
    assert league.league.form > 0
    assert league.radiant_wins(Matchup(radiant, dire)) == pytest.approx(chance(in_evaluation))

    in_new_patch = DRAFTS.union(
        as_drafts(match | {"radiant_win": None} for match in drafts.matches(1, 2, 1, first_id=5000))
    )
    assert not hero_form.now(in_new_patch, DRAFTS.hero_ids()).any()
