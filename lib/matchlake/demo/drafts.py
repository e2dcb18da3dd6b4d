"""Synthetic drafts: heroes with roles, teams with favourites, and a meta that shifts with each patch."""

from collections.abc import Iterator
from typing import Any

import numpy as np

Record = dict[str, Any]
# Capitals pick and small letters ban; A moves first.
ORDERS = ("ababABBAababBABAabAB", "abababABBAababBABAabAB")
ROLES = (["Carry"], ["Support"], ["Initiator"], ["Carry", "Support"])
# How many of each role a team wants.
WANTED = np.array([2, 2, 1, 1])
TITLES = ("Ash", "Bog", "Cliff", "Dawn", "Echo", "Fen", "Glade", "Hail", "Iron", "Jade", "Kelp", "Lava", "Moss")
CALLINGS = ("Blade", "Oracle", "Ram", "Trickster")
TEAMS = 8


def heroes(count: int = 48) -> list[Record]:
    """A hero's calling tells its role: Blades carry, Oracles support."""
    return [
        {
            "id": number + 1,
            "localized_name": f"{TITLES[number // 4]} {CALLINGS[number % 4]}",
            "roles": ROLES[number % 4],
        }
        for number in range(count)
    ]


def teams() -> list[Record]:
    return [{"team_id": number + 1, "name": f"{TITLES[number]} Synthetics"} for number in range(TEAMS)]


def matches(count: int, seed: int, patch: int = 0, hero_count: int = 48, first_id: int = 1) -> Iterator[Record]:
    """Patch 0 is named 1.00. Odd patches have another draft order."""
    dice = np.random.default_rng(seed)
    lasting = np.random.default_rng(0)
    favourites, strength = lasting.normal(0, 0.7, (TEAMS, 64))[:, :hero_count], lasting.normal(0, 0.7, 64)[:hero_count]
    strength += np.random.default_rng(patch + 1).normal(0, 0.5, hero_count)
    role = np.arange(hero_count) % 4
    for match_id in range(first_id, first_id + count):
        sides, first = dice.choice(TEAMS, 2, replace=False), dice.integers(2)
        filled, power, is_free = np.zeros((2, 4)), np.zeros(2), np.ones(hero_count, bool)
        draft = []
        for order, letter in enumerate(ORDERS[patch % 2]):
            team, is_pick = int(first + (letter in "bB")) % 2, letter.isupper()
            needy = team if is_pick else 1 - team
            appeal = strength + favourites[sides[needy]] - 4.0 * (filled[needy] >= WANTED)[role]
            appeal += (role == 1) * (1.5 - filled[needy].sum()) * is_pick  # Supports go early.
            hero = int(np.argmax(np.where(is_free, appeal + dice.gumbel(size=hero_count), -np.inf)))
            is_free[hero] = False
            filled[team, role[hero]] += is_pick
            power[team] += is_pick * strength[hero]
            draft.append({"is_pick": is_pick, "hero_id": hero + 1, "team": team, "order": order})
        yield {
            "match_id": match_id,
            "start_time": 1_700_000_000 + 600 * match_id,
            "patch": f"1.{patch:02}",
            "game_mode": 2,
            "leagueid": 1 + match_id % 3,
            "radiant_win": bool(dice.logistic(0.3 * (power[0] - power[1])) > 0),
            "radiant_team_id": int(sides[0]) + 1,
            "dire_team_id": int(sides[1]) + 1,
            "picks_bans": draft,
        }
