"""Synthetic card games: two bots that move at random, under rules much simpler than Hearthstone's."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Record = dict[str, Any]
HEROES = (25, 326, 390, 494, 612, 754)
ADJECTIVES = ("Amber", "Brass", "Cinder", "Dusk", "Ember", "Frost", "Gale", "Hollow")
NOUNS = ("Hound", "Sentry", "Drake", "Golem", "Bolt")
FLAGS = ("charge", "forgetful", "freezing", "poisonous", "shield", "stealth", "taunt", "windfury")


def card(number: int) -> Record:
    """The same number always gives the same card. Every fifth is a spell that damages the enemy hero."""
    dice = random.Random(number)
    series, index = divmod(number, len(ADJECTIVES) * len(NOUNS))
    name = f"{ADJECTIVES[index // len(NOUNS)]} {NOUNS[index % len(NOUNS)]}" + (f" {series + 1}" if series else "")
    cost = dice.randint(1, 6)
    basics = {"name": name, "id": number, "crystals_cost": cost}
    if NOUNS[index % len(NOUNS)] == "Bolt":
        return basics | {"type": "SPELL"}
    traits = {flag: flag in ("charge", "taunt") and dice.random() < 0.2 for flag in FLAGS}
    return basics | traits | {"type": "MINION", "attack": cost + dice.randint(-1, 1), "hp": cost + dice.randint(0, 2)}


@dataclass
class Side:
    hero: int
    deck: list[Record]
    hp: int = 20
    crystals: int = 0
    mana: int = 0
    fatigue: int = 0
    hand: list[Record] = field(default_factory=list)
    board: list[Record] = field(default_factory=list)

    def draw(self) -> None:
        if not self.deck:
            self.fatigue += 1
            self.hp -= self.fatigue
        elif len(self.hand) < 10:
            self.hand.append(self.deck.pop())

    def view(self) -> Record:
        hero = {"hero_card_id": self.hero, "hp": self.hp, "armor": 0, "attack": 0}
        return {
            "hero": hero | {"special_skill_used": False, "weapon_durability": 0},
            "stats": {
                "crystals_all": self.crystals,
                "crystals_current": self.mana,
                "deck_count": len(self.deck),
                "fatigue_damage": self.fatigue,
                "hand_count": len(self.hand),
                "played_minions_count": len(self.board),
                "spell_dmg_bonus": 0,
            },
            "played_cards": [dict(minion) for minion in self.board],
        }


def snapshots(games: int, seed: int, cards: int = 24, first_id: int = 1, game_ids: bool = False) -> Iterator[Record]:
    """Labelled states, one before each move of the first player. More `cards` brings new ones."""
    dice = random.Random(seed)
    pool = [card(number) for number in range(cards)]
    for game in range(games):
        sides = [Side(dice.choice(HEROES), dice.choices(pool, k=20)) for _ in range(2)]
        states = list(_play(sides[0], sides[1], dice))
        for step, state in enumerate(states):
            identity = {"game_id": f"synthetic-{seed}-{game}", "game_step": step} if game_ids else {}
            yield {"gamestate_id": first_id + step, "decision": int(sides[0].hp > 0), **identity, **state}
        first_id += len(states)


def _play(player: Side, opponent: Side, dice: random.Random) -> Iterator[Record]:
    for side in (player, opponent) * 3 + (opponent,):
        side.draw()
    while True:
        for side, enemy in ((player, opponent), (opponent, player)):
            side.mana = side.crystals = min(side.crystals + 1, 10)
            side.draw()
            for minion in side.board:
                minion["can_attack"] = minion["attack"] > 0
            has_moved = True
            while has_moved and min(side.hp, enemy.hp) > 0:
                if side is player:
                    own = side.view() | {"hand": list(side.hand)}
                    yield {"turn": 17 - len(side.deck) + side.fatigue, "player": own, "opponent": enemy.view()}
                has_moved = _move(side, enemy, dice)
            if min(side.hp, enemy.hp) <= 0:
                return


def _move(side: Side, enemy: Side, dice: random.Random) -> bool:
    playable = [held for held in side.hand if held["crystals_cost"] <= side.mana and len(side.board) < 7]
    ready = [minion for minion in side.board if minion["can_attack"]]
    if playable:
        played = dice.choice(playable)
        side.hand.remove(played)
        side.mana -= played["crystals_cost"]
        if played["type"] == "SPELL":
            enemy.hp -= played["crystals_cost"]
        else:
            minion = {key: value for key, value in played.items() if key not in ("type", "hp")}
            fresh = {
                "hp_current": played["hp"],
                "hp_max": played["hp"],
                "can_attack": played["charge"],
                "frozen": False,
            }
            side.board.append(minion | fresh)
    elif ready:
        attacker = dice.choice(ready)
        attacker["can_attack"] = False
        targets: list[Any] = [minion for minion in enemy.board if minion["taunt"]] or [None, *enemy.board]
        if target := dice.choice(targets):
            target["hp_current"] -= attacker["attack"]
            attacker["hp_current"] -= target["attack"]
        else:
            enemy.hp -= attacker["attack"]
        for owner in (side, enemy):
            owner.board = [minion for minion in owner.board if minion["hp_current"] > 0]
    return bool(playable or ready)
