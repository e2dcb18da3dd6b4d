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
DECK_SIZE = 20
OPENING_HAND = 3
MAX_HAND = 10
MAX_BOARD = 7
MAX_CRYSTALS = 10


def card(number: int) -> Record:
    """The card with this number, which is always the same. Every fifth is a spell that damages the enemy hero."""
    rng = random.Random(number)
    series, index = divmod(number, len(ADJECTIVES) * len(NOUNS))
    adjective, noun = divmod(index, len(NOUNS))
    name = f"{ADJECTIVES[adjective]} {NOUNS[noun]}"
    if series > 0:
        name += f" {series + 1}"
    cost = rng.randint(1, 6)
    basics = {"name": name, "id": number, "crystals_cost": cost}
    if NOUNS[noun] == "Bolt":
        return basics | {"type": "SPELL"}
    flags = dict.fromkeys(FLAGS, False)
    flags["charge"] = rng.random() < 0.2
    flags["taunt"] = rng.random() < 0.2
    return basics | flags | {"type": "MINION", "attack": cost + rng.randint(-1, 1), "hp": cost + rng.randint(0, 2)}


@dataclass
class Side:
    """One player's part of the game state."""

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
        elif len(self.hand) < MAX_HAND:
            self.hand.append(self.deck.pop())

    def start_turn(self) -> None:
        self.crystals = min(self.crystals + 1, MAX_CRYSTALS)
        self.mana = self.crystals
        self.draw()
        for minion in self.board:
            minion["can_attack"] = minion["attack"] > 0

    def remove_dead_minions(self) -> None:
        self.board = [minion for minion in self.board if minion["hp_current"] > 0]

    def public_view(self) -> Record:
        """What both players can see, as a snapshot has it."""
        return {
            "hero": {
                "hero_card_id": self.hero,
                "hp": self.hp,
                "armor": 0,
                "attack": 0,
                "special_skill_used": False,
                "weapon_durability": 0,
            },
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
    """Labelled snapshots, one before each move of the first player. A larger pool of `cards` adds new ones."""
    return play([card(number) for number in range(cards)], games, seed, first_id, game_ids)


def play(pool: list[Record], games: int, seed: int, first_id: int = 1, game_ids: bool = False) -> Iterator[Record]:
    """`snapshots`, with decks that are drawn from any pool of cards."""
    rng = random.Random(seed)
    gamestate_id = first_id
    for game in range(games):
        player = Side(rng.choice(HEROES), rng.choices(pool, k=DECK_SIZE))
        opponent = Side(rng.choice(HEROES), rng.choices(pool, k=DECK_SIZE))
        states = list(_play_game(player, opponent, rng))
        has_won = player.hp > 0
        for step, state in enumerate(states):
            snapshot: Record = {"gamestate_id": gamestate_id, "decision": int(has_won)}
            if game_ids:
                snapshot |= {"game_id": f"synthetic-{seed}-{game}", "game_step": step}
            yield snapshot | state
            gamestate_id += 1


def _play_game(player: Side, opponent: Side, rng: random.Random) -> Iterator[Record]:
    """Play until a hero dies, and give the state before each of the player's moves."""
    for _ in range(OPENING_HAND):
        player.draw()
        opponent.draw()
    opponent.draw()  # For going second.

    active, waiting = player, opponent
    active.start_turn()
    while player.hp > 0 and opponent.hp > 0:
        if active is player:
            yield _state(player, opponent)
        has_moved = _move(active, waiting, rng)
        if not has_moved:
            active, waiting = waiting, active
            active.start_turn()


def _state(player: Side, opponent: Side) -> Record:
    draws = DECK_SIZE - len(player.deck) + player.fatigue
    return {
        "turn": draws - OPENING_HAND,
        "player": player.public_view() | {"hand": list(player.hand)},
        "opponent": opponent.public_view(),
    }


def _move(side: Side, enemy: Side, rng: random.Random) -> bool:
    """Play a card if one can be played, or else attack. False if there was no move left."""
    playable = [held for held in side.hand if held["crystals_cost"] <= side.mana]
    if playable and len(side.board) < MAX_BOARD:
        _play_card(rng.choice(playable), side, enemy)
        return True
    attackers = [minion for minion in side.board if minion["can_attack"]]
    if attackers:
        _attack(rng.choice(attackers), side, enemy, rng)
        return True
    return False


def _play_card(held: Record, side: Side, enemy: Side) -> None:
    side.hand.remove(held)
    side.mana -= held["crystals_cost"]
    if held["type"] == "SPELL":
        enemy.hp -= held["crystals_cost"]
        return
    minion = {key: value for key, value in held.items() if key not in ("type", "hp")}
    minion |= {"hp_current": held["hp"], "hp_max": held["hp"], "can_attack": held["charge"], "frozen": False}
    side.board.append(minion)


def _attack(attacker: Record, side: Side, enemy: Side, rng: random.Random) -> None:
    attacker["can_attack"] = False
    targets: list[Record | None] = [minion for minion in enemy.board if minion["taunt"]]
    if not targets:
        targets = [None, *enemy.board]  # None is the enemy hero.
    target = rng.choice(targets)
    if target is None:
        enemy.hp -= attacker["attack"]
    else:
        target["hp_current"] -= attacker["attack"]
        attacker["hp_current"] -= target["attack"]
    side.remove_dead_minions()
    enemy.remove_dead_minions()
