"""Measures how one profile differs from another, and how likely sampling alone is to explain each difference.

Rows of one game are nearly alike, so every test takes the games, not the rows, as its sample: a share of rows is
treated as if each game had either all of it or none, which is the most that it can vary.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from matchlake.quality.profile import Profile, items, of_kind, total

KINDS = ("unseen", "vanished", "changed", "rate", "divergence", "feature", "order")
COLUMNS = ["kind", "zone", "item", "reference_value", "value", "count", "effect", "p_value", "detail"]
# The chance that a whole check finds anything significant between two samples of the same games.
FALSE_ALARM_RATE = 0.01
# A rate that moves by less than this share of rows is no news, whatever the ratio.
LEAST_RATE_CHANGE = 0.005
# Gives a variant in words, or None for one that is to be ignored. Variants with the same words are the same.
Describe = Callable[[str, int], str | None]


def measure(reference: Profile, current: Profile, describe: Describe) -> pd.DataFrame:
    """One row for each thing compared. `evidence` is its effect, or 0 where sampling could explain it."""
    games = total(reference, "games"), total(current, "games")
    presence = _shares(reference, current, "present", games)
    is_known = presence.item.isin(items(reference))
    is_gone = ~presence.item.isin(items(current))
    in_zone = presence.zone != ""
    unseen = presence[~is_known & in_zone].assign(kind="unseen", effect=lambda rows: rows.value, p_value=np.nan)
    vanished = presence[is_gone & ~in_zone].assign(kind="vanished", effect=lambda rows: rows.reference_value)
    rates = presence[is_known & ~is_gone & in_zone].assign(kind="rate")
    floor = 0.5 / min(total(reference, "rows"), total(current, "rows"))
    rates["effect"] = np.abs(np.log2(rates.value.clip(floor) / rates.reference_value.clip(floor)))
    orders = _shares(reference, current, "order", games).assign(kind="order")
    orders["effect"] = (orders.value - orders.reference_value).clip(0)
    parts = [unseen, vanished, rates, orders, _changes(reference, current, games, describe)]
    parts += [_divergences(reference, current, games), _features(reference, current, games)]
    found = pd.concat([part for part in parts if len(part)], ignore_index=True).reindex(columns=COLUMNS)
    found["p_value"] = (found.p_value * found.p_value.count()).clip(upper=1)
    is_slight = (found.kind == "rate") & ((found.value - found.reference_value).abs() < LEAST_RATE_CHANGE)
    found["evidence"] = found.effect.mask((found.p_value > FALSE_ALARM_RATE) | is_slight, 0)
    return found


def share_test(
    before: np.ndarray, after: np.ndarray, trials: tuple[np.ndarray | float, np.ndarray | float]
) -> np.ndarray:
    """The p-value of a G-test of two shares. Unlike a z-test, it stays sound for rare items and unequal samples."""
    pooled = (before * trials[0] + after * trials[1]) / (trials[0] + trials[1])
    statistic = sum(
        2 * count * (special.rel_entr(share, pooled) + special.rel_entr(1 - share, 1 - pooled))
        for share, count in zip((before, after), trials, strict=True)
    )
    return special.chdtrc(1, np.maximum(np.nan_to_num(statistic, posinf=0), 0))


def _side_by_side(reference: Profile, current: Profile, kind: str, *by: str) -> pd.DataFrame:
    both = {"before": of_kind(reference, kind, *by), "count": of_kind(current, kind, *by)}
    return pd.DataFrame(both).fillna(0).sort_index().reset_index()


def _shares(reference: Profile, current: Profile, kind: str, games: tuple[float, float]) -> pd.DataFrame:
    rows = _side_by_side(reference, current, kind, "zone", "item")
    before, after = rows.before / total(reference, "rows"), rows["count"] / total(current, "rows")
    detail = [
        f"{old:.1%} to {new:.1%}" if old else f"new, in {new:.1%}" for old, new in zip(before, after, strict=True)
    ]
    p_value = share_test(before.to_numpy(), after.to_numpy(), games)
    return rows.assign(reference_value=before, value=after, p_value=p_value, detail=detail)


def _changes(reference: Profile, current: Profile, games: tuple[float, float], describe: Describe) -> pd.DataFrame:
    """For each card, its commonest form among those that the reference (almost) never had."""
    copies = _side_by_side(reference, current, "copies", "zone", "item", "variant")
    copies["form"] = [describe(zone, variant) for zone, variant in zip(copies.zone, copies.variant, strict=True)]
    forms = copies.groupby(["zone", "item", "form"], as_index=False)[["before", "count"]].sum()
    of_card = forms.groupby(["zone", "item"])
    before, after = of_card.before.transform("sum"), of_card["count"].transform("sum")
    usual = forms.sort_values("before").groupby(["zone", "item"]).form.transform("last")
    # A card stays in view for several of a game's rows, but seldom for all.
    trials = np.minimum(games[0], before / 10).to_numpy(), np.minimum(games[1], after / 10).to_numpy()
    forms = forms.assign(kind="changed", reference_value=forms.before / before, value=forms["count"] / after)
    forms["p_value"] = share_test(forms.reference_value.to_numpy(), forms.value.to_numpy(), trials)
    forms["detail"] = [f"{old} to {new}" for old, new in zip(usual.sort_index(), forms.form, strict=True)]
    novel = forms[(forms.reference_value < 0.05) & (forms.value > forms.reference_value)]
    return (
        novel.assign(effect=novel.value - novel.reference_value).sort_values("effect").groupby(["zone", "item"]).tail(1)
    )


def _divergences(reference: Profile, current: Profile, games: tuple[float, float]) -> pd.DataFrame:
    found = []
    for zone, rows in _side_by_side(reference, current, "present", "zone", "item").query("zone != ''").groupby("zone"):
        sizes = rows.before.sum(), rows["count"].sum()
        if not min(sizes):
            continue
        before, after = rows.before / sizes[0], rows["count"] / sizes[1]
        draws = games[0] * sizes[0] / total(reference, "rows"), games[1] * sizes[1] / total(current, "rows")
        pooled, middle = (before * draws[0] + after * draws[1]) / sum(draws), (before + after) / 2
        statistic = 2 * (draws[0] * special.rel_entr(before, pooled) + draws[1] * special.rel_entr(after, pooled)).sum()
        bits = (special.rel_entr(before, middle) + special.rel_entr(after, middle)).sum() / (2 * np.log(2))
        p_value = special.chdtrc(max(len(rows) - 1, 1), max(statistic, 0))
        found.append(
            {
                "kind": "divergence",
                "zone": zone,
                "item": zone,
                "effect": bits,
                "p_value": p_value,
                "detail": f"{bits:.3f} bits",
            }
        )
    return pd.DataFrame(found)


def _features(reference: Profile, current: Profile, games: tuple[float, float]) -> pd.DataFrame:
    found = []
    sums = of_kind(reference, "sum", "item"), of_kind(current, "sum", "item")
    for name, bins in _side_by_side(reference, current, "histogram", "item", "variant").groupby("item"):
        sizes = bins.before.sum(), bins["count"].sum()
        if not min(sizes):
            continue
        distance = (bins.before.cumsum() / sizes[0] - bins["count"].cumsum() / sizes[1]).abs().max()
        trials = 1 / (1 / min(games[0], sizes[0]) + 1 / min(games[1], sizes[1]))
        before, after = sums[0][name] / sizes[0], sums[1][name] / sizes[1]
        row = {
            "kind": "feature",
            "zone": "",
            "item": name,
            "reference_value": before,
            "value": after,
            "effect": distance,
        }
        found.append(
            row | {"p_value": special.kolmogorov(distance * trials**0.5), "detail": f"mean {before:.3g} to {after:.3g}"}
        )
    return pd.DataFrame(found)
