"""Simulates schedules through the product's own counting, tests, suite and contests, and prints Markdown tables.

    uv run python tests/benchmarks/monitoring.py [detection] [contests] [false_alarms]

A few thousand synthetic games are the population, and each history draws from them with replacement. So games that are
meant to be alike are exactly so, and the true difference between two models is known.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import optimize, special
from sklearn.metrics import log_loss

from matchlake.demo import card_games
from matchlake.game import Feed, Retrain
from matchlake.hearthstone.analysis.shift import CARDS
from matchlake.hearthstone.features import profiling
from matchlake.hearthstone.features.encoder import HERO_COLUMNS
from matchlake.hearthstone.features.extraction import NUMERIC
from matchlake.hearthstone.observer import HearthstoneObserver
from matchlake.hearthstone.validation import binning, metrics
from matchlake.hearthstone.validation.binning import outcomes_of
from matchlake.lake.location import Location
from matchlake.pipeline import promotion
from matchlake.quality import contest, drift, gathered, performance, profile, shift, suites
from matchlake.quality.sequential import ORDINARY_Z, Mean
from matchlake.quality.windows import Windows

sys.path.append(str(Path(__file__).parents[1]))
from records import feature_table

POOL = [card_games.card(number) for number in range(40)]
DOUBLED = POOL[7]
PATCHED_POOL = [*POOL, DOUBLED]
# As in real play, some cards are so rare that training misses them.
LONG_TAILED_POOL = POOL * 1000 + [card_games.card(number) for number in range(40, 90)]
POPULATION_GAMES, TRAINING_GAMES = 4000, 3000
RUNS = 200
SUITE = suites.load("hearthstone_shift", None)
NOW = datetime.now(UTC)


class Population:
    def __init__(self, pool, seed, games=POPULATION_GAMES):
        self.features = feature_table(card_games.play(pool, games, seed, game_ids=True)).combine_chunks()
        self.game = pd.factorize(self.features["game_id"].to_numpy())[0]
        self._rows_of = np.split(np.arange(len(self.game)), np.flatnonzero(np.diff(self.game)) + 1)

    def draw(self, games, rng):
        """The numbers of the rows of so many games, and for each row an id of its game."""
        drawn = [self._rows_of[game] for game in rng.integers(len(self._rows_of), size=games)]
        return np.concatenate(drawn), np.repeat(rng.integers(2**62, size=games), [len(rows) for rows in drawn])

    def profile(self, games, rng):
        rows = self.features.take(self.draw(games, rng)[0])
        (batch,) = rows.append_column("is_sampled", pa.repeat(True, len(rows))).combine_chunks().to_batches()
        counts = pa.concat_tables([*profiling.count_batch(batch, None), profile.counts("games", games)]).to_pandas()
        return counts[counts.kind != profile.GAME_ID]


@cache
def population(is_patched=False):
    return Population(PATCHED_POOL, seed=2) if is_patched else Population(LONG_TAILED_POOL, seed=1)


def flagged(shifts):
    """The items that the default suite flags. It is slow, and flags nothing that has no evidence."""
    if not shifts.evidence.any():
        return set()
    with tempfile.TemporaryDirectory() as docs:
        judged, _ = drift.flag(shifts[shifts.evidence > 0].reset_index(drop=True), SUITE, Location.of(docs))
    return set(judged.item[judged.is_shifted])


def run_flags(reference, windows):
    return flagged(gathered.measure(reference, windows, CARDS.describe_variant))


def one_check_names_it(games, seed):
    rng = np.random.default_rng([1, games, seed])
    reference, current = population().profile(TRAINING_GAMES, rng), population(True).profile(games, rng)
    return DOUBLED["name"] in flagged(shift.measure(reference, current, CARDS.describe_variant))


def games_until_named(games_a_run, quiet_games, seed):
    rng = np.random.default_rng([2, games_a_run, quiet_games, seed])
    reference, windows = population().profile(TRAINING_GAMES, rng), Windows()
    for _ in range(quiet_games // 100):
        gathered.add(windows, population().profile(100, rng), NOW)
    games = 0
    # Judging is what takes time. To skip it in some runs can only make the card's naming later.
    while games == 0 or games % 50 or DOUBLED["name"] not in run_flags(reference, windows):
        gathered.add(windows, population(True).profile(games_a_run, rng), NOW)
        games += games_a_run
    return games


def detection(pool, histories):
    print("| | Games by which half have named the card | Nine in ten |\n|---|---|---|")
    shares = {}
    for games in count(200, 100):
        shares[games] = np.mean(list(pool.map(partial(one_check_names_it, games), range(2 * histories))))
        if shares[games] >= 0.95:
            break
    half, most = np.interp([0.5, 0.9], np.maximum.accumulate(list(shares.values())), list(shares))
    print(f"| One check | {half:.0f} | {most:.0f} |", flush=True)
    for games_a_run, quiet_games in (50, 10_000), (50, 0), (1, 0):
        seeds = range(3 * histories if quiet_games else histories)  # Those vary most.
        named = list(pool.map(partial(games_until_named, games_a_run, quiet_games), seeds))
        cells = [
            f"{games:.0f} ({games / one:.2f} times)"
            for games, one in zip(np.quantile(named, [0.5, 0.9]), (half, most), strict=True)
        ]
        title = f"Runs of {games_a_run} game(s), after {quiet_games:,} unshifted games"
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


@cache
def probabilities():
    """Of three LightGBM models, on the population: two trained on 2,000 other games each, and one on 100."""

    def matrix(features):
        return features.select(NUMERIC).to_pandas()

    predicted = []
    for seed, games in (11, 2000), (12, 2000), (13, 100):
        training = Population(POOL, seed, games).features
        settings = {"objective": "binary", "learning_rate": 0.05, "num_leaves": 15, "num_threads": 1, "verbose": -1}
        model = lightgbm.train(settings, lightgbm.Dataset(matrix(training), training["decision"].to_numpy()))
        predicted.append(model.predict(matrix(population().features)))
    return predicted


@cache
def better_and_worse(gap):
    """The worse model is the second one, mixed with as much of the weak one as makes the gap in log loss exact."""
    labels = population().features["decision"].to_numpy()
    *strong, weak = probabilities()
    better, other = sorted(strong, key=lambda predicted: log_loss(labels, predicted))

    def mixed(share):
        return special.expit((1 - share) * special.logit(other) + share * special.logit(weak))

    share = optimize.brentq(lambda share: log_loss(labels, mixed(share)) - log_loss(labels, better) - gap, 0, 1)
    return better, mixed(share)


def bins_of(predicted, rows, groups):
    labels = population().features["decision"].to_numpy()[rows]
    frame = pd.DataFrame({"probability": predicted[rows], "decision": labels, "group": groups})
    return binning.bin_predictions(frame, ["all"])


def false_alarms_in_history(games_a_run, seed):
    """Whether any run flags shift, and whether any finds a drop in performance."""
    rng = np.random.default_rng([3, games_a_run, seed])
    reference, predicted = population().profile(TRAINING_GAMES, rng), probabilities()[0]
    validation = metrics.compute(bins_of(predicted, *population().draw(TRAINING_GAMES, rng))).set_index("metric")
    loss = validation.loc["log_loss"]
    expected = Mean(loss.value, (loss.high - loss.low) / (2 * ORDINARY_Z), TRAINING_GAMES)
    metric, tolerance = HearthstoneObserver.metric, Feed(dataset="live").performance_drop
    counts, outcomes, has_shifted, has_dropped = Windows(), Windows(), False, False
    for _ in range(RUNS):
        gathered.add(counts, population().profile(games_a_run, rng), NOW)
        has_shifted |= bool(run_flags(reference, counts))
        new = outcomes_of(bins_of(predicted, *population().draw(games_a_run, rng)))
        performance.add(outcomes, new, metric, games_a_run, NOW)
        has_dropped |= bool(performance.largest_drop(outcomes, metric, expected, tolerance))
    return has_shifted, has_dropped


def false_alarms(pool, histories):
    print(f"| Games a run | Histories of {RUNS} runs | With a false shift | With a false drop |\n|---|---|---|---|")
    for games_a_run in 2, 50:
        shifts, drops = np.sum(list(pool.map(partial(false_alarms_in_history, games_a_run), range(histories))), axis=0)
        print(f"| {games_a_run} | {histories} | {shifts} | {drops} |", flush=True)


def contest_outcome(is_better, has_ids, games_by_deadline, seed):
    """Whether the challenger is promoted, and after how many games. It is looked at as often as a run ever would."""
    rng = np.random.default_rng([4, games_by_deadline, seed])
    champion, challenger = better_and_worse(0.01)[:: -1 if is_better else 1]
    heroes = np.sort([population().features[name].to_numpy() for name in HERO_COLUMNS], axis=0)
    matchups = rng.integers(2**62, size=100)[pd.factorize(heroes[0] * 10_000 + heroes[1])[0]]
    rows, ids = population().draw(games_by_deadline, rng)
    game_ends = np.flatnonzero(np.diff(ids, append=-1)) + 1
    groups = ids if has_ids else matchups[rows]
    games = Retrain().min_test_games
    while True:
        end, is_last_look = game_ends[games - 1], games == games_by_deadline
        both = [outcomes_of(bins_of(model, rows[:end], groups[:end])) for model in (champion, challenger)]
        counted = games if has_ids else end / profiling.ROWS_PER_GAME
        outcome = contest.decide(contest.compare(*both, counted, is_last_look), is_last_look)
        if outcome != "waiting":
            return outcome == "promoted", games
        games = min(int(games * (1 + promotion.MIN_GROWTH)) + 1, games_by_deadline)


def contests(pool, histories):
    print("| Games by the deadline | Game ids | Worse one promoted | Better one promoted | Its median games |")
    print("|---|---|---|---|---|")
    for games, has_ids in (
        (Retrain().max_test_games, True),
        (Retrain().max_test_games, False),
        (1000, True),
        (200, True),
    ):
        worse, better = (
            np.array(list(pool.map(partial(contest_outcome, is_better, has_ids, games), range(4 * histories))))
            for is_better in (False, True)
        )
        cells = f"{worse[:, 0].mean():.1%} | {better[:, 0].mean():.1%} | {np.median(better[:, 1]):.0f}"
        print(f"| {games:,} | {'yes' if has_ids else 'no'} | {cells} |", flush=True)


def main():
    parts = {part.__name__: part for part in (detection, contests, false_alarms)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--histories", type=int, default=30, help="for each row; some have a multiple")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        for name in options.parts:
            parts[name](pool, options.histories)
            print()


if __name__ == "__main__":
    main()
