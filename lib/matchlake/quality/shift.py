"""Measures how one profile differs from another: an effect size and a p-value for each difference.

Rows of one game are nearly alike, so every test takes the games, not the rows, as its sample: a share of rows is
treated as if each game had either all of it or none, which is the most that it can vary.

Throughout, `before` is the reference and `after` is the current data.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from matchlake.quality.profile import ANY_ZONE, Profile, items, of_kind, total
from matchlake.quality.sequential import anytime_p_value

KINDS = ("unseen", "vanished", "changed", "rate", "divergence", "feature", "order")
KEY = ["kind", "zone", "item"]
COLUMNS = [*KEY, "reference_value", "value", "count", "effect", "p_value", "detail"]
# The family-wise error rate: the probability that a check finds anything between two samples of the same games.
FALSE_ALARM_RATE = 0.01
# The same for all the repeated checks of one model together.
REPEATED_FALSE_ALARM_RATE = 0.04
# A rate that moves by less than this share of rows is no news, whatever the ratio.
MIN_RATE_CHANGE = 0.005
# A card's variant is new if it was less than this share of the card's copies in the reference.
MAX_NEW_VARIANT_SHARE = 0.05
# A card stays in view for several of a game's rows, but seldom for all. So many copies count as one observation.
COPIES_PER_OBSERVATION = 10
# Puts a zone's variant into words, or gives None to have it ignored. Variants with the same words are the same.
DescribeVariant = Callable[[str, int], str | None]
SampleSize = np.ndarray | float


def measure(
    reference: Profile, current: Profile, describe_variant: DescribeVariant, windows: float | None = None
) -> pd.DataFrame:
    """One row for each thing compared. Its `evidence` is its `effect`, or 0 where sampling could explain that.

    If the comparison is repeated as games arrive, give the number of `windows` that `current` was chosen from.
    """
    parts = [
        *_presence_shifts(reference, current),
        _order_shifts(reference, current),
        _variant_shifts(reference, current, describe_variant),
        _zone_divergences(reference, current),
        _feature_shifts(reference, current),
    ]
    shifts = pd.concat([part for part in parts if len(part)], ignore_index=True).reindex(columns=COLUMNS)
    # In one check an unseen item is a fact. But rare cards never stop turning up, so over time it takes a test.
    is_unseen = shifts.kind == "unseen"
    if not windows:
        shifts["p_value"] = shifts.p_value.mask(is_unseen)
    else:
        games_before, games_after = total(reference, "games"), total(current, "games")
        shifts["p_value"] = repeated(shifts.p_value.to_numpy(float), games_before, games_after, windows)
    # The Bonferroni correction.
    test_count = shifts.p_value.count()
    shifts["p_value"] = (shifts.p_value * test_count).clip(upper=1)

    is_noise = shifts.p_value > (REPEATED_FALSE_ALARM_RATE if windows else FALSE_ALARM_RATE)
    is_share = (shifts.kind == "rate") | (is_unseen & bool(windows))
    is_slight = is_share & ((shifts.value - shifts.reference_value).abs() < MIN_RATE_CHANGE)
    shifts["evidence"] = shifts.effect.mask(is_noise | is_slight, 0)
    return shifts


def g_test(before: np.ndarray, after: np.ndarray, size_before: SampleSize, size_after: SampleSize) -> np.ndarray:
    """The p-value of a G-test of two shares. Unlike a z-test, it stays sound for rare items and unequal samples."""
    pooled = (before * size_before + after * size_after) / (size_before + size_after)
    statistic = 2 * size_before * _bernoulli_kl(before, pooled) + 2 * size_after * _bernoulli_kl(after, pooled)
    return special.chdtrc(1, np.maximum(np.nan_to_num(statistic, posinf=0), 0))


def repeated(p_value: np.ndarray, games_before: float, games_after: SampleSize, windows: float) -> np.ndarray:
    """A test's p-value, if it is made again after every game, and in so many windows."""
    effective_games = games_before * games_after / (games_before + games_after)
    return anytime_p_value(p_value, effective_games) * windows


def rate_effect(before: np.ndarray, after: np.ndarray, rows: SampleSize) -> np.ndarray:
    """The log2 ratio of two shares, without its sign. A share of zero counts as half a row, which keeps it finite."""
    return np.abs(np.log2(np.maximum(after, 0.5 / rows) / np.maximum(before, 0.5 / rows)))


def _bernoulli_kl(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def _joined_counts(reference: Profile, current: Profile, kind: str, *by: str) -> pd.DataFrame:
    """An outer join of the two profiles' counts, as `reference_count` and `count`."""
    both = {"reference_count": of_kind(reference, kind, *by), "count": of_kind(current, kind, *by)}
    return pd.DataFrame(both).fillna(0).sort_index().reset_index()


def _row_shares(reference: Profile, current: Profile, kind: str) -> pd.DataFrame:
    """For each zone and item, its share of the rows on both sides, and a test of the difference."""
    rows = _joined_counts(reference, current, kind, "zone", "item")
    before = rows.reference_count / total(reference, "rows")
    after = rows["count"] / total(current, "rows")
    p_value = g_test(before.to_numpy(), after.to_numpy(), total(reference, "games"), total(current, "games"))
    detail = [_share_change_text(old, new) for old, new in zip(before, after, strict=True)]
    return rows.assign(reference_value=before, value=after, p_value=p_value, detail=detail)


def _share_change_text(before: float, after: float) -> str:
    if before == 0:
        return f"new, in {after:.1%}"
    return f"{before:.1%} to {after:.1%}"


def _presence_shifts(reference: Profile, current: Profile) -> list[pd.DataFrame]:
    """The items that are unseen, those that vanished, and the rates of all others."""
    shares = _row_shares(reference, current, "present")
    in_reference = shares.item.isin(items(reference))
    in_current = shares.item.isin(items(current))
    is_any_zone = shares.zone == ANY_ZONE

    unseen = shares[~in_reference & ~is_any_zone]
    unseen = unseen.assign(kind="unseen", effect=unseen.value)

    vanished = shares[~in_current & is_any_zone]
    vanished = vanished.assign(kind="vanished", effect=vanished.reference_value)

    rates = shares[in_reference & in_current & ~is_any_zone]
    rows = min(total(reference, "rows"), total(current, "rows"))
    rates = rates.assign(kind="rate", effect=rate_effect(rates.reference_value, rates.value, rows))
    return [unseen, vanished, rates]


def _order_shifts(reference: Profile, current: Profile) -> pd.DataFrame:
    """The share of matches that each draft order gained."""
    orders = _row_shares(reference, current, "order")
    return orders.assign(kind="order", effect=(orders.value - orders.reference_value).clip(0))


def _variant_shifts(reference: Profile, current: Profile, describe_variant: DescribeVariant) -> pd.DataFrame:
    """For each card, the variant that gained most among those that the reference (almost) never had."""
    card = ["zone", "item"]
    copies = _joined_counts(reference, current, "copies", *card, "variant")
    copies["description"] = [
        describe_variant(zone, variant) for zone, variant in zip(copies.zone, copies.variant, strict=True)
    ]
    variants = copies.groupby([*card, "description"], as_index=False)[["reference_count", "count"]].sum()

    copies_before = variants.groupby(card).reference_count.transform("sum")
    copies_after = variants.groupby(card)["count"].transform("sum")
    before = variants.reference_count / copies_before
    after = variants["count"] / copies_after
    size_before = np.minimum(total(reference, "games"), copies_before / COPIES_PER_OBSERVATION)
    size_after = np.minimum(total(current, "games"), copies_after / COPIES_PER_OBSERVATION)
    commonest_before = variants.sort_values("reference_count").groupby(card).description.transform("last").sort_index()

    variants = variants.assign(
        kind="changed",
        reference_value=before,
        value=after,
        effect=after - before,
        p_value=g_test(before.to_numpy(), after.to_numpy(), size_before.to_numpy(), size_after.to_numpy()),
        detail=[f"{old} to {new}" for old, new in zip(commonest_before, variants.description, strict=True)],
    )
    is_new = (before < MAX_NEW_VARIANT_SHARE) & (after > before)
    return variants[is_new].sort_values("effect").groupby(card).tail(1)


def _zone_divergences(reference: Profile, current: Profile) -> pd.DataFrame:
    """For each zone, the Jensen-Shannon divergence between its two distributions of items."""
    presence = _joined_counts(reference, current, "present", "zone", "item")
    divergences = []
    for zone, rows in presence[presence.zone != ANY_ZONE].groupby("zone"):
        total_before = rows.reference_count.sum()
        total_after = rows["count"].sum()
        if total_before == 0 or total_after == 0:
            continue
        before = rows.reference_count / total_before
        after = rows["count"] / total_after
        # Each game counts for as many items as an average row has in the zone.
        size_before = total(reference, "games") * total_before / total(reference, "rows")
        size_after = total(current, "games") * total_after / total(current, "rows")
        bits = _jensen_shannon_bits(before, after)
        divergences.append(
            {
                "kind": "divergence",
                "zone": zone,
                "item": zone,
                "effect": bits,
                "p_value": _multinomial_g_test(before, after, size_before, size_after),
                "detail": f"{bits:.3f} bits",
            }
        )
    return pd.DataFrame(divergences)


def _jensen_shannon_bits(before: pd.Series, after: pd.Series) -> float:
    mixture = (before + after) / 2
    return (special.rel_entr(before, mixture) + special.rel_entr(after, mixture)).sum() / (2 * np.log(2))


def _multinomial_g_test(before: pd.Series, after: pd.Series, size_before: float, size_after: float) -> float:
    """The p-value that two samples come from one distribution."""
    pooled = (before * size_before + after * size_after) / (size_before + size_after)
    terms = size_before * special.rel_entr(before, pooled) + size_after * special.rel_entr(after, pooled)
    degrees_of_freedom = max(len(before) - 1, 1)
    return special.chdtrc(degrees_of_freedom, max(2 * terms.sum(), 0))


def _feature_shifts(reference: Profile, current: Profile) -> pd.DataFrame:
    """For each feature, the Kolmogorov-Smirnov distance between its two histograms."""
    bins = _joined_counts(reference, current, "histogram", "item", "variant")
    by_feature = bins.groupby("item")[["reference_count", "count"]]
    cdfs = by_feature.cumsum() / by_feature.transform("sum")
    rows = by_feature.sum().query("reference_count > 0 and count > 0")
    distance = (cdfs.reference_count - cdfs["count"]).abs().groupby(bins.item).max()[rows.index]
    size_before = rows.reference_count.clip(upper=total(reference, "games"))
    size_after = rows["count"].clip(upper=total(current, "games"))
    effective_size = 1 / (1 / size_before + 1 / size_after)
    mean_before = of_kind(reference, "sum", "item")[rows.index] / rows.reference_count
    mean_after = of_kind(current, "sum", "item")[rows.index] / rows["count"]
    shifts = {
        "kind": "feature",
        "zone": "",
        "reference_value": mean_before,
        "value": mean_after,
        "effect": distance,
        "p_value": special.kolmogorov(distance * effective_size**0.5),
        "detail": [f"mean {old:.3g} to {new:.3g}" for old, new in zip(mean_before, mean_after, strict=True)],
    }
    return pd.DataFrame(shifts, rows.index).reset_index()
