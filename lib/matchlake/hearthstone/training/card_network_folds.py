"""Trains a card network for each fold, side by side on the executors.

Few games are soon learnt by heart, and a count of rows does not tell how many there are. So unless rows are plenty,
shorter trainings are tried too. With more rows than a task can hold, the networks of the first shard are trained
further on every shard at once, and their weights are averaged: more slots see more rows, and scoring costs no more.
"""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from types import ModuleType

import numpy as np

from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model import card_network
from matchlake.hearthstone.model.card_network import Hyperparameters, Weights
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.training.batches import LabelledBatch
from matchlake.hearthstone.training.blending import log_losses
from matchlake.hearthstone.training.fitting import Job, MemberSpec
from matchlake.hearthstone.training.learners import mean_weights
from matchlake.hearthstone.training.sample import TASK_BYTES, Sample, Subset
from matchlake.hearthstone.training.settings import Settings
from matchlake.lake.models.registry import pack
from matchlake.lake.spark import cluster

log = logging.getLogger(__name__)

# The most that one task holds. With more labelled rows than this, only the longest training is run.
SHARD_ROWS = 800_000
# With fewer rows, one task trains all the networks: to import TensorFlow in another would take longer.
MIN_ROWS_TO_SHARE_OUT = 50_000
MAX_COMPARISON_ROWS = 30_000
# The shards' networks can be averaged only while they stay near their common start.
FURTHER_LEARNING_RATE = 0.4


@dataclass(frozen=True)
class _Run:
    """Some folds' networks, after one length of training."""

    weights: Weights
    # Their summed log loss on held-out rows: those outside each fold, and under None all of them.
    losses: dict[int | None, float]


def job(
    sample: Sample, spec: MemberSpec, subset: Subset, folds: list[int], settings: Settings
) -> Job[dict[int | None, Member]]:
    """For each fold, the network that did not see it; and under None the member to ship, which averages the five."""
    rows = sample.size(subset)
    shards = subset.shards(math.ceil(rows / SHARD_ROWS))
    slots = 1
    if rows >= MIN_ROWS_TO_SHARE_OUT:
        slots = cluster.slots_with_memory(sample.batches.sparkSession, len(folds) * len(shards), TASK_BYTES)
    given_steps = spec.parameters.get("steps")
    step_counts = [given_steps] if given_steps else _step_counts(rows // len(shards), sample.population)
    lengths = [Hyperparameters(**spec.parameters | {"steps": steps}) for steps in step_counts]
    log.info("Fitting %s on about %s rows for %d steps, by Keras", spec.name, f"{rows:,}", step_counts[-1])

    def finish(of_tasks: list[list[_Run]]) -> dict[int | None, Member]:
        by_length = list(zip(*of_tasks, strict=True))
        weights = [card_network.join_networks([run.weights for run in runs]) for runs in by_length]
        if len(shards) > 1:
            weights = [_train_on_shards(sample, weights[0], shards, folds, slots, lengths[0], settings.seed)]
        members = {}
        for fold in [*folds, None]:
            # No fold has a say in the length of the training that it is judged by.
            best = weights[np.argmin([sum(run.losses[fold] for run in runs) for runs in by_length])]
            first, count = (0, len(sample.shares)) if fold is None else (fold, 1)
            stored = pack(card_network.select_networks(best, first, count))
            members[fold] = Member(spec.name, "card_network", "Keras", rows, [stored])
        return members

    train = partial(_train_each_length, encoder=sample.encoder, lengths=lengths, settings=settings, all_folds=folds)
    return Job([(shards[0], partial(train, folds=group)) for group in _groups(folds, slots)], finish)


def _train_on_shards(
    sample: Sample,
    start: Weights,
    shards: list[Subset],
    folds: list[int],
    slots: int,
    hyperparameters: Hyperparameters,
    seed: int,
) -> Weights:
    log.info("Training the networks further, on %d shards", len(shards))
    gentler = replace(hyperparameters, learning_rate=FURTHER_LEARNING_RATE * hyperparameters.learning_rate)
    groups = _groups(folds, max(slots // len(shards), 1))
    tasks = []
    for number, shard in enumerate(shards, 1):
        for group in groups:
            own = card_network.select_networks(start, group[0], len(group))
            train = partial(_train, start=own, encoder=sample.encoder, hyperparameters=gentler, seed=seed + number)
            tasks.append((shard, partial(train, folds=group)))
    # Spark starts a task on every slot. Where memory would not hold those, they go in waves.
    is_short_of_memory = slots < cluster.capacity(sample.batches.sparkSession, wanted=len(tasks)).slots
    waves = batched(tasks, slots if is_short_of_memory else len(tasks), strict=False)
    results = (result for wave in waves for result in sample.run_tasks(wave))
    return mean_weights([card_network.join_networks([next(results) for _ in groups]) for _ in shards])


def _groups(folds: list[int], slots: int) -> list[list[int]]:
    """The folds that each task takes. Networks that share a task share its batches, which saves work."""
    return [group.tolist() for group in np.array_split(folds, min(slots, len(folds)))]


def _step_counts(rows: int, population: int) -> list[int]:
    longest = int(np.clip(3.3 * rows**0.5, 100, 3000))
    if population > SHARD_ROWS:
        return [longest]
    return [longest // 10, longest // 3, longest]


def _train_each_length(
    batch: LabelledBatch,
    encoder: FeatureEncoder,
    folds: list[int],
    all_folds: list[int],
    lengths: Sequence[Hyperparameters],
    settings: Settings,
) -> list[_Run]:
    seeds = [settings.seed * len(all_folds) + fold for fold in folds]
    start = _keras_trainer().initial_weights(encoder, batch.snapshots, lengths[0], seeds)
    judges = (batch.of_dataset(settings.focus) if settings.focus else batch).head(MAX_COMPARISON_ROWS)
    runs = []
    for hyperparameters in lengths:
        weights = _train(batch, start, encoder, folds, hyperparameters, settings.seed)
        losses = _held_out_losses(weights, encoder, judges, folds)
        outside_folds = {fold: losses[~judges.is_in_fold(fold)].sum() for fold in all_folds}
        runs.append(_Run(weights, {None: losses.sum()} | outside_folds))
    return runs


def _train(
    batch: LabelledBatch,
    start: Weights,
    encoder: FeatureEncoder,
    folds: list[int],
    hyperparameters: Hyperparameters,
    seed: int,
) -> Weights:
    targets = np.column_stack([batch.targets(fold) for fold in folds])
    is_held_out = np.column_stack([batch.is_in_fold(fold) for fold in folds])
    return _keras_trainer().train(start, encoder, batch.snapshots, targets, is_held_out, hyperparameters, seed)


def _held_out_losses(weights: Weights, encoder: FeatureEncoder, batch: LabelledBatch, folds: list[int]) -> np.ndarray:
    """Each row's log loss under the network of its fold; zero if that is not among these."""
    losses = log_losses(card_network.logits(weights, encoder, batch.snapshots), batch.labels[:, None])
    return (losses * (batch.parts[:, None] == folds)).sum(axis=1)


def _keras_trainer() -> ModuleType:
    """TensorFlow is slow to import. It would also take every core of the host, and not only those of its task."""
    for pool in ("INTRAOP", "INTEROP"):
        os.environ.setdefault(f"TF_NUM_{pool}_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
    from matchlake.hearthstone.training import card_network_keras

    return card_network_keras
