"""Profiles of feature rows: the counts that shift checks compare, and that a model's vocabulary is chosen from."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features import own
from matchlake.hearthstone.features.arrays import to_matrix
from matchlake.hearthstone.features.cards import (
    ATTACK,
    CARD_COLUMNS,
    COST,
    MAX_HEALTH,
    STAT_TYPE,
    TYPE,
    ZONE,
    ZONES,
    Cards,
)
from matchlake.hearthstone.features.encoder import HERO_COLUMNS, FeatureEncoder
from matchlake.hearthstone.features.extraction import NUMERIC, with_built_in_features
from matchlake.hearthstone.features.from_snapshots import map_snapshots
from matchlake.hearthstone.features.own import OwnFeature
from matchlake.lake.lake import Lake
from matchlake.lake.tables.batches import map_batches
from matchlake.quality import profile
from matchlake.quality.profile import GAME_ID, Profile, counts, item_counts, of_kind

# Without game ids, this many rows count as one game. A game gives about 43; long games weigh more than short ones.
ROWS_PER_GAME = 50
# Features are profiled on a sample of this many rows to twice as many, cards on all.
FEATURE_SAMPLE_ROWS = 50_000
CONTINUOUS_FEATURES = [name for name in NUMERIC if name not in HERO_COLUMNS]
HISTOGRAM_BINS = 257
# A card's variant in a profile is these four 16-bit stats, read as one 64-bit integer.
VARIANT_STATS = [TYPE, COST, ATTACK, MAX_HEALTH]
# The commonest (zone, card) pairs get a column each; the rest count through the aggregates and the card network.
MAX_CARD_COLUMNS = 400
MAX_HEROES = 32
MAX_EXTRAS = 60


def profile_of(
    lake: Lake,
    features: DataFrame,
    rows: int,
    known: Collection[str] | None = None,
    own_features: Sequence[OwnFeature] = (),
) -> Profile:
    """Count the cards, heroes, games and feature values in about `rows` rows of `hearthstone.features`.

    Given the `known` cards, it also counts the rows that have any other.
    """
    interval = sampling_interval(rows)
    is_sampled = F.pmod(F.xxhash64("gamestate_id"), F.lit(interval)) == 0
    count = partial(profile.subtotals, count=partial(count_batch, known=known, sample_weight=interval))
    stored = [*CARD_COLUMNS, "extra_names", "game_id", *NUMERIC]
    counted = map_batches(features, stored, [is_sampled.alias("is_sampled")], count, profile.SCHEMA)
    if own_features:
        count = partial(profile.subtotals, count=partial(_count_own, features=own_features, weight=interval))
        counted = counted.union(map_snapshots(lake, features.where(is_sampled), [], count, profile.SCHEMA))
    return profile.summed(counted)


def sampling_interval(rows: int) -> int:
    """One row in so many has its features profiled. It is a power of two, so it seldom changes as a dataset grows."""
    return 1 << max((rows // FEATURE_SAMPLE_ROWS).bit_length() - 1, 0)


def variant_stats(variant: int) -> list[int]:
    """The type, cost, attack and full health of a card's variant."""
    return np.array([variant], np.int64).view(STAT_TYPE).tolist()


def fit_encoder(training: Profile, own_features: Sequence[OwnFeature] = ()) -> FeatureEncoder:
    """Choose a model's vocabulary, heroes and card columns from the profile of its training rows."""
    usual_variants = _usual_variants(training)
    vocabulary = list(usual_variants.index)
    index_of = {name: index for index, name in enumerate(vocabulary)}
    commonest_cards = of_kind(training, "copies", "zone", "item").nlargest(MAX_CARD_COLUMNS).index
    commonest_heroes = of_kind(training, "hero", "variant").nlargest(MAX_HEROES).index
    return FeatureEncoder(
        features=NUMERIC,
        heroes=sorted(commonest_heroes.tolist()),
        vocabulary=vocabulary,
        attributes=[variant_stats(variant) for variant in usual_variants],
        card_columns=sorted([ZONES.index(zone), index_of[name]] for zone, name in commonest_cards),
        extras=sorted(of_kind(training, "extra", "item").nlargest(MAX_EXTRAS).index),
        own_features=list(own_features),
    )


def _usual_variants(training: Profile) -> pd.Series:
    """By card name, its commonest variant in hand; for a card that was never in hand, on a board."""
    copies = training[training.kind == "copies"].sort_values(["count", "variant"])
    # A card in hand shows its printed stats; one on a board may be buffed.
    is_in_hand = copies.zone == "hand"
    best_last = pd.concat([copies[~is_in_hand], copies[is_in_hand]])
    return best_last.groupby("item").variant.last()


def count_batch(batch: pa.RecordBatch, known: Collection[str] | None, sample_weight: int = 1) -> Iterator[pa.Table]:
    """A batch's counts. A sampled row counts `sample_weight` times, so that profiles of any sizes add up."""
    cards = Cards.from_features(batch)
    variants = np.ascontiguousarray(cards.stats[:, VARIANT_STATS]).view(np.int64)[:, 0]
    zones = cards.stats[:, ZONE]
    yield from item_counts(cards.snapshot_index, zones, cards.name_index, variants, ZONES, cards.names, known)

    yield counts("rows", len(batch))
    yield counts("games", batch["game_id"].null_count / ROWS_PER_GAME)
    yield counts(GAME_ID, 1, item=batch["game_id"].drop_null().unique().to_numpy(zero_copy_only=False))

    heroes, hero_counts = np.unique([batch[name].to_numpy() for name in HERO_COLUMNS], return_counts=True)
    yield counts("hero", hero_counts, variant=heroes)

    extras = batch["extra_names"].flatten().cast(pa.string()).value_counts()
    yield counts("extra", extras.field("counts"), item=extras.field("values").to_numpy(zero_copy_only=False))

    values = to_matrix(batch.select(CONTINUOUS_FEATURES).filter(batch["is_sampled"]))
    yield _histograms(values, sample_weight)
    yield counts("sum", sample_weight * values.sum(axis=0, dtype=float), item=CONTINUOUS_FEATURES)


def _count_own(batch: pa.RecordBatch, features: Sequence[OwnFeature], weight: int) -> Iterator[pa.Table]:
    """Her features have any unit, so each bin is about 3% wider than the one before."""
    matrix = own.values_of(features, with_built_in_features(pa.table(batch)))
    for name, values in zip(own.column_names(features), matrix.T, strict=True):
        bins, bin_counts = np.unique(np.rint(32 * np.arcsinh(values * 1e9)).astype(np.int64), return_counts=True)
        yield counts("histogram", weight * bin_counts, item=name, variant=bins)
        yield counts("sum", weight * values.sum(), item=name)


def _histograms(values: np.ndarray, weight: int) -> pa.Table:
    """The occupied bins of each continuous feature."""
    zero_bin = HISTOGRAM_BINS // 2
    # Whole numbers near zero have a bin each; further out the bins widen.
    bins = np.rint(16 * np.arcsinh(values / 8)).clip(-zero_bin, zero_bin).astype(np.int64) + zero_bin
    # Each feature gets its own range of cells, so that one call counts them all.
    first_cells = HISTOGRAM_BINS * np.arange(len(CONTINUOUS_FEATURES))
    histogram = np.bincount((bins + first_cells).ravel())
    occupied = np.flatnonzero(histogram)
    feature_index, bin_index = np.divmod(occupied, HISTOGRAM_BINS)
    names = np.array(CONTINUOUS_FEATURES)[feature_index]
    return counts("histogram", weight * histogram[occupied], item=names, variant=bin_index)
