"""The aspects in which two snapshots can differ, such as a board or a hero's health, and their changes in words."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

Snapshot = dict[str, Any]
Path = tuple[str, ...]
A_CARD, A_SECRET = "a card", "a secret"
TRAIT_TITLES = {
    "can_attack": "a ready attack",
    "frozen": "a freeze",
    "shield": "Divine Shield",
    "stealth": "Stealth",
    "taunt": "Taunt",
    "windfury": "Windfury",
    "poisonous": "Poisonous",
}
# The game allows five. This bounds what a freak record could ask for.
MAX_SECRETS = 64


@dataclass(frozen=True)
class Aspect:
    name: str
    # The fields of a snapshot that belong to it.
    paths: tuple[Path, ...]
    # From the states before and after.
    describe: Callable[[Snapshot, Snapshot], str]

    def differs(self, before: Snapshot, after: Snapshot) -> bool:
        return any(value_at(before, path) != value_at(after, path) for path in self.paths)

    def taken_from(self, source: Snapshot, into: Snapshot) -> Snapshot:
        """A state that is `into`, but for this aspect."""
        for path in self.paths:
            into = with_value(into, path, value_at(source, path))
        return into


def value_at(snapshot: Snapshot, path: Path) -> Any:
    value: Any = snapshot
    for name in path:
        value = value[name] if value and name in value else None
    return value


def with_value(record: Snapshot | None, path: Path, value: Any) -> Snapshot:
    """A copy with one field changed."""
    record = record or {}
    name, *rest = path
    return record | {name: with_value(record.get(name), tuple(rest), value) if rest else value}


def listed(names: list[str]) -> str:
    """`Wisp x2, Yeti, 3 cards`."""

    def copies(name: str, count: int) -> str:
        return f"{count} {name.removeprefix('a ')}s" if name in (A_CARD, A_SECRET) else f"{name} x{count}"

    return ", ".join(copies(name, count) if count > 1 else name for name, count in Counter(names).items())


def missing_from(names: list[str], others: list[str]) -> list[str]:
    return list((Counter(names) - Counter(others)).elements())


def names_of(cards: list[Snapshot] | None) -> list[str]:
    return [(card and card["name"]) or A_CARD for card in cards or []]


def _gains_and_losses(before: list[str], after: list[str]) -> str:
    changes = {"gained": missing_from(after, before), "lost": missing_from(before, after)}
    return " and ".join(f"{verb} {listed(names)}" for verb, names in changes.items() if names)


def _health(side: str, before: Snapshot, after: Snapshot) -> str:
    def in_words(hero: Snapshot) -> str:
        return f"{hero['hp']} with {hero['armor']} armor" if hero["armor"] else str(hero["hp"])

    old, new = (in_words(state[side]["hero"]) for state in (before, after))
    return f"went from {old} to {new}" if old != new else "gained or lost its immunity"


def _board(side: str, before: Snapshot, after: Snapshot) -> str:
    def names(state: Snapshot) -> list[str]:
        dormant = value_at(state, (f"{side}_extras", "dormant"))
        return names_of(state[side]["played_cards"]) + names_of(state[side]["locations"]) + names_of(dormant)

    def totals(state: Snapshot) -> str:
        minions = state[side]["played_cards"]
        return f"{sum(card['attack'] for card in minions)}/{sum(card['hp_current'] for card in minions)}"

    def traits(state: Snapshot) -> list[str]:
        return [title for card in state[side]["played_cards"] for name, title in TRAIT_TITLES.items() if card[name]]

    if change := _gains_and_losses(names(before), names(after)):
        return change
    if totals(before) != totals(after):
        return f"went from {totals(before)} to {totals(after)} in attack/health"
    return _gains_and_losses(traits(before), traits(after)) or "changed in its minions' places or stats"


def _hand(side: str, before: Snapshot, after: Snapshot) -> str:
    old, new = (state[side]["stats"]["hand_count"] for state in (before, after))
    change = _gains_and_losses(names_of(before[side].get("hand")), names_of(after[side].get("hand")))
    return change or (
        f"went from {old} to {new} cards" if old != new else "kept its size, with a change in the deck or in costs"
    )


def _weapon(side: str, before: Snapshot, after: Snapshot) -> str:
    def names(state: Snapshot) -> list[str]:
        has_weapon = state[side]["hero"]["weapon_durability"] > 0
        return [value_at(state, (f"{side}_extras", "weapon")) or "a weapon"] if has_weapon else []

    if change := _gains_and_losses(names(before), names(after)):
        return change
    for field, title in (("attack", "attack"), ("weapon_durability", "weapon durability")):
        if (old := before[side]["hero"][field]) != (new := after[side]["hero"][field]):
            return f"went from {old} to {new} {title}"
    return "was frozen" if value_at(after, (f"{side}_extras", "hero_frozen")) else "is no longer frozen"


def _secrets(side: str, before: Snapshot, after: Snapshot) -> str:
    def names(state: Snapshot) -> list[str]:
        extras = state[f"{side}_extras"] or {}
        secrets = extras.get("secrets") if side == "player" else None
        named = [name for name in secrets or [] if name]
        return (named or [A_SECRET] * min(extras.get("secret_count") or 0, MAX_SECRETS)) + names_of(
            extras.get("quests")
        )

    return _gains_and_losses(names(before), names(after)) or "made progress"


def _mana(before: Snapshot, after: Snapshot) -> str:
    old, new = (state["player"]["stats"] for state in (before, after))
    if before["turn"] != after["turn"]:
        theirs = after["opponent"]["stats"]["crystals_all"]
        behind = f", while they are at {theirs} crystals" if theirs > new["crystals_all"] else ""
        return f"was refilled to {new['crystals_current']}{behind}"
    if old["crystals_all"] != new["crystals_all"]:
        return f"went from {old['crystals_all']} to {new['crystals_all']} crystals"
    if old["crystals_current"] != new["crystals_current"]:
        return f"went from {old['crystals_current']} to {new['crystals_current']}"
    if before["opponent"]["stats"]["crystals_all"] != after["opponent"]["stats"]["crystals_all"]:
        return f"stayed, and they are now at {after['opponent']['stats']['crystals_all']} crystals"
    return "stayed, with a change in overload or hero power"


def _paths(side: str, own: str = "", hero: str = "", stats: str = "", extras: str = "") -> tuple[Path, ...]:
    """Each argument names fields of that part of a side, with spaces between them."""
    parts = {(side,): own, (side, "hero"): hero, (side, "stats"): stats, (f"{side}_extras",): extras}
    return tuple((*part, name) for part, names in parts.items() for name in names.split())


def _of_side(side: str, owner: str) -> list[Aspect]:
    health = _paths(side, hero="hp armor", extras="hero_immune")
    board = _paths(side, "played_cards locations", stats="played_minions_count spell_dmg_bonus", extras="dormant")
    hand = _paths(side, "hand" if side == "player" else "", stats="hand_count deck_count fatigue_damage")
    weapon = _paths(side, hero="attack weapon_durability", extras="weapon weapon_attack hero_frozen")
    secrets = _paths(side, extras="secret_count secrets quests")
    return [
        Aspect(f"{owner} health", health, partial(_health, side)),
        Aspect(f"{owner} board", board, partial(_board, side)),
        Aspect(f"{owner} hand", hand, partial(_hand, side)),
        Aspect(f"{owner} hero", weapon, partial(_weapon, side)),
        Aspect(f"{owner} secrets/quests", secrets, partial(_secrets, side)),
    ]


def _mana_paths(side: str) -> tuple[Path, ...]:
    extras = "overload_locked overload_owed hero_power hero_power_cost"
    return _paths(side, hero="special_skill_used", stats="crystals_all crystals_current", extras=extras)


OWN_HAND = "your hand"
ASPECTS = (
    *_of_side("player", "your"),
    *_of_side("opponent", "their"),
    # Both sides gain a crystal with each turn, so apart these would be large and cancel out.
    Aspect("your mana", (("turn",), *_mana_paths("player"), *_mana_paths("opponent")), _mana),
)
