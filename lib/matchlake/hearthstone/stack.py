"""The `default` and `fast` recipes: members judged on five rotating folds, blended, and refitted on all folds."""

import logging

import numpy as np

from matchlake.hearthstone import calibration, card_network
from matchlake.hearthstone.members import Member
from matchlake.hearthstone.model import ROUTES, Route, first_layer
from matchlake.hearthstone.recipes import Plan, Settings, Trained, fit_across_executors, fit_in_tasks, in_order_of_part
from matchlake.hearthstone.sample import Block, Sample
from matchlake.hearthstone.space import Space, States
from matchlake.hearthstone.splits import FOLDS
from matchlake.lake import cluster
from matchlake.lake.registry import pack

log = logging.getLogger(__name__)

# A game's snapshots are nearly alike, so a sample teaches nearly as much as all of them.
NETWORK_ROWS = 800_000
BOOSTING_ROWS = 200_000
SHARD_ROWS = 100_000
FOLD_ROWS = {"default": 80_000, "fast": 50_000}
HELD_OUT_ROWS = {"default": 150_000, "fast": 80_000}


def sample_rows(settings: Settings) -> int:
    return BOOSTING_ROWS if settings.recipe == "fast" else NETWORK_ROWS


def train(sample: Sample, settings: Settings) -> Trained:
    space, seed, folds = sample.space, settings.seed, range(len(FOLDS))
    is_fast = settings.recipe == "fast"
    fold_rows = [sample.rows(FOLD_ROWS[settings.recipe], [part for part in folds if part != fold]) for fold in folds]
    final_rows = sample.rows(BOOSTING_ROWS)
    jobs = [(_boosting(sample.size(rows)), [rows]) for rows in fold_rows]
    if not is_fast:
        # More slots take more shards, so a larger cluster sees more of the data in the same time.
        shards = max(
            2, min(cluster.slots(sample.blocks.sparkSession), sample.size(sample.rows(NETWORK_ROWS)) // SHARD_ROWS)
        )
        shards = 1 if sample.size(sample.rows(NETWORK_ROWS)) < 2 * SHARD_ROWS else shards
        jobs += [(_linear(), [rows]) for rows in fold_rows] + [
            (_linear(), sample.rows(shards * SHARD_ROWS).shards(shards))
        ]
    log.info("Fitting five folds, each of whole %s", "games" if settings.split == "games" else "rows (leaky)")
    fitted = fit_in_tasks(sample, jobs, seed)
    by_fold = [fitted[fold : 2 * len(folds) : len(folds)] for fold in folds]
    members = [
        fit_across_executors(sample, _boosting(sample.size(final_rows)), final_rows, seed),
        *fitted[2 * len(folds) :],
    ]

    everything = sample.collect(sample.rows(HELD_OUT_ROWS["fast"] if is_fast else NETWORK_ROWS))
    held = in_order_of_part(everything.take(np.arange(min(len(everything), HELD_OUT_ROWS[settings.recipe]))))
    if not is_fast:
        networks = _networks(space, everything, seed)
        members.append(_network_member(networks, len(everything)))
        for fold in folds:
            by_fold[fold].append(_network_member(card_network.one_of(networks, fold), 0))

    def held_out(states: States, fold: int) -> np.ndarray:
        return first_layer(by_fold[fold], space, states)

    names = [member.name for member in members]
    routes = {route: (Route(names), held_out) for route in ROUTES}
    return Trained(members, calibration.validate(space, held, routes, seed))


def _boosting(rows: int) -> Plan:
    """Small trees with random thresholds generalise best to other decks. Fewer rows get fewer, smaller trees."""
    parameters = {
        "num_iterations": int(np.clip(0.65 * rows**0.5, 30, 350)),
        "learning_rate": 0.12,
        "num_leaves": int(np.clip(rows**0.5 / 28, 4, 16)),
        "min_data_in_leaf": int(np.clip(rows / 100, 5, 200)),
        "feature_fraction": 0.3,
        "extra_trees": True,
        "max_bin": 63,
    }
    return Plan("lightgbm", "lightgbm", parameters)


def _linear() -> Plan:
    return Plan("logistic", "linear", {"C": 0.003, "curved": True})


def _networks(space: Space, block: Block, seed: int) -> card_network.Weights:
    log.info("Fitting the card network on %s rows, by Keras", f"{len(block):,}")
    from matchlake.hearthstone import card_network_keras

    settings = card_network_keras.Settings.for_rows(len(block))
    return card_network_keras.train(space, block.states, block.won, block.part, len(FOLDS), settings, seed)[0]


def _network_member(weights: card_network.Weights, rows: int) -> Member:
    return Member("card_network", "card_network", "Keras", rows, [pack(weights)])
