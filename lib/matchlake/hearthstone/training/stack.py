"""The `default` and `fast` recipes: members judged on five rotating folds, blended, and refitted on all folds."""

import logging
from dataclasses import replace

import numpy as np

from matchlake.hearthstone.features.encoder import FeatureEncoder, States
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.card_network import Weights
from matchlake.hearthstone.model.members import Member, View
from matchlake.hearthstone.model.win_model import ROUTES, Route, first_layer
from matchlake.hearthstone.training import calibration
from matchlake.hearthstone.training.plans import (
    Plan,
    Settings,
    Trained,
    fit_across_executors,
    fit_in_tasks,
    in_order_of_part,
)
from matchlake.hearthstone.training.sample import Block, Sample
from matchlake.hearthstone.validation.splits import FOLDS
from matchlake.lake.lake import Lake
from matchlake.lake.models.registry import pack
from matchlake.lake.spark import cluster

log = logging.getLogger(__name__)

# A game's snapshots are nearly alike, so a sample teaches nearly as much as all of them.
NETWORK_ROWS = 800_000
BOOSTING_ROWS = 200_000
# SynapseML loads one value at a time. The columns that the folds used most do as well as all of them.
BOOSTING_COLUMNS = 96
PLENTY_OF_ROWS = 1_000_000
SHARD_ROWS = 100_000
FOLD_ROWS = {"default": 80_000, "fast": 30_000}
HELD_OUT_ROWS = {"default": 150_000, "fast": 50_000}
# Beside the network the trees have a small say, but would take half of the time in scoring.
MOST_TREES = {"default": 150, "fast": 300}


def sample_rows(settings: Settings) -> int:
    return BOOSTING_ROWS if settings.recipe == "fast" else NETWORK_ROWS


def train(lake: Lake, sample: Sample, settings: Settings) -> Trained:
    space, seed, folds = sample.space, settings.seed, range(len(FOLDS))
    is_fast = settings.recipe == "fast"
    fold_rows = [sample.rows(FOLD_ROWS[settings.recipe], [part for part in folds if part != fold]) for fold in folds]
    final_rows = sample.rows(BOOSTING_ROWS)
    final_size = sample.size(final_rows)
    jobs = [(_boosting(sample.size(rows), final_size, settings), [rows]) for rows in fold_rows]
    if not is_fast:
        # More slots take more shards, so a larger cluster sees more of the data in the same time.
        most_shards = sample.size(sample.rows(NETWORK_ROWS)) // SHARD_ROWS
        shards = max(1, min(max(2, cluster.slots(lake.spark)), most_shards))
        jobs += [(_linear(), [rows]) for rows in fold_rows]
        jobs.append((_linear(), sample.rows(shards * SHARD_ROWS).shards(shards)))
    log.info("Fitting five folds, each of whole %s", "games" if settings.split == "games" else "rows (leaky)")
    fitted = fit_in_tasks(sample, jobs, seed)
    by_fold = [fitted[fold : 2 * len(folds) : len(folds)] for fold in folds]
    importance = np.mean([member.importance for member in fitted[: len(folds)]], axis=0)
    view = View(np.sort(np.argsort(-importance, kind="stable")[:BOOSTING_COLUMNS]).tolist())
    final = replace(_boosting(final_size, final_size, settings), view=view)
    members = [fit_across_executors(sample, final, final_rows, seed), *fitted[2 * len(folds) :]]

    everything = sample.collect(sample.rows(HELD_OUT_ROWS["fast"] if is_fast else NETWORK_ROWS))
    held = in_order_of_part(everything.take(np.arange(min(len(everything), HELD_OUT_ROWS[settings.recipe]))))
    if not is_fast:
        shipped, for_folds = _networks(space, everything, held, sample.population, seed)
        members.append(_network_member(shipped, len(everything)))
        for fold in folds:
            by_fold[fold].append(_network_member(for_folds[fold], 0))

    def held_out(states: States, fold: int) -> np.ndarray:
        return first_layer(by_fold[fold], space, states)

    names = [member.name for member in members]
    routes = {route: (Route(names), held_out) for route in ROUTES}
    return Trained(members, calibration.validate(space, held, routes, seed))


def _boosting(rows: int, final_rows: int, settings: Settings) -> Plan:
    """Small trees with random thresholds generalise best to other decks. Fewer rows get fewer, smaller trees.

    Fewer trees take longer steps: the folds' calibration is applied to the final model, so they must be as bold as it.
    """
    own, wanted = (max(int(0.65 * count**0.5), 30) for count in (rows, final_rows))
    trees = min(own, MOST_TREES[settings.recipe])
    parameters = {
        "num_iterations": trees,
        "learning_rate": 0.12 * (wanted / trees) ** 0.75,
        "num_leaves": int(np.clip(rows**0.5 / 28, 4, 16)),
        "min_data_in_leaf": int(np.clip(rows / 100, 5, 200)),
        "feature_fraction": 0.3,
        "extra_trees": True,
        "max_bin": 63,
        "bin_construct_sample_cnt": 10_000,
    }
    return Plan("lightgbm", "lightgbm", parameters)


def _linear() -> Plan:
    return Plan("logistic", "linear", {"C": 0.003, "curved": True})


def _networks(
    space: FeatureEncoder, block: Block, held: Block, population: int, seed: int
) -> tuple[Weights, list[Weights]]:
    """The networks to ship, and the one that answers for each fold.

    Few games are soon learnt by heart, and a count of rows does not tell how many there are. So unless rows are
    plenty, shorter trainings are tried too. No fold has a say in the length that it is judged by.
    """
    from matchlake.hearthstone.training import card_network_keras

    folds, runs, losses = range(len(FOLDS)), [], []
    longest = int(np.clip(3.3 * len(block) ** 0.5, 100, 3000))
    for steps in [longest] if population > PLENTY_OF_ROWS else [longest // 10, longest // 3, longest]:
        log.info("Fitting the card network on %s rows for %d steps, by Keras", f"{len(block):,}", steps)
        settings = card_network_keras.Settings(steps=steps)
        runs.append(card_network_keras.train(space, block.states, block.won, block.part, len(folds), settings, seed)[0])
        some = held.take(np.arange(0, len(held), len(held) // 30_000 + 1))
        logits = card_network.logits(runs[-1], space, some.states)[np.arange(len(some)), some.part]
        losses.append(np.bincount(some.part, np.logaddexp(0, logits) - logits * some.won, len(folds)))
        if len(losses) > 1 and losses[-1].sum() > losses[-2].sum():
            break
    totals = np.sum(losses, axis=1)
    chosen = (totals[:, None] - losses).argmin(axis=0)
    return runs[totals.argmin()], [card_network.one_of(runs[chosen[fold]], fold) for fold in folds]


def _network_member(weights: Weights, rows: int) -> Member:
    return Member("card_network", "card_network", "Keras", rows, [pack(weights)])
