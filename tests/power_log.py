"""A short invented game, written the way the client writes Power.log."""

import io
import re

from hsreplay.document import HSReplayDocument


def as_xml(log, time="", deck=()):
    """By HearthSim's own converter. `deck` is player 2's, as card ids."""
    xml = HSReplayDocument.from_log_file(io.StringIO(log)).to_xml()
    xml = re.sub(r'(<Game\b[^>]*\bts=")[^"]*', lambda start: start[1] + time, xml)
    xml = xml.replace("<HSReplay ", '<HSReplay build="200000" ' if "=200000" in log else "<HSReplay ")
    xml = xml.replace("<Game ", '<Game type="7" format="1" ')
    before, _, after = xml.rpartition("</Player>")
    cards = "".join(f'<Card id="{card}"/>' for card in deck)
    return f"{before}<Deck>{cards}</Deck></Player>{after}"


def entity(number, card, **tags):
    return [f"FULL_ENTITY - Creating ID={number} CardID={card}", *(f"    tag={k} value={v}" for k, v in tags.items())]


def change(who, **tags):
    return [f"TAG_CHANGE Entity={who} tag={tag} value={value}" for tag, value in tags.items()]


def show(number, card, **tags):
    return [f"SHOW_ENTITY - Updating Entity={number} CardID={card}", *entity(number, card, **tags)[1:]]


def block(kind, actor, *lines, target=0):
    return [
        f"BLOCK_START BlockType={kind} Entity={actor} EffectCardId= EffectIndex=0 Target={target} SubOption=-1",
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
    return show(6, "CS2_106", CARDTYPE="WEAPON", ATK=3, DURABILITY=2, ZONE="PLAY")


def last_turn(first_card, damage=1):
    attack = block("ATTACK", first_card, *change(4, DAMAGE=damage))
    results = [*change(UNKNOWN, PLAYSTATE="LOST"), *change(ME, PLAYSTATE="WON")]
    return [*turn(4, ME, UNKNOWN), *change(first_card, EXHAUSTED=0), *attack, *results]


def as_log(setup, play, game_type="GT_RANKED", build=0):
    about = [f"BuildNumber={build}", f"GameType={game_type}", "FormatType=FT_WILD"]
    about += [f"PlayerID=1, PlayerName={THEM}", f"PlayerID=2, PlayerName={ME}"]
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


def result(won):
    return [*change(THEM, PLAYSTATE="LOST" if won else "WON"), *change(ME, PLAYSTATE="WON" if won else "LOST")]


def mulligan(number):
    """Player 2 is offered a Wisp, Ice Block and a Yeti, gets The Coin, and swaps the Yeti for a Fireball.

    `number` tells one such game from another.
    """
    setup = opening({"TURN": 1}, None, number) + entity(6, "", CONTROLLER=1, ZONE="HAND", ZONE_POSITION=1)
    setup += entity(8, "", CONTROLLER=1, ZONE="HAND", ZONE_POSITION=2)
    setup += entity(100 + number, "", CONTROLLER=1, ZONE="HAND", ZONE_POSITION=3) + wisp(10, "HAND")
    in_hand = {"CONTROLLER": 2, "ZONE": "HAND"}
    setup += entity(11, "EX1_295", **in_hand, ZONE_POSITION=2, CARDTYPE="SPELL", COST=3, SECRET=1)
    setup += entity(12, "CS2_182", **in_hand, ZONE_POSITION=3, CARDTYPE="MINION", COST=4, ATK=4, HEALTH=5)
    setup += entity(13, "GAME_005", **in_hand, ZONE_POSITION=4, CARDTYPE="SPELL")
    setup += entity(14, "", CONTROLLER=2, ZONE="DECK") + entity(15, "", CONTROLLER=2, ZONE="DECK")
    setup += entity(16, "CS2_034", CONTROLLER=2, ZONE="PLAY", CARDTYPE="HERO_POWER", COST=2)
    play = [*change("GameEntity", STEP="BEGIN_MULLIGAN"), *change(12, ZONE="DECK")]
    return setup, play + show(14, "CS2_029", ZONE="HAND", ZONE_POSITION=3, CARDTYPE="SPELL", COST=4)


def conceded_in_the_mulligan(number=1):
    setup, play = mulligan(number)
    return as_log(setup, play + result(won=True))


def eventful_game(number=1, won=True):
    """After `mulligan`, the Mage plays a secret that the log gives away, a quest and a dormant minion.

    Player 2 draws a second Wisp, plays Ice Block, which overloads her, and the first Wisp, and uses her hero power.
    In her next turn she attacks.
    """
    setup, play = mulligan(number)
    play += change("GameEntity", STEP="MAIN_READY") + turn(1, THEM, ME)
    play += block("PLAY", 6, *show(6, "EX1_287", ZONE="SECRET", CARDTYPE="SPELL", SECRET=1))
    quest = show(8, "UNG_028", ZONE="SECRET", CARDTYPE="SPELL", QUEST=1, QUEST_PROGRESS=2, QUEST_PROGRESS_TOTAL=8)
    dormant = show(100 + number, "BT_156", ZONE="PLAY", CARDTYPE="MINION", ATK=3, HEALTH=5, UNTOUCHABLE=1)
    play += [*block("PLAY", 8, *quest), *block("PLAY", 100 + number, *dormant), *END_TURN]
    play += show(15, "CS2_231", ZONE="HAND", ZONE_POSITION=5, CARDTYPE="MINION", ATK=1, HEALTH=1) + turn(2, ME, THEM)
    play += block("PLAY", 11, *change(11, ZONE="SECRET"), *change(ME, OVERLOAD_OWED=1))
    play += block("PLAY", 10, *change(10, ZONE="PLAY", EXHAUSTED=1))
    play += block("PLAY", 16, *change(4, DAMAGE=1), target="[entityName=Jaina id=4 zone=PLAY cardId=HERO_08 player=1]")
    play += [*END_TURN, *turn(3, THEM, ME), *END_TURN, *turn(4, ME, THEM), *change(10, EXHAUSTED=0)]
    play += block("ATTACK", 10, *change("GameEntity", PROPOSED_DEFENDER=4), *change(4, DAMAGE=2))
    return as_log(setup, play + result(won), build=200000)
