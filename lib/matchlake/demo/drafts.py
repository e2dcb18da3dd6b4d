"""Synthetic drafts: heroes with roles, teams with favourites, and a meta that shifts with each patch."""

from collections.abc import Iterator
from typing import Any

import numpy as np

Record = dict[str, Any]
# Capitals pick and small letters ban; A moves first.
ORDERS = ("ababABBAababBABAabAB", "abababABBAababBABAabAB")

# Heroes take turns at four archetypes. Each has a noun for the hero's name, roles, and a quota in a team.
NOUNS = ("Blade", "Oracle", "Ram", "Trickster")
ROLES = (["Carry"], ["Support"], ["Initiator"], ["Carry", "Support"])
QUOTAS = np.array([2, 2, 1, 1])
ARCHETYPE_COUNT = 4
SUPPORT = 1
OVER_QUOTA_PENALTY = 4.0

PREFIXES = ("Ash", "Bog", "Cliff", "Dawn", "Echo", "Fen", "Glade", "Hail", "Iron", "Jade", "Kelp", "Lava", "Moss")
TEAM_COUNT = 8
MAX_HEROES = 64


def heroes(count: int = 48) -> list[Record]:
    """Heroes as OpenDota lists them. The name tells the role: Blades carry, and Oracles support."""
    records = []
    for index in range(count):
        prefix, archetype = divmod(index, ARCHETYPE_COUNT)
        name = f"{PREFIXES[prefix]} {NOUNS[archetype]}"
        records.append({"id": index + 1, "localized_name": name, "roles": ROLES[archetype]})
    return records


def teams() -> list[Record]:
    return [{"team_id": index + 1, "name": f"{PREFIXES[index]} Synthetics"} for index in range(TEAM_COUNT)]


def matches(count: int, seed: int, patch: int = 0, hero_count: int = 48, first_id: int = 1) -> Iterator[Record]:
    """Matches as OpenDota gives them. Patch 0 is named 1.00, and odd patches have another draft order."""
    rng = np.random.default_rng(seed)
    strength, favourites = _hero_traits(patch, hero_count)
    for match_id in range(first_id, first_id + count):
        radiant, dire = rng.choice(TEAM_COUNT, 2, replace=False)
        draft = _draft(ORDERS[patch % 2], strength + favourites[[radiant, dire]], rng)
        yield {
            "match_id": match_id,
            "start_time": 1_700_000_000 + 600 * match_id,
            "patch": f"1.{patch:02}",
            "game_mode": 2,
            "leagueid": 1 + match_id % 3,
            "radiant_win": _radiant_wins(draft, strength, rng),
            "radiant_team_id": int(radiant) + 1,
            "dire_team_id": int(dire) + 1,
            "picks_bans": draft,
        }


def _hero_traits(patch: int, hero_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each hero's strength in this patch, and each team's liking for each hero. Neither depends on the seed."""
    # Drawn for MAX_HEROES, so that adding heroes leaves the others as they were.
    rng = np.random.default_rng(0)
    favourites = rng.normal(0, 0.7, (TEAM_COUNT, MAX_HEROES))[:, :hero_count]
    base_strength = rng.normal(0, 0.7, MAX_HEROES)[:hero_count]
    patch_change = np.random.default_rng(patch + 1).normal(0, 0.5, hero_count)
    return base_strength + patch_change, favourites


def _draft(order: str, preferences: np.ndarray, rng: np.random.Generator) -> list[Record]:
    """One match's picks and bans. `preferences` is (sides, heroes): each side's logits at the start."""
    hero_count = preferences.shape[1]
    archetype = np.arange(hero_count) % ARCHETYPE_COUNT
    is_support = archetype == SUPPORT
    is_free = np.ones(hero_count, bool)
    picked = np.zeros((2, ARCHETYPE_COUNT))
    first_side = int(rng.integers(2))

    steps = []
    for index, letter in enumerate(order):
        side = first_side if letter in "aA" else 1 - first_side
        is_pick = letter.isupper()
        # A side picks what it wants, and bans what its enemy wants.
        wanting_side = side if is_pick else 1 - side
        penalties = np.where(picked[wanting_side] >= QUOTAS, OVER_QUOTA_PENALTY, 0.0)
        logits = preferences[wanting_side] - penalties[archetype]
        if is_pick:
            logits[is_support] += 1.5 - picked[side].sum()  # Supports go early.
        # Adding Gumbel noise and taking the maximum samples from the softmax.
        hero = int(np.argmax(np.where(is_free, logits + rng.gumbel(size=hero_count), -np.inf)))
        is_free[hero] = False
        if is_pick:
            picked[side, archetype[hero]] += 1
        steps.append({"is_pick": is_pick, "hero_id": hero + 1, "team": side, "order": index})
    return steps


def _radiant_wins(draft: list[Record], strength: np.ndarray, rng: np.random.Generator) -> bool:
    """The stronger line-up wins more often."""
    side_strength = [0.0, 0.0]
    for step in draft:
        if step["is_pick"]:
            side_strength[step["team"]] += strength[step["hero_id"] - 1]
    radiant, dire = side_strength
    return bool(rng.logistic(0.3 * (radiant - dire)) > 0)
