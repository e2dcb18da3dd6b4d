"""A short invented game, written the way the client writes Power.log."""


def entity(number, card, **tags):
    return [f"FULL_ENTITY - Creating ID={number} CardID={card}", *(f"    tag={k} value={v}" for k, v in tags.items())]


def change(who, **tags):
    return [f"TAG_CHANGE Entity={who} tag={tag} value={value}" for tag, value in tags.items()]


def block(kind, actor, *lines):
    return [
        f"BLOCK_START BlockType={kind} Entity={actor} EffectCardId= EffectIndex=0 Target=0 SubOption=-1",
        *lines,
        "BLOCK_END",
    ]


def turn(number, player, other):
    crystals = change(player, RESOURCES=(number + 1) // 2, RESOURCES_USED=0)
    return [
        *change(other, CURRENT_PLAYER=0),
        *change(player, CURRENT_PLAYER=1),
        *crystals,
        *change("GameEntity", TURN=number, STEP="MAIN_ACTION"),
    ]


ME, THEM, UNKNOWN = "Recorder#1111", "Opponent#2222", "UNKNOWN HUMAN PLAYER"
END_TURN = change("GameEntity", STEP="MAIN_END")


def opening(game_tags, current_player, seed):
    tags = game_tags | ({"GAME_SEED": seed} if seed else {})
    lines = ["CREATE_GAME", "    GameEntity EntityID=1", *(f"        tag={k} value={v}" for k, v in tags.items())]
    for number in (1, 2):
        lines.append(f"    Player EntityID={number + 1} PlayerID={number} GameAccountId=[hi=7 lo=99887{number}]")
        tags = {"HERO_ENTITY": number + 3, "FIRST_PLAYER": 2 - number, "CURRENT_PLAYER": int(number == current_player)}
        lines += [f"        tag={k} value={v}" for k, v in tags.items()]
    lines += entity(4, "HERO_08", CONTROLLER=1, ZONE="PLAY", CARDTYPE="HERO", HEALTH=30)
    lines += entity(5, "HERO_10", CONTROLLER=2, ZONE="PLAY", CARDTYPE="HERO", HEALTH=30)
    return lines + entity(7, "", CONTROLLER=2, ZONE="DECK")


def wisp(number, zone):
    return entity(number, "CS2_231", CONTROLLER=2, ZONE=zone, ZONE_POSITION=1, CARDTYPE="MINION", ATK=1, HEALTH=1)


def location():
    return entity(9, "FUTURE_001", CONTROLLER=2, ZONE="HAND", ZONE_POSITION=2, CARDTYPE="LOCATION", COST=3, HEALTH=2)


def axe():
    tags = {"CARDTYPE": "WEAPON", "ATK": 3, "DURABILITY": 2, "ZONE": "PLAY"}
    return ["SHOW_ENTITY - Updating Entity=6 CardID=CS2_106", *(f"    tag={k} value={v}" for k, v in tags.items())]


def last_turn(first_card, damage=1):
    attack = block("ATTACK", first_card, *change(4, DAMAGE=damage))
    results = [*change(UNKNOWN, PLAYSTATE="LOST"), *change(ME, PLAYSTATE="WON")]
    return [*turn(4, ME, UNKNOWN), *change(first_card, EXHAUSTED=0), *attack, *results]


def as_log(setup, play, game_type="GT_RANKED"):
    about = [f"GameType={game_type}", f"PlayerID=1, PlayerName={THEM}", f"PlayerID=2, PlayerName={ME}"]
    parts = (("Power", setup), ("Game", about), ("Power", play))
    return "".join(
        f"D 10:00:00.0000000 GameState.DebugPrint{kind}() - {line}\n" for kind, lines in parts for line in lines
    )


def game(game_type="GT_RANKED", first_card=10, finished=True, seed=None, damage=1):
    """Player 2, a Demon Hunter, records it and goes second. It plays a Wisp, attacks with it next turn, and wins.

    The opponent concedes, unless the attack's damage is 30.
    """
    setup = opening({"TURN": 1}, None, seed) + entity(6, "", CONTROLLER=1, ZONE="HAND", ZONE_POSITION=1)
    setup += wisp(first_card, "HAND") + location()
    play = [*change(UNKNOWN, CURRENT_PLAYER=1, RESOURCES=1), *change("GameEntity", STEP="MAIN_ACTION"), *END_TURN]
    play += [*turn(2, ME, UNKNOWN), *block("PLAY", first_card, *change(first_card, ZONE="PLAY", EXHAUSTED=1))]
    play += [*END_TURN, *turn(3, UNKNOWN, ME), *block("PLAY", 6, *axe(), *change(UNKNOWN, RESOURCES_USED=2)), *END_TURN]
    return as_log(setup, play + last_turn(first_card, damage) if finished else play, game_type)


def after_reconnect(first_card=10, seed=None):
    """What the client logs of the rest of `game(finished=False)`: the whole state again, and the last turn."""
    setup = opening({"TURN": 3, "STEP": "MAIN_END"}, 1, seed) + wisp(first_card, "PLAY") + location()
    setup += entity(6, "CS2_106", CONTROLLER=1, ZONE="PLAY", CARDTYPE="WEAPON", ATK=3, DURABILITY=2)
    return as_log(setup, last_turn(first_card))
