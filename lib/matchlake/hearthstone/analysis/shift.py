"""Checks a dataset's cards and features for shift from a reference."""

from collections.abc import Sequence

from matchlake.hearthstone.features.cards import SPELL
from matchlake.hearthstone.features.kept_profiles import profile_of_datasets
from matchlake.hearthstone.features.own import OwnFeature
from matchlake.hearthstone.features.profiling import variant_stats
from matchlake.hearthstone.tables import GAME
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary
from matchlake.quality import drift, suites
from matchlake.quality.profile import Profile, items


def _describe_variant(zone: str, variant: int) -> str:
    """The printed stats of a card. A card whose description changes has been rebalanced."""
    card_type, cost, attack, health = variant_stats(variant)
    # On a board, buffs change attack and health all the time.
    if zone != "hand" or card_type == SPELL:
        return f"{cost} mana"
    return f"{cost} mana {attack}/{health}"


CARDS = drift.GameTerms(GAME, "cards", "rows", "Retrain on labelled games from the new data.", _describe_variant)


def check(
    lake: Lake,
    datasets: Sequence[str],
    reference: tuple[str, Profile],
    own_features: Sequence[OwnFeature],
    suite: suites.Suite,
    fail_on_shift: bool,
) -> Summary:
    """Compare the datasets' profile with a reference, given as its name and its profile."""
    _, reference_profile = reference
    current = profile_of_datasets(lake, datasets, items(reference_profile), own_features)
    return drift.check(lake, CARDS, (", ".join(datasets), current), reference, suite, fail_on_shift)
