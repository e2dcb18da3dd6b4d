"""Profiles of snapshots, for shift checks and for a model's vocabulary."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.hearthstone.features.cards import ATTACK, CARD_COLUMNS, COST, MAX_HEALTH, SPELL, TYPE, ZONE, ZONES, Cards
from matchlake.hearthstone.features.encoder import HERO_COLUMNS, numeric
from matchlake.hearthstone.features.extraction import NUMERIC
from matchlake.hearthstone.tables import GAME
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality import drift, suites
from matchlake.quality.profile import GAME_ID, Profile, counts, item_counts, items, profile

# Without game ids, this many rows count as one game. A game gives about 43; long games weigh more than short ones.
ROWS_PER_GAME = 50
# Features are profiled on a sample of about this many rows, cards on all.
FEATURE_SAMPLE_ROWS = 50_000
MEASURES = [name for name in NUMERIC if name not in HERO_COLUMNS]
FORM = [TYPE, COST, ATTACK, MAX_HEALTH]
BINS = 257


def profile_of(features: DataFrame, rows: int, known: Collection[str] | None = None) -> Profile:
    """`rows` is about how many there are. With `known`, the rows that have any other card are counted too."""

    def count(batch: pa.RecordBatch) -> Iterator[pa.Table]:
        cards = Cards.unpack(batch)
        forms = np.ascontiguousarray(cards.stats[:, FORM]).view(np.int64)[:, 0]
        yield from item_counts(cards.owner, cards.stats[:, ZONE], cards.name, forms, ZONES, cards.names, known)
        yield counts("rows", len(batch))
        yield counts("games", batch["game_id"].null_count / ROWS_PER_GAME)
        yield counts(GAME_ID, 1, item=batch["game_id"].drop_null().unique().to_numpy(False))
        heroes, rows_with = np.unique([batch[name].to_numpy() for name in HERO_COLUMNS], return_counts=True)
        yield counts("hero", rows_with, variant=heroes)
        values = numeric(batch.select(MEASURES).filter(batch["is_sampled"]))
        # Whole numbers near zero have a bin each; further out the bins widen.
        bins = np.rint(16 * np.arcsinh(values / 8)).clip(-(BINS // 2), BINS // 2).astype(np.int64) + BINS // 2
        histogram = np.bincount((bins + BINS * np.arange(len(MEASURES))).ravel())
        filled = np.flatnonzero(histogram)
        yield counts("histogram", histogram[filled], item=np.array(MEASURES)[filled // BINS], variant=filled % BINS)
        yield counts("sum", values.sum(axis=0, dtype=float), item=MEASURES)

    is_sampled = F.pmod(F.xxhash64("gamestate_id"), F.lit(max(rows // FEATURE_SAMPLE_ROWS, 1))) == 0
    return profile(features, count, [*CARD_COLUMNS, "game_id", *NUMERIC], [is_sampled.alias("is_sampled")])


def form_of(variant: int) -> list[int]:
    """A card's type, cost, attack and full health."""
    return np.array([variant], np.int64).view("<i2").tolist()


def _describe(zone: str, variant: int) -> str:
    kind, cost, attack, health = form_of(variant)
    # On a board, buffs change attack and health all the time.
    return f"{cost} mana" if zone != "hand" or kind == SPELL else f"{cost} mana {attack}/{health}"


CARDS = drift.Subject(GAME, "cards", "rows", "Retrain on labelled games from the new data.", _describe)


def check(
    lake: Lake,
    name: str,
    features: DataFrame,
    rows: int,
    reference: tuple[str, Profile],
    suite: suites.Suite,
    fail_on_shift: bool,
) -> Summary:
    current = profile_of(features, rows, items(reference[1]))
    return drift.check(lake, CARDS, (name, current), reference, suite, fail_on_shift)
