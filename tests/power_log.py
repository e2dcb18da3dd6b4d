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


def game(game_type="GT_RANKED", first_card=10, finished=True):
    """Player 2, a Demon Hunter, records it and goes second. It plays a Wisp, attacks with it next turn, and wins."""
    me, them, end_turn = "Recorder#1111", "UNKNOWN HUMAN PLAYER", change("GameEntity", STEP="MAIN_END")
    setup = ["CREATE_GAME", "    GameEntity EntityID=1", "        tag=TURN value=1"]
    for number in (1, 2):
        setup.append(f"    Player EntityID={number + 1} PlayerID={number} GameAccountId=[hi=7 lo=99887{number}]")
        setup += [
            f"        tag={k} value={v}" for k, v in {"HERO_ENTITY": number + 3, "FIRST_PLAYER": 2 - number}.items()
        ]
    setup += entity(4, "HERO_08", CONTROLLER=1, ZONE="PLAY", CARDTYPE="HERO", HEALTH=30)
    setup += entity(5, "HERO_10", CONTROLLER=2, ZONE="PLAY", CARDTYPE="HERO", HEALTH=30)
    setup += entity(6, "", CONTROLLER=1, ZONE="HAND", ZONE_POSITION=1) + entity(7, "", CONTROLLER=2, ZONE="DECK")
    setup += entity(
        first_card, "CS2_231", CONTROLLER=2, ZONE="HAND", ZONE_POSITION=1, CARDTYPE="MINION", ATK=1, HEALTH=1
    )
    setup += entity(9, "FUTURE_001", CONTROLLER=2, ZONE="HAND", ZONE_POSITION=2, CARDTYPE="LOCATION", COST=3, HEALTH=2)
    about = [f"GameType={game_type}", "PlayerID=1, PlayerName=Opponent#2222", f"PlayerID=2, PlayerName={me}"]
    play = [*turn(1, them, me), *end_turn, *turn(2, me, them)]
    play += [*block("PLAY", first_card, *change(first_card, ZONE="PLAY", EXHAUSTED=1)), *end_turn, *turn(3, them, me)]
    axe = [
        "SHOW_ENTITY - Updating Entity=6 CardID=CS2_106",
        *(
            f"    tag={k} value={v}"
            for k, v in {"CARDTYPE": "WEAPON", "ATK": 3, "DURABILITY": 2, "ZONE": "PLAY"}.items()
        ),
    ]
    play += [*block("PLAY", 6, *axe, *change(them, RESOURCES_USED=2)), *end_turn]
    if finished:
        play += [
            *turn(4, me, them),
            *change(first_card, EXHAUSTED=0),
            *block("ATTACK", first_card, *change(4, DAMAGE=1)),
        ]
        play += [*change(them, PLAYSTATE="LOST"), *change(me, PLAYSTATE="WON")]
    parts = (("Power", setup), ("Game", about), ("Power", play))
    return "".join(
        f"D 10:00:00.0000000 GameState.DebugPrint{kind}() - {line}\n" for kind, lines in parts for line in lines
    )
