"""The classes, and the `hero_card_id` that stands for each in a snapshot."""

# By the game's number for the class.
NAMES = {
    1: "Death Knight",
    2: "Druid",
    3: "Hunter",
    4: "Mage",
    5: "Paladin",
    6: "Priest",
    7: "Rogue",
    8: "Shaman",
    9: "Warlock",
    10: "Warrior",
    12: "Neutral",
    14: "Demon Hunter",
}
# The JSON files name a class by the id of its original hero.
ORIGINAL_HEROES = {2: 612, 3: 326, 4: 494, 5: 981, 6: 798, 7: 754, 8: 25, 9: 390, 10: 1235}
# Any other class is this plus its number.
NEWER_CLASS_OFFSET = 10_000


def hero_card_id(class_number: int) -> int:
    return ORIGINAL_HEROES.get(class_number, NEWER_CLASS_OFFSET + class_number)


NAMES_BY_HERO = {hero_card_id(number): name for number, name in NAMES.items()}


def class_name(hero: int) -> str:
    return NAMES_BY_HERO.get(hero, f"Hero {hero}")
