"""The ways in which a table's row may hold two line-ups, brought to OpenDota's `radiant_team` and `dire_team`."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from matchlake.dota.ingest import spellings
from matchlake.dota.ingest.spellings import Row
from matchlake.dota.model.drafts import DIRE, RADIANT, TEAM_SIZE
from matchlake.dota.names import normalised

TEAM_KEYS = ("radiant_team", "dire_team")
# Each pair of columns has a side's heroes in one cell.
LIST_KEYS = (TEAM_KEYS, ("radiant_heroes", "dire_heroes"), ("radiant", "dire"))
# Such as radiant_1, dire_hero_2, r3_hero_id, or radiant_axe.
OF_SIDE = re.compile(r"(?:(radiant|dire)[_-]?|([rd])(?=[\d_])_?)(.+)")
NUMBERED = re.compile(r"(?:(?:hero|pick|team|id|name)_?)*(\d{1,4})(?:_?(?:hero|pick|id|name))*|player_?\d_hero\w*")
# With a number, these name the column of a draft's step.
STEP_WORDS = frozenset({"ban", "bans", "step", "order", "ord", "draft", "pb", "is", "action", "type"})
# With fewer columns than these, a row has none for each hero of the game.
MIN_HERO_COLUMNS = 30


def has_lineups(row: Row) -> bool:
    """Whether the row has line-ups and no draft. It takes no list of heroes to tell."""
    numbered_words = {word for name in row if re.search(r"\d", name) for word in re.findall("[a-z]+", name)}
    if row.get("picks_bans") or spellings.is_step(row) or numbered_words & STEP_WORDS:
        return False
    cells = [str(spellings.number(cell)) for cell in row.values()]
    has_sides = cells.count("-1") >= TEAM_SIZE or len(_of_sides(tuple(row))) >= MIN_HERO_COLUMNS
    if has_sides and cells.count("0") >= MIN_HERO_COLUMNS:
        return True
    return all(len(lineup) >= TEAM_SIZE - 1 for lineup in lineups(row, hero_ids={}))


def lineups(row: Row, hero_ids: Mapping[str, int]) -> list[list[Any]]:
    """Radiant's heroes and Dire's. A cell's hero stays as it is given, by id or by name."""
    for keys in LIST_KEYS:
        listed = [heroes_in(row.get(key)) for key in keys]
        if max(map(len, listed)) > 1:
            return listed
    found: list[list[Any]] = [[], []]
    of_sides = _of_sides(tuple(row))
    if slots := _slots(tuple(row)):
        for name, side in slots:
            found[side] += [spellings.number(row[name])] if row[name] is not None else []
        return found
    # Else there is a column for each hero: 1 or -1 for its side; or one for each hero on each side, with a flag.
    for name, cell in row.items():
        if cell in (None, "0", 0):
            continue
        side, of_hero = of_sides.get(name) or (DIRE if spellings.number(cell) == -1 else RADIANT, name)
        numbered = NUMBERED.fullmatch(of_hero)
        hero = int(numbered[1]) if numbered and numbered[1] else hero_ids.get(normalised(of_hero))
        if hero is not None and (spellings.flag(cell) is True or spellings.number(cell) == -1):
            found[side].append(hero)
    return found


def heroes_in(cell: Any) -> list[Any]:
    """From a list, or from text such as `1,2,3`, `[1 2 3]` or `Axe; Lina`."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else []
    if ":" in cell:  # An object about the team.
        return []
    parts = re.split(r"[,;|]|(?<=\d)\s+(?=\d)", cell.strip("[]{}() "))
    return [spellings.number(part.strip(" '\"")) for part in parts if part.strip()]


@lru_cache(maxsize=16)
def _of_sides(names: tuple[str, ...]) -> dict[str, tuple[int, str]]:
    """For each column whose name starts with a side: that side, and the rest of the name."""
    matches = {name: OF_SIDE.fullmatch(name) for name in names}
    return {name: (RADIANT if name[0] == "r" else DIRE, match[3]) for name, match in matches.items() if match}


@lru_cache(maxsize=16)
def _slots(names: tuple[str, ...]) -> list[tuple[str, int]]:
    """Ten columns that differ only in side and number, with their sides. Of several such sets, ids are the surest."""
    by_pattern = defaultdict(list)
    for name, (side, rest) in sorted(_of_sides(names).items()):
        if NUMBERED.fullmatch(rest):
            by_pattern[re.sub(r"\d+", "", rest)].append((name, side))
    # With one missing, they are still meant as line-ups, and the suite will say what they lack.
    patterns = [pattern for pattern, columns in by_pattern.items() if 2 * TEAM_SIZE - len(columns) in (0, 1)]
    return by_pattern[max(patterns, key=lambda pattern: ("hero" in pattern, "id" in pattern))] if patterns else []
